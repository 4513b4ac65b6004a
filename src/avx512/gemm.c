#include "avx512/vec.h"

/* 24 sums. A tall, narrow tile halves the traffic on b, which comes from furthest away. */
enum { STRIP_ROWS = 12, PANEL_VECS = 2, DOT_ROWS = 4 };

/* For an L2 of 1 MiB. */
enum { CACHED_ROWS = 384 };

#define FOLDED_ROWS 0x94A /* 5 of 12 */

#include "avx512/tile_fma.h"
#include "generic/gemm.h"

/* Up to 16 columns would leave half of each panel empty, and fill one of AVX2's. */
extern const ak_gemm_kernels ak_gemm_avx2;
extern const ak_gemm_kernels ak_gemm_avx512_wide;

const ak_gemm_kernels ak_gemm_avx512 = {GEMM_KERNELS, .narrow = &ak_gemm_avx2,
                                        .wide = &ak_gemm_avx512_wide};
