#include "ops/linear/unit.h"

#include "core/divide.h"
#include "core/row_kernels.h"

#define ROWS_AT_ONCE INT64_C(32)

/* Which of `few` heads the head-th of `many` uses. */
static int64_t shared_head(const ak_linear_job *job, int64_t head, int64_t many, int64_t few)
{
    if (few == many)
        return head;
    return job->args.head_mapping == ATTNKIT_HEADS_TILED ? head - ak_quotient(head, few) * few
                                                         : ak_quotient(head * few, many);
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
    const int64_t state = ak_quotient(index, job->parts);
    const int64_t sequence = ak_quotient(state, job->heads);
    const ak_linear_sequence s = ak_linear_sequence_at(&job->sequences, sequence);
    const int64_t head = state - sequence * job->heads;
    const int64_t column = (index - state * job->parts) * job->unit_columns;
    const int64_t out_head = a->head_mapping == ATTNKIT_HEADS_TILED ? head : head * job->queries;
    const int64_t q_head = shared_head(job, out_head, a->out.shape[1], a->q.shape[1]);
    const int64_t k_head = shared_head(job, head, job->heads, a->k.shape[1]);
    const int64_t out_slot = ak_present(&a->save_slots) ? 0 : s.slot;
    return (ak_linear_unit){
        .kernels = ak_linear_kernels_for(job, s.length),
        .length = s.length,
        .columns = ak_min(job->unit_columns, job->value_dim - column),
        .q = address_if_present(&a->q, s.batch, q_head, s.first, 0),
        .k = address_if_present(&a->k, s.batch, k_head, s.first, 0),
        .v = address_if_present(&a->v, s.batch, head, s.first, column),
        .out = address_if_present(&a->out, s.batch, out_head, s.first, column),
        .gates = address_if_present(job->gates, s.batch, head, s.first, 0),
        .beta = address_if_present(&a->beta, s.batch, head, s.first, 0),
        .state_in = s.slot < 0 ? NULL : address_if_present(&a->state_in, s.slot, head, 0, column),
        .state_out = address_if_present(&a->state_out, out_slot, head, 0, column),
        .source = &a->state_in,
    };
}

static char *token_if_present(const attnkit_tensor *t, char *origin, int64_t token)
{
    return origin ? origin + token * t->strides[2] : NULL;
}

