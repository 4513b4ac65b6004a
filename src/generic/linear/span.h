/* Reaching memory: the rows of tokens, and loads and stores of 1 to VEC_LANES floats,
 * of which a constant full count leaves the plain instruction. */
#ifndef AK_GENERIC_LINEAR_SPAN_H
#define AK_GENERIC_LINEAR_SPAN_H

#include "core/linear_kernels.h"
#include "generic/storage.h"

/* For a loop that needs the registers to itself. Inlined beside others, GCC shuffles or spills its
 * sums. */
#define AK_OUT_OF_LINE __attribute__((noinline))

AK_INLINE float *row_of(const ak_token_rows *rows, int64_t query, int64_t token)
{
    return rows->first + (query * rows->query_pitch + token * rows->pitch);
}

AK_INLINE vec load_span(const float *p, int64_t count)
{
    return vec_load_some_as(ATTNKIT_F32, p, 0, count);
}

AK_INLINE void store_span(float *p, vec x, int64_t count)
{
    vec_store_some_as(ATTNKIT_F32, p, 0, x, count);
}

/* Stores a whole, aligned vector past the caches, on an ISA that can. */
#ifdef HAS_STREAM_AS
#define CAN_STREAM true
AK_INLINE void stream_span(float *p, vec x) { stream_as(ATTNKIT_F32, (char *)p, x); }
#else
#define CAN_STREAM false
AK_INLINE void stream_span(float *p, vec x) { vec_store(p, x); }
#endif

/* Zeroes the lanes from `count` on. */
AK_INLINE vec keep_span(vec x, int64_t count)
{
    static const float lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vec_select(vec_lt(vec_load(lane_numbers), vec_set((float)count)), x, vec_zero());
}

#endif
