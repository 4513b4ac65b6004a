/* Rows that touch are joined, since memory is fastest in long runs: a token's neighbouring heads,
 * or a head's neighbouring tokens. */
#include "ops/linear/ranges.h"

static int64_t units_in(const ak_moving_range *range)
{
    return ak_ceil_div((int64_t)(range->first % AK_CACHE_LINE) + range->bytes, AK_PREFETCH_UNIT);
}

static void add_range(ak_range_list *list, const char *first, int64_t bytes, int64_t chunk_stride)
{
    ak_moving_range *range = list->ranges + list->count;
    const uintptr_t start = (uintptr_t)first;
    if (list->count > 0 && range[-1].chunk_stride == chunk_stride &&
        start - range[-1].first <= (uintptr_t)range[-1].bytes) {
        range--;
        list->prefetch_units -= units_in(range);
        range->bytes = ak_max(range->bytes, (int64_t)(start - range->first) + bytes);
    } else if (bytes > 0 && list->count < AK_COUNT_OF(list->ranges)) {
        *range = (ak_moving_range){start, bytes, chunk_stride};
        list->count++;
    } else {
        return;
    }
    list->prefetch_units += units_in(range);
}

/* One view's rows for a band. */
typedef struct {
    const attnkit_tensor *view;
    const char *origins[AK_MAX_LINEAR_BAND];
    int64_t width, queries;
} band_rows;

static void add_rows(ak_range_list *list, const ak_linear_job *job, const band_rows *rows,
                     int64_t units, int64_t tokens)
{
    const attnkit_tensor *view = rows->view;
    if (!ak_present(view) || (rows->width > 1 && !ak_rows_are_dense(view)))
        return;
    const int64_t stride = view->strides[2];
    const int64_t row_bytes = rows->width * ak_element_bytes(view->dtype);
    const int64_t joined = stride == row_bytes ? tokens : 1;
    const int64_t query_stride = ak_linear_query_stride(job, view);
    for (int64_t token = 0; token < tokens; token += joined)
        for (int64_t i = 0; i < units; i++)
            for (int64_t query = 0; query < rows->queries; query++)
                add_range(list, rows->origins[i] + (token * stride + query * query_stride),
                          joined * row_bytes, ak_size_mul(stride, AK_CHUNK));
}

void ak_list_tokens(ak_range_list *list, const ak_linear_job *job, const ak_linear_unit *units,
                    int64_t count)
{
    const attnkit_linear_attention_args *a = &job->args;
    band_rows rows[] = {
        {&a->beta, {0}, 1, 1},
        {job->gates, {0}, job->gate_per_head ? 1 : job->key_dim, 1},
        {&a->k, {0}, job->key_dim, 1},
        {&a->q, {0}, job->key_dim, job->queries},
        {&a->v, {0}, units[0].columns, 1},
        {&a->out, {0}, units[0].columns, job->queries},
    };
    for (int64_t i = 0; i < count; i++) {
        const ak_linear_unit *u = &units[i];
        const char *origins[] = {u->beta, u->gates, u->k, u->q, u->v, u->out};
        for (int64_t view = 0; view < AK_COUNT_OF(rows); view++)
            rows[view].origins[i] = origins[view];
    }
    list->count = list->prefetch_units = 0;
    for (int64_t view = 0; view < AK_COUNT_OF(rows); view++)
        add_rows(list, job, &rows[view], count, ak_min(units[0].length, AK_CHUNK));
}

/* The bytes of a unit's part of a state if they are all in one run, or else 0. */
static int64_t dense_state_bytes(const ak_linear_job *job, const attnkit_tensor *state,
                                 const ak_linear_unit *unit)
{
    const int64_t size = sizeof(float);
    const int64_t *strides = state->strides;
    const bool dense = (strides[3] == size && strides[2] == unit->columns * size) ||
                       (strides[2] == size && strides[3] == job->key_dim * size);
    return dense ? job->key_dim * unit->columns * size : 0;
}

void ak_list_states(ak_range_list *list, const ak_linear_job *job, const ak_linear_unit *units,
                    int64_t count)
{
    for (int64_t i = 0; i < count && units[i].state_in; i++)
        add_range(list, units[i].state_in, dense_state_bytes(job, units[i].source, &units[i]), 0);
}
