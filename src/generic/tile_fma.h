/* The operations of an outer-product register tile, which adds rows of `b` times values of `a`. An
 * ISA with better ones defines all three first, along with HAS_TILE_FMA. No result depends on
 * `row`, which is the tile's row. */
#ifndef AK_GENERIC_TILE_FMA_H
#define AK_GENERIC_TILE_FMA_H

#include "core/base.h"

#ifndef HAS_TILE_FMA
AK_INLINE vec tile_load(const float *b) { return vec_load(b); }

/* vec_quad_load, for a tile whose rows of `a` are not a constant distance apart. */
AK_INLINE vec_quad tile_quad_load(int64_t row, const float *a)
{
    (void)row;
    return vec_quad_load(a);
}

/* sum + b * a[lane] */
AK_INLINE vec tile_fma(int64_t row, vec b, vec_quad a, int64_t lane, vec sum)
{
    (void)row;
    return vec_accumulate_lane(b, a, lane, sum);
}
#endif

AK_INLINE void load_vecs(vec *to, const float *from, int64_t vecs)
{
    AK_UNROLLED_FOR (v, vecs)
        to[v] = tile_load(from + v * VEC_LANES);
}

#endif