ak_linear_unit ak_linear_unit_on_leg(const ak_linear_job *job, const ak_linear_unit *whole,
                                     const ak_linear_leg *leg)
{
    const attnkit_linear_attention_args *a = &job->args;
    const int64_t slot_stride = a->state_out.strides[0];
    return (ak_linear_unit){
        .kernels = ak_linear_kernels_for(job, leg->end - leg->first),
        .length = leg->end - leg->first,
        .columns = whole->columns,
        .q = token_if_present(&a->q, whole->q, leg->first),
        .k = token_if_present(&a->k, whole->k, leg->first),
        .v = token_if_present(&a->v, whole->v, leg->first),
        .out = token_if_present(&a->out, whole->out, leg->first),
        .gates = token_if_present(job->gates, whole->gates, leg->first),
        .beta = token_if_present(&a->beta, whole->beta, leg->first),
        .state_in = leg->first == 0 ? whole->state_in : whole->state_out + leg->from * slot_stride,
        .state_out = leg->to < 0 ? NULL : whole->state_out + leg->to * slot_stride,
        .source = leg->first == 0 ? &a->state_in : &a->state_out,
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

AK_INLINE void load_run(const ak_linear_unit *unit, row_run rows, float *scratch, int64_t pitch)
{
    const char *addresses[ROWS_AT_ONCE];
    for (int64_t i = 0; i < rows.count; i++)
        addresses[i] = rows.first + i * rows.stride;
    unit->kernels->row->load(scratch, pitch, addresses, rows.count, &rows.format);
}

AK_INLINE void store_run(const ak_linear_unit *unit, row_run rows, const float *scratch,
                         int64_t pitch)
{
    char *addresses[ROWS_AT_ONCE];
    for (int64_t i = 0; i < rows.count; i++)
        addresses[i] = rows.first + i * rows.stride;
    unit->kernels->row->store(addresses, rows.count, &rows.format, scratch, pitch);
}

static void load_scalars(const attnkit_tensor *t, const char *origin, int64_t first, int64_t count,
                         float *values)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = ak_load_float(t->dtype, origin + (first + i) * t->strides[2]);
}

/* Whether the rows are the f32 vectors that kernels take. */
AK_INLINE bool are_whole_vectors(const ak_linear_unit *unit, const attnkit_tensor *t, int64_t width)
{
    return t->dtype == ATTNKIT_F32 && t->strides[3] == sizeof(float) &&
           (width & (unit->kernels->row->lanes - 1)) == 0;
}

AK_INLINE ak_token_rows rows_in_place(const ak_linear_job *job, const attnkit_tensor *t,
                                      char *origin, int64_t first)
{
    return (ak_token_rows){(float *)(origin + first * t->strides[2]),
                           t->strides[2] / (int64_t)sizeof(float),
                           ak_linear_query_stride(job, t) / (int64_t)sizeof(float)};
}

/* One input of a unit. */
typedef struct {
    const attnkit_tensor *view;
    char *origin;
    int64_t width, queries;
    bool is_overwritten;
} input;

AK_INLINE ak_token_rows load_input(const ak_linear_job *job, const ak_linear_unit *unit, input in,
                                   int64_t first, int64_t count, ak_token_rows copy)
{
    if (!in.is_overwritten && are_whole_vectors(unit, in.view, in.width))
        return rows_in_place(job, in.view, in.origin, first);
    for (int64_t query = 0; query < in.queries; query++) {
        char *origin = in.origin + query * ak_linear_query_stride(job, in.view);
        load_run(unit, rows_of(in.view, origin, first, count, in.width),
                 copy.first + query * copy.query_pitch, copy.pitch);
    }
    return copy;
}

void ak_linear_load_tokens(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                           int64_t count, bool may_pad, const ak_row_copies *copies,
                           ak_linear_tokens *tokens)
{
    const attnkit_linear_attention_args *a = &job->args;
    const bool pads = may_pad && count < AK_CHUNK;
    const bool are_logs = tokens->gates_are_logs;
    const bool changes_qk = pads || a->normalize_qk;
    const input q = {&a->q, unit->q, job->key_dim, job->queries, changes_qk};
    const input k = {&a->k, unit->k, job->key_dim, 1, changes_qk};
    const input v = {&a->v, unit->v, unit->columns, 1, pads};
    const input gates = {job->gates, unit->gates, job->key_dim, 1, pads && !are_logs};
    tokens->count = count;
    tokens->columns = unit->columns;
    if (unit->beta)
        load_scalars(&a->beta, unit->beta, first, count, tokens->beta);
    if (job->gate_per_head && unit->gates)
        load_scalars(job->gates, unit->gates, first, count,
                     are_logs ? tokens->head_log_gates : tokens->head_gates);
    if (job->gate_per_head || are_logs)
        tokens->gates = copies->gates;
    if (!job->gate_per_head && are_logs)
        tokens->log_gates = load_input(job, unit, gates, first, count, copies->log_gates);
    else if (!job->gate_per_head)
        tokens->gates = load_input(job, unit, gates, first, count, copies->gates);
    tokens->k = load_input(job, unit, k, first, count, copies->k);
    tokens->q = load_input(job, unit, q, first, count, copies->q);
    tokens->v = load_input(job, unit, v, first, count, copies->v);
    tokens->out = !pads && are_whole_vectors(unit, &a->out, unit->columns)
                      ? rows_in_place(job, &a->out, unit->out, first)
                      : copies->out;
}

void ak_linear_store_outputs(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                             const ak_row_copies *copies, const ak_linear_tokens *tokens)
{
    const attnkit_tensor *view = &job->args.out;
    const ak_token_rows *out = &tokens->out;
    for (int64_t query = 0; out->first == copies->out.first && query < job->queries; query++) {
        char *origin = unit->out + query * ak_linear_query_stride(job, view);
        store_run(unit, rows_of(view, origin, first, tokens->count, unit->columns),
                  out->first + query * out->query_pitch, out->pitch);
    }
}

AK_INLINE void move_strip_rows(const ak_linear_unit *unit, row_run rows, float *strip,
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
        store_run(unit, rows, strip, width);
    else
        load_run(unit, rows, strip, width);
}

AK_INLINE void move_state(const ak_linear_job *job, const ak_linear_unit *unit,
                          const attnkit_tensor *view, char *origin, float *strips, bool stores)
{
    const int64_t columns = unit->columns;
    for (int64_t d = 0; d < job->key_dim; d += ROWS_AT_ONCE)
        for (int64_t column = 0, width; column < columns; column += width) {
            width = unit->kernels->linear->strip_width(columns - column);
            const row_run rows =
                rows_of(view, origin + column * view->strides[3], d,
                        ak_min(ROWS_AT_ONCE, job->key_dim - d), ak_min(width, columns - column));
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
