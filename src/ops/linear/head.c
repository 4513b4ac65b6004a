/* Running linear attention for one head of one sequence, on a range of the state's columns. */
#include <math.h>

#include "core/linear_kernels.h"
#include "core/row_kernels.h"
#include "ops/linear/job.h"

#define MAX_LINES_AHEAD INT64_C(1024)
#define STATE_ROWS INT64_C(32) /* moved to or from scratch at a time */

typedef struct {
    const ak_linear_job *job;
    ak_linear_tokens tokens;
    float *state;     /* [key_dim][value_pitch] */
    uintptr_t *lines; /* [MAX_LINES_AHEAD + AK_LINES_SLACK] */

    ak_sequence sequence;
    int64_t head, k_head, column;
} unit;

/* A run of token rows of one head, in the caller's memory. */
typedef struct {
    char *first;
    int64_t stride;
    ak_row_format format;
} token_rows;

static float *take_floats(char *base, int64_t *used, int64_t rows, int64_t pitch)
{
    return ak_take_scratch(base, used, rows * pitch * (int64_t)sizeof(float));
}

static int64_t lay_out_scratch(unit *u, char *base, int64_t key_dim, int64_t columns,
                               int64_t queries)
{
    ak_linear_tokens *t = &u->tokens;
    int64_t used = 0;
    t->key_pitch = ak_spread_pitch(key_dim);
    t->value_pitch = ak_spread_pitch(columns);
    t->q = take_floats(base, &used, queries * AK_CHUNK, t->key_pitch);
    t->k = take_floats(base, &used, AK_CHUNK, t->key_pitch);
    t->gates = take_floats(base, &used, AK_CHUNK, t->key_pitch);
    t->keys_from_start = take_floats(base, &used, AK_CHUNK, t->key_pitch);
    t->keys_to_end = take_floats(base, &used, AK_CHUNK, t->key_pitch);
    t->chunk_decay = take_floats(base, &used, 1, t->key_pitch);
    t->decay_debt = take_floats(base, &used, 1, t->key_pitch);
    t->scores = take_floats(base, &used, (queries + 1) * AK_CHUNK, AK_CHUNK);
    t->v = take_floats(base, &used, AK_CHUNK, t->value_pitch);
    t->out = take_floats(base, &used, queries * AK_CHUNK, t->value_pitch);
    u->state = take_floats(base, &used, key_dim, t->value_pitch);
    u->lines = ak_take_scratch(base, &used,
                               (MAX_LINES_AHEAD + AK_LINES_SLACK) * (int64_t)sizeof(uintptr_t));
    return used;
}

int64_t ak_linear_worker_bytes(int64_t key_dim, int64_t columns, int64_t queries)
{
    unit sizes;
    return lay_out_scratch(&sizes, NULL, key_dim, columns, queries);
}

/* Heads. */

/* Which of `few` heads the head-th of `many` uses. */
static int64_t shared_head(const ak_linear_job *job, int64_t head, int64_t many, int64_t few)
{
    if (few == many)
        return head;
    return job->args.head_mapping == ATTNKIT_HEADS_TILED ? head % few : head / (many / few);
}

static int64_t out_head(const unit *u, int64_t query)
{
    return u->job->args.head_mapping == ATTNKIT_HEADS_TILED ? query * u->job->heads + u->head
                                                            : u->head * u->job->queries + query;
}

static int64_t q_head(const unit *u, int64_t query)
{
    const attnkit_linear_attention_args *a = &u->job->args;
    return shared_head(u->job, out_head(u, query), a->out.shape[1], a->q.shape[1]);
}

/* Tokens. `first` counts from the start of the sequence. */

AK_INLINE token_rows key_rows(const unit *u, const attnkit_tensor *t, int64_t head, int64_t first)
{
    return (token_rows){ak_address(t, u->sequence.batch, head, u->sequence.first + first),
                        t->strides[2], ak_row_format_of(t)};
}

AK_INLINE token_rows value_rows(const unit *u, const attnkit_tensor *t, int64_t head, int64_t first)
{
    token_rows rows = key_rows(u, t, head, first);
    rows.first += u->column * t->strides[3];
    rows.format.width = u->tokens.columns;
    return rows;
}

AK_INLINE void load_rows(const unit *u, float *scratch, int64_t pitch, token_rows rows,
                         int64_t count)
{
    const char *addresses[STATE_ROWS];
    for (int64_t i = 0; i < count; i++)
        addresses[i] = rows.first + i * rows.stride;
    u->job->kernels->row->load(scratch, pitch, addresses, count, &rows.format);
}

AK_INLINE void store_rows(const unit *u, token_rows rows, int64_t count, const float *scratch)
{
    char *addresses[STATE_ROWS];
    for (int64_t i = 0; i < count; i++)
        addresses[i] = rows.first + i * rows.stride;
    u->job->kernels->row->store(addresses, count, &rows.format, scratch, u->tokens.value_pitch);
}

