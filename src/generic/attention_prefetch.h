/* Spreads the prefetches for a later block over the steps of a kernel's outer loop. Hardware
 * prefetchers cannot follow pages, token-major strides or PV's walk down the columns. */
#ifndef AK_GENERIC_ATTENTION_PREFETCH_H
#define AK_GENERIC_ATTENTION_PREFETCH_H

#include "core/attention_kernels.h"

typedef struct {
    const char *const *next, *const *end;
    int64_t row_bytes, rows_per_step;
} prefetcher;

AK_INLINE prefetcher prefetcher_for(const ak_kv_block *block, int64_t steps)
{
    const uint32_t count = (uint32_t)block->upcoming_count; /* 32-bit division is much faster */
    return (prefetcher){block->upcoming, block->upcoming + count, block->upcoming_bytes,
                        steps ? (count + (uint32_t)steps - 1) / (uint32_t)steps : 0};
}

AK_INLINE void prefetch_step(prefetcher *p)
{
    for (int64_t i = 0; i < p->rows_per_step && p->next < p->end; i++) {
        const char *row = *p->next++;
        for (int64_t offset = 0; offset < p->row_bytes; offset += AK_CACHE_LINE)
            __builtin_prefetch(row + offset, 0, 2);
        __builtin_prefetch(row + p->row_bytes - 1, 0, 2);
    }
}

#endif
