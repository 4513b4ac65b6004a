/* Prefetching the next part of `b` in equal steps, for kernels whose work on one part has several
 * stages. */
#ifndef AK_GENERIC_GEMM_LOOKAHEAD_H
#define AK_GENERIC_GEMM_LOOKAHEAD_H

#include "generic/gemm/strips.h"

typedef struct {
    region ahead;
    uint32_t done, step; /* in bytes */
} lookahead;

AK_INLINE lookahead plan_lookahead(region ahead, int64_t steps)
{
    /* With many steps, most then have nothing to do. */
    enum { FEWEST_LINES = 2 };
    const uint32_t lines = (ahead.bytes + AK_CACHE_LINE - 1) / AK_CACHE_LINE;
    const uint32_t each = (lines + (uint32_t)steps - 1) / (uint32_t)steps;
    return (lookahead){ahead, 0, (uint32_t)(ak_max(each, FEWEST_LINES) * AK_CACHE_LINE)};
}

AK_INLINE void look_ahead(lookahead *l)
{
    uint32_t done = l->done;
    if (done >= l->ahead.bytes)
        return;
    const uint32_t end = l->done += l->step;
    if (l->ahead.pitch)
        for (; done < end; done += AK_CACHE_LINE)
            ak_prefetch_far(address_in(l->ahead, done));
    else
        for (; done < end; done += AK_CACHE_LINE)
            ak_prefetch_far(l->ahead.first + done);
}

#endif
