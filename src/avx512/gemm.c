#include "avx512/vec.h"

/* 24 sums. A tall, narrow tile halves the traffic on b, which comes from furthest away. */
enum { STRIP_ROWS = 12, PANEL_VECS = 2, DOT_ROWS = 4 };

/* For an L2 of 1 MiB. A chunk of a panel fills L1, so each strip fetches it from L2 again. */
enum { CACHED_ROWS = 384, PANEL_AHEAD = 512 };

#define HAS_TILE_OPERATIONS

AK_INLINE vec tile_load(const float *b) { return vec_load(b); }

/* Folding a broadcast into its two FMAs trades an instruction for a load. Two rows in five
 * balance them. */
AK_INLINE vec tile_fma(int64_t row, vec b, vec_quad a, int64_t lane, vec sum)
{
    if (row % 5 % 2 == 0)
        return vec_accumulate_lane(b, a, lane, sum);
    __asm__("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(b), "m"(a[lane]));
    return sum;
}

#include "generic/gemm.h"

/* Up to 16 columns would leave half of each panel empty, and fill one of AVX2's. */
extern const ak_gemm_kernels ak_gemm_avx2;

const ak_gemm_kernels ak_gemm_avx512 = {GEMM_KERNELS, .narrow = &ak_gemm_avx2};