static void load_scalars(const unit *u, float *values, const attnkit_tensor *t, int64_t first,
                         int64_t count)
{
    const char *at = ak_address(t, u->sequence.batch, u->head, u->sequence.first + first);
    for (int64_t i = 0; i < count; i++)
        values[i] = ak_load_float(t->dtype, at + i * t->strides[2]);
}

static void load_tokens(unit *u, int64_t first, int64_t count)
{
    const ak_linear_job *job = u->job;
    ak_linear_tokens *t = &u->tokens;
    if (t->is_delta)
        load_scalars(u, t->beta, &job->args.beta, first, count);
    if (!t->gate_per_head)
        load_rows(u, t->gates, t->key_pitch, key_rows(u, job->gates, u->head, first), count);
    else if (ak_present(job->gates))
        load_scalars(u, t->head_gates, job->gates, first, count);
    load_rows(u, t->k, t->key_pitch, key_rows(u, &job->args.k, u->k_head, first), count);
    load_rows(u, t->v, t->value_pitch, value_rows(u, &job->args.v, u->head, first), count);
    for (int64_t query = 0; query < t->queries; query++)
        load_rows(u, t->q + query * AK_CHUNK * t->key_pitch, t->key_pitch,
                  key_rows(u, &job->args.q, q_head(u, query), first), count);
    job->kernels->linear->prepare(t, count);
}

static void store_outputs(const unit *u, int64_t first, int64_t count)
{
    const ak_linear_tokens *t = &u->tokens;
    for (int64_t query = 0; query < t->queries; query++)
        store_rows(u, value_rows(u, &u->job->args.out, out_head(u, query), first), count,
                   t->out + query * AK_CHUNK * t->value_pitch);
}

/* Token-major rows lie a page or more apart, where no hardware prefetcher follows them. */

AK_INLINE int64_t list_lines(const unit *u, int64_t listed, token_rows rows, int64_t count)
{
    const uintptr_t offset = (uintptr_t)rows.first % AK_CACHE_LINE;
    const int64_t lines =
        ak_ceil_div((int64_t)offset + rows.format.width * rows.format.stride, AK_CACHE_LINE);
    if (!ak_row_format_is_dense(&rows.format) || listed + count * lines > MAX_LINES_AHEAD)
        return listed;
    for (int64_t i = 0; i < count; i++)
        for (int64_t line = 0; line < lines; line++)
            u->lines[listed++] =
                (uintptr_t)rows.first + (uintptr_t)(i * rows.stride + line * AK_CACHE_LINE);
    return listed;
}

/* What the chunk at `first` writes, and what the next one reads. */
static ak_lines_ahead lines_ahead(const unit *u, int64_t first)
{
    const attnkit_linear_attention_args *a = &u->job->args;
    const int64_t next = first + AK_CHUNK;
    const int64_t count = ak_min(AK_CHUNK, u->sequence.length - next);
    int64_t listed = 0;
    for (int64_t query = 0; query < u->tokens.queries; query++)
        listed = list_lines(u, listed, value_rows(u, &a->out, out_head(u, query), first), AK_CHUNK);
    if (count > 0) {
        if (!u->tokens.gate_per_head)
            listed = list_lines(u, listed, key_rows(u, u->job->gates, u->head, next), count);
        listed = list_lines(u, listed, key_rows(u, &a->k, u->k_head, next), count);
        listed = list_lines(u, listed, value_rows(u, &a->v, u->head, next), count);
        for (int64_t query = 0; query < u->tokens.queries; query++)
            listed = list_lines(u, listed, key_rows(u, &a->q, q_head(u, query), next), count);
    }
    for (int64_t i = 0; i < AK_LINES_SLACK; i++)
        u->lines[listed + i] = (uintptr_t)u->lines;
    return (ak_lines_ahead){u->lines, u->lines + listed};
}

/* States. */

static token_rows state_rows(const unit *u, const attnkit_tensor *state, int64_t channel)
{
    token_rows rows = {ak_address(state, u->sequence.slot, u->head, channel) +
                           u->column * state->strides[3],
                       state->strides[2], ak_row_format_of(state)};
    rows.format.width = u->tokens.columns;
    return rows;
}

static void load_state(const unit *u)
{
    const attnkit_tensor *state = &u->job->args.state_in;
    const ak_linear_tokens *t = &u->tokens;
    memset(t->decay_debt, 0, (size_t)t->key_pitch * sizeof(float));
    if (!ak_present(state)) {
        memset(u->state, 0, (size_t)(t->key_dim * t->value_pitch) * sizeof(float));
        return;
    }
    for (int64_t d = 0; d < t->key_dim; d += STATE_ROWS)
        load_rows(u, u->state + d * t->value_pitch, t->value_pitch, state_rows(u, state, d),
                  ak_min(STATE_ROWS, t->key_dim - d));
}

