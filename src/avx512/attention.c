#include "avx512/vec.h"

/* 24 sums from 11 loads, of the 32 registers. */
enum { WIDE_ROWS = 8, WIDE_VECS = 3, NARROW_SUMS = 16, MAX_NARROW_ROWS = 20 };

#include "generic/attention.h"

const ak_attention_kernels ak_attention_avx512 = ATTENTION_KERNELS;
