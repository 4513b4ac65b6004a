/* The multiply-add of an outer-product register tile. An ISA with a better one defines it first,
 * along with HAS_TILE_FMA. */
#ifndef AK_GENERIC_TILE_FMA_H
#define AK_GENERIC_TILE_FMA_H

#include "core/base.h"

#ifndef HAS_TILE_FMA
/* sum + b * a[lane], for this row of a tile. The result does not depend on `row`. */
AK_INLINE vec tile_fma(int64_t row, vec b, vec_quad a, int64_t lane, vec sum)
{
    (void)row;
    return vec_accumulate_lane(b, a, lane, sum);
}
#endif

#endif
