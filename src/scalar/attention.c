#include "scalar/vec.h"

/* 12 sums, 3 rows and a key fit the 16 registers of x86-64. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, NARROW_SUMS = 8, MAX_NARROW_ROWS = 4 };
#define NARROW_WIDTH 4

#include "generic/attention.h"

const ak_attention_kernels ak_attention_scalar = ATTENTION_KERNELS;
