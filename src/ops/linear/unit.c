#include "ops/linear/unit.h"

#include "core/row_kernels.h"

#define ROWS_AT_ONCE INT64_C(32)

/* Which of `few` heads the head-th of `many` uses. */
static int64_t shared_head(const ak_linear_job *job, int64_t head, int64_t many, int64_t few)
{
    if (few == many)
        return head;
    return job->args.head_mapping == ATTNKIT_HEADS_TILED ? head % few : head / (many / few);
}

/* Bytes of q or out from one query of a state to the next. */
static int64_t query_stride(const ak_linear_job *job, const attnkit_tensor *t)
{
    return t->strides[1] * (job->args.head_mapping == ATTNKIT_HEADS_TILED ? job->heads : 1);
}

static char *address_if_present(const attnkit_tensor *t, int64_t i0, int64_t i1, int64_t i2,
                                int64_t column)
{
    if (!ak_present(t))
        return NULL;
    return ak_address(t, i0, i1, i2) + (column ? column * t->strides[3] : 0);
}

ak_linear_unit ak_linear_unit_at(const ak_linear_job *job, int64_t index)
{
    const attnkit_linear_attention_args *a = &job->args;
    const ak_sequence s = ak_sequence_at(&job->sequences, index / job->parts / job->heads);
    const int64_t head = index / job->parts % job->heads;
    const int64_t column = index % job->parts * job->unit_columns;
    const int64_t out_head = a->head_mapping == ATTNKIT_HEADS_TILED ? head : head * job->queries;
    const int64_t q_head = shared_head(job, out_head, a->out.shape[1], a->q.shape[1]);
    const int64_t k_head = shared_head(job, head, job->heads, a->k.shape[1]);
    return (ak_linear_unit){
        .length = s.length,
        .columns = ak_min(job->unit_columns, job->value_dim - column),
        .q = address_if_present(&a->q, s.batch, q_head, s.first, 0),
        .k = address_if_present(&a->k, s.batch, k_head, s.first, 0),
        .v = address_if_present(&a->v, s.batch, head, s.first, column),
        .out = address_if_present(&a->out, s.batch, out_head, s.first, column),
        .gates = address_if_present(job->gates, s.batch, head, s.first, 0),
        .beta = address_if_present(&a->beta, s.batch, head, s.first, 0),
        .state_in = address_if_present(&a->state_in, s.slot, head, 0, column),
        .state_out = address_if_present(&a->state_out, s.slot, head, 0, column),
    };
}

/* Rows along axis 2 of a view: tokens, or the key channels of a state. */
typedef struct {
    char *first;
    int64_t stride, count;
    ak_row_format format;
} row_run;

AK_INLINE row_run rows_of(const attnkit_tensor *t, char *origin, int64_t first, int64_t count,
                          int64_t width)
{
    row_run rows = {.stride = t->strides[2], .count = count, .format = ak_row_format_of(t)};
    rows.first = origin + first * rows.stride;
    rows.format.width = width;
    return rows;
}

AK_INLINE void load_run(const ak_linear_job *job, row_run rows, float *scratch, int64_t pitch)
{
    const char *addresses[ROWS_AT_ONCE];
    for (int64_t i = 0; i < rows.count; i++)
        addresses[i] = rows.first + i * rows.stride;
    job->kernels->row->load(scratch, pitch, addresses, rows.count, &rows.format);
}

AK_INLINE void store_run(const ak_linear_job *job, row_run rows, const float *scratch,
                         int64_t pitch)
{
    char *addresses[ROWS_AT_ONCE];
    for (int64_t i = 0; i < rows.count; i++)
        addresses[i] = rows.first + i * rows.stride;
    job->kernels->row->store(addresses, rows.count, &rows.format, scratch, pitch);
}

static void load_scalars(const attnkit_tensor *t, const char *origin, int64_t first, int64_t count,
                         float *values)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = ak_load_float(t->dtype, origin + (first + i) * t->strides[2]);
}

