/* Reductions across a vector's lanes. */
#ifndef AK_GENERIC_REDUCE_H
#define AK_GENERIC_REDUCE_H

#include "core/base.h"

/* The largest lane, or the lanes' sum, in every lane. */
AK_INLINE vec vec_spread_max(vec x)
{
    AK_UNROLLED_FOR (step, __builtin_ctz(VEC_LANES))
        x = vec_max(x, vec_swap_lanes(x, INT64_C(1) << step));
    return x;
}

AK_INLINE vec vec_spread_sum(vec x)
{
    AK_UNROLLED_FOR (step, __builtin_ctz(VEC_LANES))
        x = vec_add(x, vec_swap_lanes(x, INT64_C(1) << step));
    return x;
}

AK_INLINE float vec_first(vec x)
{
    float lanes[VEC_LANES];
    vec_store(lanes, x);
    return lanes[0];
}

#endif
