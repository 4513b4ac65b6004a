/* Laying out the parts of a call's scratch. */
#ifndef AK_CORE_SCRATCH_LAYOUT_H
#define AK_CORE_SCRATCH_LAYOUT_H

#include "core/base.h"

/* Floats in a scratch row of `width`: an odd number of cache lines, so that a column of such rows
 * spreads over all the cache's sets. */
static inline int64_t ak_spread_pitch(int64_t width)
{
    const int64_t line = AK_CACHE_LINE / (int64_t)sizeof(float);
    return (ak_ceil_div(width, line) | 1) * line;
}

/* Adds `bytes`, rounded up to cache lines, to `*used`, which saturates. Returns where they start.
 */
static inline int64_t ak_take_bytes(int64_t *used, int64_t bytes)
{
    const int64_t start = *used;
    *used = ak_size_add(start, (ak_min(bytes, INT64_MAX / 2) + AK_CACHE_LINE - 1) & -AK_CACHE_LINE);
    return start;
}

/* The same as an address in the scratch at `base`. With a null `base` it only counts. */
static inline void *ak_take_scratch(char *base, int64_t *used, int64_t bytes)
{
    const int64_t start = ak_take_bytes(used, bytes);
    return base ? base + start : NULL;
}

#endif
