/* generic/tile_fma.h for AVX-512. Folding a row's broadcast into its FMAs saves an instruction and
 * adds loads. Instructions are what run short when a core has a second thread, so a tile folds as
 * many rows as the load ports allow: those with a bit in FOLDED_ROWS, which the includer defines.
 */
#ifndef AK_AVX512_TILE_FMA_H
#define AK_AVX512_TILE_FMA_H

#include "avx512/vec.h"

#define HAS_TILE_FMA

AK_INLINE vec tile_load(const float *b) { return vec_load(b); }

/* A folded row gets an address register: with base and index, the core splits the load off again.
 */
AK_INLINE vec_quad tile_quad_load(int64_t row, const float *a)
{
    if (row > 0 && (FOLDED_ROWS >> row & 1))
        __asm__("" : "+r"(a));
    return a;
}

AK_INLINE vec tile_fma(int64_t row, vec b, vec_quad a, int64_t lane, vec sum)
{
    if ((FOLDED_ROWS >> row & 1) == 0)
        return vec_accumulate_lane(b, a, lane, sum);
    __asm__("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(b), "m"(a[lane]));
    return sum;
}

#endif
