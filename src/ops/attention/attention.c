/* The entry points of softmax attention, and what one task does. */
#include <stdatomic.h>

#include "core/error.h"
#include "ops/attention/tile.h"

/* For the partial results of split sequences. One that does not fit just runs unsplit. */
enum { PARTIALS_BYTES_PER_THREAD = 1 << 20 };

typedef struct {
    ak_wave wave;
    ak_worker_layout layout;
    char *workers;
} job;

static const ak_sequence_plan *plan_of_task(const ak_wave *wave, int64_t task)
{
    int64_t low = 0;
    for (int64_t high = wave->plan_count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        *(wave->plans[middle].first_task <= task ? &low : &high) = middle;
    }
    return &wave->plans[low];
}

static void run_chunk(const ak_tile *tile, int64_t chunk, float *state, bool more_follow)
{
    const ak_range keys = ak_chunk_keys(tile->plan, chunk);
    ak_tile_use_state(tile, state);
    ak_tile_reset(tile, chunk == 0);
    ak_tile_attend(tile, keys, more_follow ? tile->plan->sequence.keys.end : keys.end);
}

static void run_all_chunks(const ak_tile *tile)
{
    run_chunk(tile, 0, tile->state, true);
    for (int64_t chunk = 1; chunk < tile->plan->chunks; chunk++) {
        run_chunk(tile, chunk, tile->chunk_state, true);
        ak_tile_use_state(tile, tile->state);
        ak_tile_merge(tile, tile->chunk_state);
    }
    ak_tile_store(tile);
}

/* Whichever task finishes a group's last chunk merges them all, in the order of run_all_chunks. */
static void run_split_chunk(const ak_tile *tile, int64_t chunk)
{
    const ak_sequence_plan *plan = tile->plan;
    char *partials = plan->partials + tile->group * ak_group_partials_bytes(plan);
    char *states = partials + AK_CACHE_LINE;
    run_chunk(tile, chunk, (float *)(states + chunk * plan->state_bytes), false);
    if (atomic_fetch_add((atomic_int *)partials, 1) + 1 < plan->chunks)
        return;
    ak_tile_use_state(tile, (float *)states);
    for (int64_t other = 1; other < plan->chunks; other++)
        ak_tile_merge(tile, (float *)(states + other * plan->state_bytes));
    ak_tile_store(tile);
}

static void run_task(void *opaque, int64_t task, int32_t worker)
{
    const job *j = opaque;
    const ak_sequence_plan *plan = plan_of_task(&j->wave, task);
    const int64_t part = (task - plan->first_task) % plan->tasks_per_group;
    const int64_t group = (task - plan->first_task) / plan->tasks_per_group * plan->groups_per_task;
    const int64_t end_group = ak_min(group + plan->groups_per_task, j->wave.problem->groups);
    /* Later rows see more keys under a causal mask, so their tiles go first. */
    const int64_t first =
        plan->partials ? 0 : (plan->tasks_per_group - 1 - part) * plan->panels_per_tile;
    const ak_range panels = {first, ak_min(first + plan->panels_per_tile, plan->panels)};

    ak_tile tile = {.problem = j->wave.problem, .kernels = j->wave.kernels, .plan = plan};
    for (tile.group = group; tile.group < end_group; tile.group++) {
        tile.next_group_follows = tile.group + 1 < end_group;
        ak_tile_open(&tile, &j->layout, j->workers + worker * j->layout.end, panels);
        if (plan->partials)
            run_split_chunk(&tile, part);
        else
            run_all_chunks(&tile);
    }
}

/* The call's scratch is the wave's plans, then the partial results, then each worker's own. */
static int64_t plans_bytes(const ak_attention_problem *problem)
{
    const int64_t count = ak_min(problem->sequences, AK_WAVE_SEQUENCES);
    return ak_round_up(count * (int64_t)sizeof(ak_sequence_plan), AK_CACHE_LINE);
}

static int64_t partials_bytes(const ak_call *call)
{
    const int64_t threads = call->executor.threads;
    return threads > 1 ? threads * PARTIALS_BYTES_PER_THREAD : 0;
}

static int64_t scratch_bytes(const ak_call *call, const ak_attention_problem *problem,
                             const ak_worker_layout *layout)
{
    return plans_bytes(problem) + partials_bytes(call) + call->executor.threads * layout->end;
}

static attnkit_status drive(const ak_call *call, const void *args)
{
    ak_attention_problem problem;
    AK_TRY(ak_attention_check_shapes(args, &problem));
    AK_TRY(ak_attention_check_values(&problem));
    if (ak_attention_writes_nothing(&problem.args))
        return ATTNKIT_OK;

    const ak_worker_layout layout = ak_layout_worker(&problem, call->kernels);
    char *scratch;
    AK_TRY(ak_call_scratch(call, scratch_bytes(call, &problem, &layout), &scratch));
    job j = {.wave = {.problem = &problem,
                      .kernels = call->kernels,
                      .plans = (ak_sequence_plan *)scratch,
                      .max_tile_rows = layout.max_tile_rows,
                      .partials = scratch + plans_bytes(&problem),
                      .partials_bytes = partials_bytes(call)},
             .layout = layout,
             .workers = scratch + plans_bytes(&problem) + partials_bytes(call)};
    for (int64_t next = 0; next < problem.sequences;) {
        next = ak_plan_wave(call, &j.wave, next);
        ak_parallel_for(call, j.wave.workers, run_task, &j, j.wave.task_count);
    }
    return ATTNKIT_OK;
}

attnkit_status attnkit_attention(attnkit_context *context, const attnkit_attention_args *args)
{
    return ak_call_run(context, drive, args);
}

attnkit_status attnkit_attention_workspace_size(const attnkit_context *context,
                                                const attnkit_attention_args *args, size_t *size)
{
    ak_call call;
    ak_attention_problem problem;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_attention_check_shapes(args, &problem));
    const ak_worker_layout layout = ak_layout_worker(&problem, call.kernels);
    return ak_workspace_size(scratch_bytes(&call, &problem, &layout), size);
}
