/* Converting evenly spaced rows between the caller's memory and f32 scratch. */
#ifndef AK_OPS_LINEAR_ROW_RUN_H
#define AK_OPS_LINEAR_ROW_RUN_H

#include "core/row_kernels.h"
#include "ops/linear/unit.h"

#define AK_MAX_RUN_ROWS INT64_C(32)

/* Rows along axis 2 of a view: tokens, or the key channels of a state. */
typedef struct {
    char *first;
    int64_t stride, count;
    ak_row_format format;
} ak_row_run;

AK_INLINE ak_row_run ak_row_run_of(const attnkit_tensor *t, char *origin, int64_t first,
                                   int64_t count, int64_t width)
{
    ak_row_run rows = {.stride = t->strides[2], .count = count, .format = ak_row_format_of(t)};
    rows.first = origin + first * rows.stride;
    rows.format.width = width;
    return rows;
}

AK_INLINE void ak_load_row_run(const ak_linear_unit *unit, ak_row_run rows, float *scratch,
                               int64_t pitch)
{
    const char *addresses[AK_MAX_RUN_ROWS];
    for (int64_t i = 0; i < rows.count; i++)
        addresses[i] = rows.first + i * rows.stride;
    unit->kernels->row->load(scratch, pitch, addresses, rows.count, &rows.format);
}

AK_INLINE void ak_store_row_run(const ak_linear_unit *unit, ak_row_run rows, const float *scratch,
                                int64_t pitch)
{
    char *addresses[AK_MAX_RUN_ROWS];
    for (int64_t i = 0; i < rows.count; i++)
        addresses[i] = rows.first + i * rows.stride;
    unit->kernels->row->store(addresses, rows.count, &rows.format, scratch, pitch);
}

#endif
