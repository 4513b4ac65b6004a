#include "avx2/vec.h"

/* 12 sums, 3 vectors of rows and a broadcast fill the 16 registers. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, NARROW_SUMS = 8, MAX_NARROW_ROWS = 20 };
#define NARROW_WIDTH 4

#include "generic/attention.h"

const ak_attention_kernels ak_attention_avx2 = ATTENTION_KERNELS;
