/* The entry points of softmax attention. */
#include "core/error.h"
#include "ops/attention/schedule.h"
#include "ops/attention/task.h"

/* For the partial results of split sequences. One that does not fit runs in rounds or unsplit. */
enum { PARTIALS_BYTES_PER_THREAD = 1 << 20 };
/* A sequence whose panels do not fit has each group scan the mask for itself. */
enum { MAX_SHARED_TRIMS = 1024 };

/* Where each part of the call's scratch starts, in bytes. The lot's plans come first. */
typedef struct {
    int64_t trims, partials, workers, end;
} call_layout;

static call_layout layout_call(const ak_call *call, const ak_attention_problem *problem,
                               const ak_worker_layout *worker)
{
    const int64_t threads = call->executor.threads;
    const int64_t plans = ak_min(problem->sequences, AK_LOT_SEQUENCES);
    const int64_t trims =
        ak_min(ak_size_mul(plans * problem->heads, problem->args.q.shape[2]), MAX_SHARED_TRIMS);
    call_layout at;
    at.trims = ak_round_up(plans * (int64_t)sizeof(ak_sequence_plan), AK_CACHE_LINE);
    at.partials = at.trims + ak_round_up(trims * (int64_t)sizeof(ak_shared_trim), AK_CACHE_LINE);
    at.workers = at.partials + (threads > 1 ? threads * PARTIALS_BYTES_PER_THREAD : 0);
    at.end = at.workers + threads * worker->end;
    return at;
}

static void run_lot(const ak_call *call, ak_attention_job *j)
{
    for (ak_lot *lot = &j->lot;; ak_schedule_next_round(lot)) {
        ak_parallel_for(call, lot->workers, ak_attention_task, j, lot->task_count[AK_ATTEND]);
        if (lot->task_count[AK_MERGE] > 0)
            ak_parallel_for(call, lot->workers, ak_attention_merge_task, j,
                            lot->task_count[AK_MERGE]);
        if (!lot->has_more_rounds)
            return;
    }
}

static attnkit_status drive(const ak_call *call, const void *args)
{
    ak_attention_problem problem;
    AK_TRY(ak_attention_check_shapes(args, &problem));
    AK_TRY(ak_attention_check_options(&problem));
    AK_TRY(ak_attention_check_values(&problem));
    if (ak_attention_writes_nothing(&problem.args)) {
        ak_note_kernel(call->kernels->names.attention);
        return ATTNKIT_OK;
    }

    const ak_worker_layout layout = ak_layout_worker(&problem, call->kernels);
    const call_layout at = layout_call(call, &problem, &layout);
    char *scratch;
    AK_TRY(ak_call_scratch(call, at.end, &scratch));
    ak_attention_job j = {
        .lot = {.problem = &problem,
                .kernels = call->kernels,
                .plans = (ak_sequence_plan *)scratch,
                .large_work =
                    (double)(call->executor.large_work_per_lane * call->kernels->attention->lanes),
                .least_shared_work = call->executor.min_work_per_thread,
                .most_rows = layout.most_rows,
                .partials = scratch + at.partials,
                .partials_bytes = at.workers - at.partials,
                .trims = (ak_shared_trim *)(scratch + at.trims),
                .trim_count = (at.partials - at.trims) / (int64_t)sizeof(ak_shared_trim)},
        .layout = layout,
        .workers = scratch + at.workers};
    for (int64_t next = 0; next < problem.sequences;) {
        next = ak_plan_lot(call, &j.lot, next);
        run_lot(call, &j);
    }
    ak_note_kernel(j.lot.main_kernel);
    return ATTNKIT_OK;
}

attnkit_status attnkit_attention(attnkit_context *context, const attnkit_attention_args *args)
{
    return ak_call_run(context, drive, args);
}

attnkit_status attnkit_attention_supported(const attnkit_context *context,
                                           const attnkit_attention_args *args)
{
    ak_call call;
    ak_attention_problem problem;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_attention_check_shapes(args, &problem));
    return ak_attention_check_options(&problem);
}

attnkit_status attnkit_attention_workspace_size(const attnkit_context *context,
                                                const attnkit_attention_args *args, size_t *size)
{
    ak_call call;
    ak_attention_problem problem;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_attention_check_shapes(args, &problem));
    const ak_worker_layout layout = ak_layout_worker(&problem, call.kernels);
    return ak_workspace_size(layout_call(&call, &problem, &layout).end, size);
}
