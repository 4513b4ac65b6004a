#include "neon/vec.h"

#ifdef __aarch64__
/* 16 sums, 4 vectors of b, and 4 that each hold four values of a for FMA by lane. The rest of the
 * 32 registers let the compiler load early; with a fifth row, GCC spills. */
enum { STRIP_ROWS = 4, PANEL_VECS = 4, DOT_ROWS = 4 };

/* Volatile keeps these in the order written. Otherwise GCC's scheduler spills the sums, and pairs
 * the loads, which stalls in-order cores. */
#define HAS_TILE_LOAD
#define HAS_TILE_FMA

AK_INLINE vec tile_load(const float *b)
{
    vec row;
    __asm__ volatile("ldr %q0, %1" : "=w"(row) : "m"(*(const float(*)[VEC_LANES])b));
    return row;
}

#define FMA_BY_LANE(lane)                                                                          \
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sum) : "w"(b), "w"(a))

AK_INLINE vec tile_fma(int64_t row, vec b, vec_quad a, int64_t lane, vec sum)
{
    (void)row;
    switch (lane) { // NOLINT(bugprone-branch-clone): the instructions differ
    case 0: FMA_BY_LANE(0); break;
    case 1: FMA_BY_LANE(1); break;
    case 2: FMA_BY_LANE(2); break;
    default: FMA_BY_LANE(3); break;
    }
    return sum;
}
#else
/* Of 16 registers: 8 sums, 2 of b and the broadcasts. */
enum { STRIP_ROWS = 4, PANEL_VECS = 2, DOT_ROWS = 2 };
#endif

/* For an L2 of 512 KiB. */
enum { CACHED_ROWS = 288 };

#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_neon = {GEMM_KERNELS};
