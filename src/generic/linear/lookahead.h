/* Working through an ak_lookahead in small turns. A burst of prefetches would fill the core's line
 * buffers and stall the arithmetic. */
#ifndef AK_GENERIC_LINEAR_LOOKAHEAD_H
#define AK_GENERIC_LINEAR_LOOKAHEAD_H

#include "generic/linear/span.h"

/* The part of a lookahead that stays in registers. */
typedef struct {
    ak_lookahead *whole;
    uintptr_t at, end;
    uint32_t pace; /* units in each turn, at least 1 */
} paced_lookahead;

/* Spreads one call's share over `turns` calls of prefetch_some. */
AK_INLINE paced_lookahead start_prefetching(ak_lookahead *whole, int64_t turns)
{
    const uint32_t share = (uint32_t)ak_min(whole->share, INT32_MAX);
    const uint32_t pace = share / (uint32_t)ak_clamp(turns, 1, INT32_MAX) + 1;
    return (paced_lookahead){whole, whole->at, whole->end, pace};
}

AK_INLINE void prefetch_some(paced_lookahead *ahead)
{
    uint32_t left = ahead->pace;
    do {
        if (__builtin_expect(ahead->at >= ahead->end, false)) {
            ak_lookahead *whole = ahead->whole;
            if (whole->next == whole->last)
                return;
            const ak_moving_range *range = whole->next++;
            const uintptr_t first = range->first + (uintptr_t)(whole->chunk * range->chunk_stride);
            ahead->at = first - first % AK_CACHE_LINE;
            ahead->end = first + (uintptr_t)range->bytes;
        }
        ak_prefetch_far(ahead->at);
        ak_prefetch_far(ahead->at + AK_CACHE_LINE);
        ahead->at += AK_PREFETCH_UNIT;
    } while (--left);
}

AK_INLINE void stop_prefetching(const paced_lookahead *ahead)
{
    ahead->whole->at = ahead->at;
    ahead->whole->end = ahead->end;
}

#endif
