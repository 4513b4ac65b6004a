#include "neon/vec.h"

#ifdef __aarch64__
/* 16 sums keep four FMA pipes busy, and leave room for 4 vectors of rows and 4 quads of keys. */
enum { WIDE_ROWS = 4, WIDE_VECS = 4, NARROW_SUMS = 16, MAX_NARROW_ROWS = 8 };
#else
/* ARMv7 has half the registers. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, NARROW_SUMS = 8, MAX_NARROW_ROWS = 8 };
#endif
#define NARROW_WIDTH 4

#include "neon/tile_fma.h"

#include "generic/attention.h"

const ak_attention_kernels ak_attention_neon = ATTENTION_KERNELS;
