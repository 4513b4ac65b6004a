#include "ops/linear/state.h"

#include "ops/linear/row_run.h"

AK_INLINE void move_strip_rows(const ak_linear_unit *unit, ak_row_run rows, float *strip,
                               int64_t width, bool stores)
{
    const ak_linear_kernels *kernels = unit->kernels->linear;
    const bool is_plain = ak_row_format_is_dense(&rows.format) && rows.format.width == width;
    const int64_t pitch = rows.stride / (int64_t)sizeof(float);
    if (is_plain && stores)
        kernels->copy_strip((float *)rows.first, pitch, strip, width, rows.count, width);
    else if (is_plain)
        kernels->copy_strip(strip, width, (const float *)rows.first, pitch, rows.count, width);
    else if (stores)
        ak_store_row_run(unit, rows, strip, width);
    else
        ak_load_row_run(unit, rows, strip, width);
}

AK_INLINE void move_state(const ak_linear_job *job, const ak_linear_unit *unit,
                          const attnkit_tensor *view, char *origin, float *strips, bool stores)
{
    const int64_t columns = unit->columns;
    for (int64_t d = 0; d < job->key_dim; d += AK_MAX_RUN_ROWS)
        for (int64_t column = 0, width; column < columns; column += width) {
            width = unit->kernels->linear->strip_width(columns - column);
            const ak_row_run rows = ak_row_run_of(view, origin + column * view->strides[3], d,
                                                  ak_min(AK_MAX_RUN_ROWS, job->key_dim - d),
                                                  ak_min(width, columns - column));
            move_strip_rows(unit, rows, strips + column * job->key_dim + d * width, width, stores);
        }
}

void ak_linear_load_state(const ak_linear_job *job, const ak_linear_unit *unit, float *strips)
{
    const int64_t floats = job->key_dim * ak_round_up(unit->columns, unit->kernels->row->lanes);
    if (unit->state_in)
        move_state(job, unit, unit->source, unit->state_in, strips, false);
    else
        memset(strips, 0, (size_t)floats * sizeof(float));
}

void ak_linear_store_state(const ak_linear_job *job, const ak_linear_unit *unit, float *strips)
{
    if (unit->state_out)
        move_state(job, unit, &job->args.state_out, unit->state_out, strips, true);
}
