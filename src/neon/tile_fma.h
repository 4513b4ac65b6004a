/* generic/tile_fma.h for AArch64. Volatile keeps the operations in the order written. Otherwise
 * GCC's scheduler spills the sums, and pairs the loads, which stalls in-order cores. */
#ifndef AK_NEON_TILE_FMA_H
#define AK_NEON_TILE_FMA_H

#include "neon/vec.h"

#ifdef __aarch64__
#define HAS_TILE_FMA

AK_INLINE vec tile_load(const float *b)
{
    vec row;
    __asm__ volatile("ldr %q0, %1" : "=w"(row) : "m"(*(const float(*)[VEC_LANES])b));
    return row;
}

AK_INLINE vec_quad tile_quad_load(int64_t row, const float *a)
{
    (void)row;
    return tile_load(a);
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
#endif

#endif
