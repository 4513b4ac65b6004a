/* Reaching memory: the rows of tokens, prefetches, and loads and stores of 1 to VEC_LANES floats,
 * of which a constant full count leaves the plain instruction. */
#ifndef AK_GENERIC_LINEAR_SPAN_H
#define AK_GENERIC_LINEAR_SPAN_H

#include "core/linear_kernels.h"

/* For a loop that needs the registers to itself. Inlined beside others, GCC shuffles or spills its
 * sums. */
#define AK_OUT_OF_LINE __attribute__((noinline))

AK_INLINE float *row_of(const ak_token_rows *rows, int64_t query, int64_t token)
{
    return rows->first + (query * rows->query_pitch + token * rows->pitch);
}

AK_INLINE vec load_span(const float *p, int64_t count)
{
    return count == VEC_LANES ? vec_load(p) : vec_load_partial(p, count);
}

AK_INLINE void store_span(float *p, vec x, int64_t count)
{
    if (count == VEC_LANES)
        vec_store(p, x);
    else
        vec_store_partial(p, x, count);
}

/* The address is an integer, since it may lie outside the caller's buffer. */
AK_INLINE void prefetch_at(uintptr_t address)
{
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* Into L2 only, for memory that would push what is in use out of L1 before its turn. */
AK_INLINE void prefetch_far(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

/* Zeroes the lanes from `count` on. */
AK_INLINE vec keep_span(vec x, int64_t count)
{
    static const float lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vec_select(vec_lt(vec_load(lane_numbers), vec_set((float)count)), x, vec_zero());
}

#endif
