/* Running a task of linear attention.
 *
 * Its units advance in groups, a chunk each in turn. In token-major tensors, one head's rows lie a
 * page or more apart and crowd into a few cache sets; neighbouring heads together use whole pages.
 */
#include <math.h>

#include "ops/linear/unit.h"

#define LEAST_CHUNK INT64_C(5) /* fewer tokens are faster one by one than padded to a chunk */
#define GROUP_UNITS INT64_C(8)
#define GROUP_BYTES (INT64_C(320) << 10) /* of states, which should stay in L2 */

typedef struct {
    const ak_linear_job *job;
    ak_linear_tokens tokens;
    int32_t dense_axis; /* along which both states are dense: 3, 2 if transposed, or 0 */

    /* For each unit of a group, [key_dim][value_pitch] of state and then its decay debt. */
    float *states;
    int64_t state_floats;
    ak_byte_range *ranges;
} worker;

static float *take_floats(char *base, int64_t *used, int64_t count)
{
    return ak_take_scratch(base, used, count * (int64_t)sizeof(float));
}

static int64_t lay_out_scratch(worker *w, char *base, int64_t key_dim, int64_t columns,
                               int64_t queries)
{
    ak_linear_tokens *t = &w->tokens;
    int64_t used = 0;
    t->key_pitch = ak_spread_pitch(key_dim);
    t->value_pitch = ak_spread_pitch(columns);
    const int64_t keys = AK_CHUNK * t->key_pitch;
    const int64_t values = AK_CHUNK * t->value_pitch;
    t->q = take_floats(base, &used, queries * keys);
    t->k = take_floats(base, &used, keys);
    t->gates = take_floats(base, &used, keys);
    t->queries_from_start = take_floats(base, &used, queries * keys);
    t->keys_from_start = take_floats(base, &used, keys);
    t->keys_to_end = take_floats(base, &used, keys);
    t->chunk_decay = take_floats(base, &used, t->key_pitch);
    t->scores = take_floats(base, &used, (queries + 1) * AK_CHUNK * AK_CHUNK);
    t->v = take_floats(base, &used, values);
    t->out = take_floats(base, &used, queries * values);
    w->ranges = ak_take_scratch(base, &used, AK_MAX_RANGES * (int64_t)sizeof *w->ranges);
    w->state_floats = key_dim * t->value_pitch + t->key_pitch;
    w->states = take_floats(base, &used,
                            ak_clamp(GROUP_BYTES / (int64_t)sizeof(float), w->state_floats,
                                     GROUP_UNITS * w->state_floats));
    return used;
}

int64_t ak_linear_worker_bytes(int64_t key_dim, int64_t columns, int64_t queries)
{
    worker sizes;
    return lay_out_scratch(&sizes, NULL, key_dim, columns, queries);
}

static void run_steps(const worker *w, int64_t count, ak_linear_state state)
{
    for (int64_t i = 0; i < count; i++) {
        w->job->kernels->linear->step(&w->tokens, i, &state);
        state.from = state.to;
        state.from_pitch = state.to_pitch;
    }
}

/* Single steps do not repay a copy of the state. */
static bool runs_in_callers_state(const worker *w, const ak_linear_unit *unit)
{
    return w->dense_axis && unit->length > 0 && unit->length < LEAST_CHUNK;
}

static void run_in_callers_state(worker *w, const ak_linear_unit *unit)
{
    const attnkit_tensor *in = &w->job->args.state_in;
    const attnkit_tensor *out = &w->job->args.state_out;
    const int32_t row_axis = w->dense_axis == 3 ? 2 : 3;
    ak_linear_load_tokens(w->job, unit, 0, unit->length, &w->tokens);
    run_steps(w, unit->length,
              (ak_linear_state){.from = (const float *)unit->state_in,
                                .to = (float *)unit->state_out,
                                .from_pitch = in->strides[row_axis] / (int64_t)sizeof(float),
                                .to_pitch = out->strides[row_axis] / (int64_t)sizeof(float),
                                .transposed = w->dense_axis == 2,
                                .next = in->strides[1]});
    ak_linear_store_outputs(w->job, unit, 0, unit->length, &w->tokens);
}

