/* Running a task of linear attention.
 *
 * Its units advance in bands, a chunk each in turn. In token-major tensors, one head's rows lie a
 * page or more apart and crowd into a few cache sets; neighbouring heads together use whole pages.
 */
#include <math.h>

#include "core/divide.h"
#include "core/layout_kernels.h"
#include "ops/linear/state.h"
#include "ops/linear/worker.h"

#define BAND_BYTES (INT64_C(320) << 10) /* of states, which should stay in L2 */
#define LINE_FLOATS (AK_CACHE_LINE / (int64_t)sizeof(float))

/* Counts floats. The parts are whole cache lines, and the limits on sizes keep their sum far from
 * overflow, so the smallest calls are spared the checks of ak_take_scratch. */
typedef struct {
    float *base; /* null to count alone */
    int64_t used;
} float_layout;

AK_INLINE float *take_floats(float_layout *layout, int64_t count)
{
    layout->used += count;
    return layout->base ? layout->base + (layout->used - count) : NULL;
}

AK_INLINE ak_token_rows take_rows(float_layout *layout, int64_t width, int64_t queries)
{
    const int64_t pitch = ak_spread_pitch(width);
    return (ak_token_rows){take_floats(layout, queries * AK_CHUNK * pitch), pitch,
                           AK_CHUNK * pitch};
}

AK_INLINE int64_t lay_out_scratch(ak_linear_worker *w, void *base, int64_t key_dim, int64_t columns,
                                  int64_t queries)
{
    ak_linear_tokens *t = &w->tokens;
    float_layout layout = {base, 0};
    w->copies.q = take_rows(&layout, key_dim, queries);
    w->copies.k = take_rows(&layout, key_dim, 1);
    w->copies.gates = take_rows(&layout, key_dim, 1);
    w->copies.v = take_rows(&layout, columns, 1);
    w->copies.out = take_rows(&layout, columns, queries);

    const int64_t keys = ak_round_up(key_dim, LINE_FLOATS);
    const int64_t values = ak_round_up(columns, LINE_FLOATS);
    t->packed_keys = take_floats(&layout, AK_CHUNK * keys);
    t->packed_gates = take_floats(&layout, AK_CHUNK * keys);
    t->from_start = take_floats(&layout, (queries + 1) * AK_CHUNK * keys);
    t->keys_to_end = take_floats(&layout, AK_CHUNK * keys);
    t->chunk_decay = take_floats(&layout, keys);
    t->chunk_rest = take_floats(&layout, keys);
    t->log_sums = take_floats(&layout, keys);
    t->scores = take_floats(&layout, (queries + 1) * AK_CHUNK_SCORES);
    t->u = take_floats(&layout, AK_CHUNK * values);
    t->sums = take_floats(&layout, (queries + 1) * values);
    w->copies.log_gates = take_rows(&layout, key_dim, 1);
    t->high_gates = take_rows(&layout, key_dim, 1);
    t->low_gates = take_rows(&layout, key_dim, 1);
    w->debt_floats = keys;
    w->state_floats = keys + key_dim * values;
    w->states = take_floats(&layout, ak_clamp(BAND_BYTES / (int64_t)sizeof(float), w->state_floats,
                                              AK_MAX_LINEAR_BAND * w->state_floats));
    int64_t bytes = layout.used * (int64_t)sizeof(float);
    w->ranges = ak_take_scratch(base, &bytes, sizeof *w->ranges);
    return bytes;
}

int64_t ak_linear_worker_bytes(int64_t key_dim, int64_t columns, int64_t queries)
{
    ak_linear_worker sizes;
    return lay_out_scratch(&sizes, NULL, key_dim, columns, queries);
}

