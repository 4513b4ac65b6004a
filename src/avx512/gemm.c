#include "avx512/vec.h"

/* 24 sums. A tall, narrow tile halves the traffic on b, which comes from furthest away. */
enum { STRIP_ROWS = 12, PANEL_VECS = 2, DOT_ROWS = 4 };

#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_avx512 = GEMM_KERNELS;