void ak_linear_load_tokens(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                           int64_t count, ak_linear_tokens *tokens)
{
    const attnkit_linear_attention_args *a = &job->args;
    const int64_t key_dim = job->key_dim;
    const int64_t pitch = tokens->key_pitch;
    tokens->columns = unit->columns;
    if (unit->beta)
        load_scalars(&a->beta, unit->beta, first, count, tokens->beta);
    if (!job->gate_per_head)
        load_run(job, rows_of(job->gates, unit->gates, first, count, key_dim), tokens->gates,
                 pitch);
    else if (unit->gates)
        load_scalars(job->gates, unit->gates, first, count, tokens->head_gates);
    load_run(job, rows_of(&a->k, unit->k, first, count, key_dim), tokens->k, pitch);
    load_run(job, rows_of(&a->v, unit->v, first, count, unit->columns), tokens->v,
             tokens->value_pitch);
    for (int64_t query = 0; query < job->queries; query++) {
        char *q = unit->q + query * query_stride(job, &a->q);
        load_run(job, rows_of(&a->q, q, first, count, key_dim),
                 tokens->q + query * AK_CHUNK * pitch, pitch);
    }
    job->kernels->linear->prepare(tokens, count);
}

void ak_linear_store_outputs(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                             int64_t count, const ak_linear_tokens *tokens)
{
    const int64_t pitch = tokens->value_pitch;
    for (int64_t query = 0; query < job->queries; query++) {
        char *out = unit->out + query * query_stride(job, &job->args.out);
        store_run(job, rows_of(&job->args.out, out, first, count, unit->columns),
                  tokens->out + query * AK_CHUNK * pitch, pitch);
    }
}

void ak_linear_load_state(const ak_linear_job *job, const ak_linear_unit *unit, float *state,
                          int64_t pitch)
{
    if (!unit->state_in) {
        memset(state, 0, (size_t)(job->key_dim * pitch) * sizeof(float));
        return;
    }
    for (int64_t d = 0; d < job->key_dim; d += ROWS_AT_ONCE) {
        const int64_t count = ak_min(ROWS_AT_ONCE, job->key_dim - d);
        load_run(job, rows_of(&job->args.state_in, unit->state_in, d, count, unit->columns),
                 state + d * pitch, pitch);
    }
}

void ak_linear_store_state(const ak_linear_job *job, const ak_linear_unit *unit, const float *state,
                           int64_t pitch)
{
    for (int64_t d = 0; unit->state_out && d < job->key_dim; d += ROWS_AT_ONCE) {
        const int64_t count = ak_min(ROWS_AT_ONCE, job->key_dim - d);
        store_run(job, rows_of(&job->args.state_out, unit->state_out, d, count, unit->columns),
                  state + d * pitch, pitch);
    }
}

AK_INLINE ak_byte_range *list_run(ak_byte_range *end, row_run rows)
{
    if (!ak_row_format_is_dense(&rows.format))
        return end;
    const int64_t bytes = rows.format.width * rows.format.stride;
    for (int64_t i = 0; i < rows.count; i++) {
        const uintptr_t first = (uintptr_t)(rows.first + i * rows.stride);
        *end++ = (ak_byte_range){first - first % AK_CACHE_LINE, first + (uintptr_t)bytes};
    }
    return end;
}

ak_byte_range *ak_linear_list_ranges(const ak_linear_job *job, const ak_linear_unit *unit,
                                     int64_t first, ak_byte_range ranges[AK_MAX_RANGES])
{
    const attnkit_linear_attention_args *a = &job->args;
    const int64_t count = ak_min(AK_CHUNK, unit->length - first);
    ak_byte_range *end = ranges;
    if (!job->gate_per_head)
        end = list_run(end, rows_of(job->gates, unit->gates, first, count, job->key_dim));
    end = list_run(end, rows_of(&a->k, unit->k, first, count, job->key_dim));
    end = list_run(end, rows_of(&a->v, unit->v, first, count, unit->columns));
    for (int64_t query = 0; query < job->queries && end - ranges + 2 * count <= AK_MAX_RANGES;
         query++) {
        char *q = unit->q + query * query_stride(job, &a->q);
        char *out = unit->out + query * query_stride(job, &a->out);
        end = list_run(end, rows_of(&a->q, q, first, count, job->key_dim));
        end = list_run(end, rows_of(&a->out, out, first, count, unit->columns));
    }
    return end;
}