/* Takes a unit through the chunk at `first`, or through what is left of one. */
static void run_in_scratch(ak_linear_worker *w, const ak_linear_unit *unit, int64_t first,
                           int64_t member, ak_lookahead *ahead)
{
    const ak_linear_job *job = w->job;
    float *scratch = w->states + member * w->state_floats;
    const ak_linear_strips state = {.strips = scratch + w->debt_floats,
                                    .decay_debt = scratch,
                                    .settles_debt = first + 2 * AK_CHUNK > unit->length};
    const int64_t count = ak_min(AK_CHUNK, unit->length - first);
    if (first == 0) {
        ak_linear_load_state(job, unit, state.strips);
        memset(state.decay_debt, 0, (size_t)w->debt_floats * sizeof(float));
    }
    if (count > 0) {
        ak_linear_load_tokens(job, unit, first, count, true, &w->copies, &w->tokens);
        unit->kernels->linear->chunk(&w->tokens, &state, ahead);
        ak_linear_store_outputs(job, unit, first, &w->copies, &w->tokens);
    }
    if (first + count == unit->length)
        ak_linear_store_state(job, unit, state.strips);
}

/* Each round of chunks prefetches for the next, and the last for the start of the next band. */
static void run_band(ak_linear_worker *w, const ak_linear_band *b, const ak_linear_band *next)
{
    const int64_t chunks = ak_max(ak_ceil_div(b->units[0].length, AK_CHUNK), 1);
    w->holds_dense_states = false;
    if (chunks > 1)
        ak_list_tokens(w->ranges, w->job, b->units, b->count);
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        ak_lookahead ahead = {0};
        if (chunk + 1 < chunks) {
            ahead = ak_look_ahead(w->ranges, chunk + 1, b->count);
        } else if (next->count > 0) {
            ak_list_tokens(w->ranges, w->job, next->units, next->count);
            ak_list_states(w->ranges, w->job, next->units, next->count);
            ahead = ak_look_ahead(w->ranges, 0, b->count);
        }
        for (int64_t i = 0; i < b->count; i++)
            run_in_scratch(w, &b->units[i], chunk * AK_CHUNK, i, &ahead);
    }
}

static void start_worker(ak_linear_worker *w, const ak_linear_job *job, int32_t slot)
{
    const attnkit_linear_attention_args *a = &job->args;
    ak_linear_tokens *t = &w->tokens;
    w->job = job;
    w->holds_dense_states = false;
    lay_out_scratch(w, job->scratch + slot * job->worker_bytes, job->key_dim, job->unit_columns,
                    job->queries);
    t->key_dim = job->key_dim;
    t->queries = job->queries;
    t->scale = a->has_scale || !ak_is_zero(a->scale)
                   ? a->scale
                   : (float)(1 / sqrt((double)ak_max(job->key_dim, 1)));
    t->is_delta = ak_present(&a->beta);
    t->gates_are_logs = ak_present(&a->log_decay);
    t->gate_per_head = job->gate_per_head;
    t->normalize = a->normalize_qk;
    for (int64_t i = 0; i < AK_CHUNK; i++) {
        t->head_gates[i] = 1;
        t->head_log_gates[i] = 0;
    }
}

/* The tasks with a unit more come first. */
static int64_t first_unit(const ak_linear_job *job, int64_t task)
{
    const int64_t each = ak_quotient(job->units, job->tasks);
    return task * each + ak_min(task, job->units - each * job->tasks);
}

void ak_linear_run_task(void *opaque, int64_t task, int32_t slot)
{
    const ak_linear_job *job = opaque;
    ak_linear_worker w;
    start_worker(&w, job, slot);
    const int64_t fitting =
        ak_quotient(BAND_BYTES / (int64_t)sizeof(float), ak_max(w.state_floats, 1));
    ak_band_walk walk;
    ak_start_bands(&walk, job, first_unit(job, task), first_unit(job, task + 1),
                   ak_clamp(fitting, 1, AK_MAX_LINEAR_BAND));
    ak_linear_band bands[2];
    ak_linear_band *b = &bands[0];
    ak_linear_band *next = &bands[1];
    for (ak_next_band(&walk, b); b->count > 0;) {
        ak_next_band(&walk, next);
        if (!ak_try_stepping(&w, b, next))
            run_band(&w, b, next);
        ak_linear_band *const done = b;
        b = next;
        next = done;
    }
    if (job->streams)
        job->short_kernels->layout->end_streaming();
}
