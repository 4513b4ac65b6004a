#include "ops/linear/tokens.h"

#include "ops/linear/row_run.h"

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
        ak_load_row_run(unit, ak_row_run_of(in.view, origin, first, count, in.width),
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
        ak_store_row_run(unit, ak_row_run_of(view, origin, first, tokens->count, unit->columns),
                         out->first + query * out->query_pitch, out->pitch);
    }
}
