#include "avx2/vec.h"

/* Of 16 registers: 12 sums, 2 of b and a broadcast. Dots with a third row would spill. */
enum { STRIP_ROWS = 6, PANEL_VECS = 2, DOT_ROWS = 2 };

/* The shuffle that converts bf16 takes one more. */
#define BF16_FEWER_ROWS 1

/* For an L2 of 512 KiB. */
enum { CACHED_ROWS = 288 };

#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_avx2 = {GEMM_KERNELS};