/* Takes a unit through the chunk at `first`, or through what is left of one. */
static void run_in_scratch(worker *w, const ak_linear_unit *unit, int64_t first, float *state,
                           const ak_byte_range *ranges_end)
{
    const ak_linear_job *job = w->job;
    ak_linear_tokens *t = &w->tokens;
    const int64_t count = ak_min(AK_CHUNK, unit->length - first);
    t->decay_debt = state + t->key_dim * t->value_pitch;
    if (first == 0) {
        ak_linear_load_state(job, unit, state, t->value_pitch);
        memset(t->decay_debt, 0, (size_t)t->key_pitch * sizeof(float));
    }
    ak_linear_load_tokens(job, unit, first, count, t);
    if (count < LEAST_CHUNK || t->key_dim == 0 ||
        !job->kernels->linear->chunk(t, count, state, w->ranges, ranges_end))
        run_steps(w, count,
                  (ak_linear_state){state, state, t->value_pitch, t->value_pitch, false, 0});
    ak_linear_store_outputs(job, unit, first, count, t);
    if (first + count == unit->length)
        ak_linear_store_state(job, unit, state, t->value_pitch);
}

/* The units all have the same length. */
static void run_group(worker *w, const ak_linear_unit *units, int64_t count)
{
    const int64_t length = units[0].length;
    for (int64_t first = 0; first == 0 || first < length; first += AK_CHUNK)
        for (int64_t i = 0; i < count; i++) {
            const bool wraps = i + 1 == count;
            const ak_byte_range *ranges_end =
                ak_linear_list_ranges(w->job, &units[wraps ? 0 : i + 1],
                                      wraps ? ak_min(first + AK_CHUNK, length) : first, w->ranges);
            run_in_scratch(w, &units[i], first, w->states + i * w->state_floats, ranges_end);
        }
}

static int32_t dense_state_axis(const attnkit_tensor *in, const attnkit_tensor *out)
{
    for (int32_t axis = 3; axis >= 2 && ak_present(in) && ak_present(out); axis--)
        if (in->strides[axis] == sizeof(float) && out->strides[axis] == sizeof(float))
            return axis;
    return 0;
}

static void start_worker(worker *w, const ak_linear_job *job, int32_t slot)
{
    const attnkit_linear_attention_args *a = &job->args;
    ak_linear_tokens *t = &w->tokens;
    w->job = job;
    w->dense_axis = dense_state_axis(&a->state_in, &a->state_out);
    lay_out_scratch(w, job->scratch + slot * job->worker_bytes, job->key_dim, job->unit_columns,
                    job->queries);
    t->key_dim = job->key_dim;
    t->queries = job->queries;
    t->scale = a->has_scale || a->scale != 0 ? a->scale
                                             : (float)(1 / sqrt((double)ak_max(job->key_dim, 1)));
    t->is_delta = ak_present(&a->beta);
    t->gates_are_logs = ak_present(&a->log_decay);
    t->gate_per_head = job->gate_per_head;
    t->normalize = a->normalize_qk;
    for (int64_t i = 0; i < AK_CHUNK; i++)
        t->head_gates[i] = 1;
}

/* The tasks with a unit more come first. */
static int64_t first_unit(const ak_linear_job *job, int64_t task)
{
    return task * (job->units / job->tasks) + ak_min(task, job->units % job->tasks);
}

void ak_linear_run_task(void *opaque, int64_t task, int32_t slot)
{
    const ak_linear_job *job = opaque;
    worker w;
    start_worker(&w, job, slot);
    const int64_t largest_group =
        ak_clamp(GROUP_BYTES / (int64_t)sizeof(float) / w.state_floats, 1, GROUP_UNITS);
    ak_linear_unit group[GROUP_UNITS];
    int64_t count = 0;
    const int64_t end = first_unit(job, task + 1);
    for (int64_t index = first_unit(job, task); index < end; index++) {
        const ak_linear_unit unit = ak_linear_unit_at(job, index);
        if (runs_in_callers_state(&w, &unit)) {
            run_in_callers_state(&w, &unit);
            continue;
        }
        if (count == largest_group || (count > 0 && unit.length != group[0].length)) {
            run_group(&w, group, count);
            count = 0;
        }
        group[count++] = unit;
    }
    if (count > 0)
        run_group(&w, group, count);
}
