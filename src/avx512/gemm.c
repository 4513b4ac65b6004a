#include "avx512/vec.h"

/* 24 sums. A tall, narrow tile halves the traffic on b, which comes from furthest away. */
enum { STRIP_ROWS = 12, PANEL_VECS = 2, DOT_ROWS = 4 };

/* For an L2 of 1 MiB. A chunk of a panel fills L1, so each strip fetches it from L2 again. Folding
 * a broadcast into its two FMAs trades an instruction for a load; every third row balances them. */
enum { CACHED_ROWS = 384, FOLDED_ROWS = 0x492, PANEL_AHEAD = 512 };

#include "generic/gemm.h"

/* Up to 16 columns would leave half of each panel empty, and fill one of AVX2's. */
extern const ak_gemm_kernels ak_gemm_avx2;

const ak_gemm_kernels ak_gemm_avx512 = {GEMM_KERNELS, .narrow = &ak_gemm_avx2};
