/* Listing the memory that a band of units will need, for the chunk kernel to prefetch. */
#ifndef AK_OPS_LINEAR_RANGES_H
#define AK_OPS_LINEAR_RANGES_H

#include "ops/linear/unit.h"

/* What does not fit is left out, and so are rows that are not dense. */
typedef struct {
    int64_t count, prefetch_units;
    ak_moving_range ranges[256];
} ak_range_list;

/* Starts a list with the rows of the units' first chunk. The units all have the same length. */
void ak_list_tokens(ak_range_list *list, const ak_linear_job *job, const ak_linear_unit *units,
                    int64_t count);

/* Adds the units' old states. */
void ak_list_states(ak_range_list *list, const ak_linear_job *job, const ak_linear_unit *units,
                    int64_t count);

/* All of a list, as it lies at `chunk`, shared out over `calls` calls of the kernel. */
static inline ak_lookahead ak_look_ahead(const ak_range_list *list, int64_t chunk, int64_t calls)
{
    return (ak_lookahead){.next = list->ranges,
                          .last = list->ranges + list->count,
                          .chunk = chunk,
                          .share = ak_ceil_div(list->prefetch_units, calls)};
}

#endif
