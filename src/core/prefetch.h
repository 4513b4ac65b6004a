/* A queue of memory that will be needed soon. A driver fills it, and kernels drain it a few lines
 * at a time between their register tiles, so that fetching overlaps arithmetic. Hardware
 * prefetchers cannot follow pages, token-major strides or a jump to the next head. Kernels that
 * are bound by memory need finer steps than these, and prefetch in their inner loops. */
#ifndef AK_CORE_PREFETCH_H
#define AK_CORE_PREFETCH_H

#include "core/base.h"

typedef struct {
    uintptr_t next, end; /* `next` is on a cache line boundary */
} ak_prefetch_span;

typedef struct {
    int32_t first, count;
    int64_t lines; /* added since the last clear */
    ak_prefetch_span spans[320];
} ak_prefetch_queue;

static inline void ak_prefetch_clear(ak_prefetch_queue *queue)
{
    queue->first = queue->count = 0;
    queue->lines = 0;
}

/* Joins the last span if it can. Does nothing if the queue is full. */
static inline void ak_prefetch_add(ak_prefetch_queue *queue, const char *start, int64_t bytes)
{
    const uintptr_t line = AK_CACHE_LINE;
    const uintptr_t begin = (uintptr_t)start & -line;
    const uintptr_t end = ((uintptr_t)start + (uintptr_t)bytes + line - 1) & -line;
    ak_prefetch_span *span = queue->spans + queue->count;
    if (queue->count > 0 && begin >= span[-1].next && begin <= span[-1].end &&
        end >= span[-1].end) {
        queue->lines += (int64_t)((end - span[-1].end) / line);
        span[-1].end = end;
    } else if (queue->count < AK_COUNT_OF(queue->spans)) {
        *span = (ak_prefetch_span){begin, end};
        queue->count++;
        queue->lines += (int64_t)((end - begin) / line);
    }
}

/* The same for `count` rows of `bytes`, `stride` apart. */
static inline void ak_prefetch_add_rows(ak_prefetch_queue *queue, const char *first, int64_t count,
                                        int64_t stride, int64_t bytes)
{
    if (stride == bytes)
        ak_prefetch_add(queue, first, count * bytes);
    else
        for (int64_t i = 0; i < count; i++)
            ak_prefetch_add(queue, first + i * stride, bytes);
}

/* A share of `lines` for each of `steps` steps. 32-bit division is much the faster. */
AK_INLINE int64_t ak_prefetch_share(int64_t lines, int64_t steps)
{
    return steps ? (uint32_t)(lines + steps - 1) / (uint32_t)steps : 0;
}

AK_INLINE void ak_prefetch_some(ak_prefetch_queue *queue, int64_t lines)
{
    uintptr_t bytes = (uintptr_t)(lines * AK_CACHE_LINE);
    while (bytes > 0 && queue->first < queue->count) {
        ak_prefetch_span *span = &queue->spans[queue->first];
        const uintptr_t stop = span->end - span->next > bytes ? span->next + bytes : span->end;
        for (uintptr_t line = span->next; line < stop; line += AK_CACHE_LINE)
            ak_prefetch(line);
        bytes -= stop - span->next;
        span->next = stop;
        if (stop == span->end)
            queue->first++;
    }
}

#endif
