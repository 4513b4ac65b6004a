#include "avx2/vec.h"

/* Of 16 registers: 12 sums, 2 of b and a broadcast; for dots, 12 sums, 3 of a and 1 of b. */
enum { STRIP_ROWS = 6, PANEL_VECS = 2, DOT_ROWS = 3 };

/* For an L2 of 512 KiB. */
enum { CACHED_ROWS = 288, PANEL_AHEAD = 0 };

#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_avx2 = {GEMM_KERNELS};