static void store_state(const unit *u)
{
    const attnkit_tensor *state = &u->job->args.state_out;
    const ak_linear_tokens *t = &u->tokens;
    for (int64_t d = 0; ak_present(state) && d < t->key_dim; d += STATE_ROWS)
        store_rows(u, state_rows(u, state, d), ak_min(STATE_ROWS, t->key_dim - d),
                   u->state + d * t->value_pitch);
}

/* The axis along which both states are dense: 3, 2 if they are transposed, or else 0. */
static int32_t dense_state_axis(const attnkit_linear_attention_args *a)
{
    for (int32_t axis = 3; axis >= 2 && ak_present(&a->state_in) && ak_present(&a->state_out);
         axis--)
        if (a->state_in.strides[axis] == sizeof(float) &&
            a->state_out.strides[axis] == sizeof(float))
            return axis;
    return 0;
}

/* The two ways to run a unit. */

static void run_steps(const unit *u, int64_t count, ak_linear_state state)
{
    for (int64_t i = 0; i < count; i++) {
        u->job->kernels->linear->step(&u->tokens, i, &state);
        state.from = state.to;
        state.from_pitch = state.to_pitch;
    }
}

/* Less than a chunk does not repay a copy of the state. */
static void run_in_callers_state(unit *u, int32_t dense_axis)
{
    const attnkit_tensor *in = &u->job->args.state_in;
    const attnkit_tensor *out = &u->job->args.state_out;
    const int32_t row_axis = dense_axis == 3 ? 2 : 3;
    load_tokens(u, 0, u->sequence.length);
    run_steps(u, u->sequence.length,
              (ak_linear_state){.from = (const float *)state_rows(u, in, 0).first,
                                .to = (float *)state_rows(u, out, 0).first,
                                .from_pitch = in->strides[row_axis] / (int64_t)sizeof(float),
                                .to_pitch = out->strides[row_axis] / (int64_t)sizeof(float),
                                .transposed = dense_axis == 2,
                                .next = in->strides[1]});
    store_outputs(u, 0, u->sequence.length);
}

static void run_in_scratch(unit *u)
{
    const int64_t pitch = u->tokens.value_pitch;
    const ak_linear_state state = {u->state, u->state, pitch, pitch, false, 0};
    load_state(u);
    for (int64_t first = 0; first < u->sequence.length; first += AK_CHUNK) {
        const int64_t count = ak_min(AK_CHUNK, u->sequence.length - first);
        load_tokens(u, first, count);
        if (count < AK_CHUNK || u->tokens.key_dim == 0 ||
            !u->job->kernels->linear->chunk(&u->tokens, u->state, lines_ahead(u, first)))
            run_steps(u, count, state);
        store_outputs(u, first, count);
    }
    store_state(u);
}

static void set_options(ak_linear_tokens *t, const ak_linear_job *job)
{
    const attnkit_linear_attention_args *a = &job->args;
    t->key_dim = job->key_dim;
    t->queries = job->queries;
    t->scale = a->has_scale || a->scale != 0 ? a->scale
                                             : (float)(1 / sqrt((double)ak_max(job->key_dim, 1)));
    t->is_delta = ak_present(&a->beta);
    t->gates_are_logs = ak_present(&a->log_decay);
    t->gate_per_head =
        !ak_present(job->gates) || (job->gates->strides[3] == 0 && job->gates->shape[3] > 0);
    t->normalize = a->normalize_qk;
    for (int64_t i = 0; i < AK_CHUNK; i++)
        t->head_gates[i] = 1;
}

void ak_linear_run_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_linear_job *job = opaque;
    unit u;
    u.job = job;
    lay_out_scratch(&u, job->scratch + worker * job->worker_bytes, job->key_dim, job->unit_columns,
                    job->queries);
    set_options(&u.tokens, job);
    const int32_t dense_axis = dense_state_axis(&job->args);

    const int64_t end = ak_min((task + 1) * job->task_units, job->units);
    for (int64_t index = task * job->task_units; index < end; index++) {
        u.sequence = ak_sequence_at(&job->sequences, index / job->parts / job->heads);
        u.head = index / job->parts % job->heads;
        u.k_head = shared_head(job, u.head, job->heads, job->args.k.shape[1]);
        u.column = index % job->parts * job->unit_columns;
        u.tokens.columns = ak_min(job->unit_columns, job->value_dim - u.column);
        if (dense_axis && u.sequence.length > 0 && u.sequence.length < AK_CHUNK)
            run_in_callers_state(&u, dense_axis);
        else
            run_in_scratch(&u);
    }
}
