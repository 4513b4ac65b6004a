/* The entry points of linear attention, and how a call is cut into tasks. */
#include "core/divide.h"
#include "core/error.h"
#include "core/layout_kernels.h"
#include "core/linear_kernels.h"
#include "dispatch/call.h"
#include "dispatch/isa.h"
#include "ops/linear/job.h"

#define MIN_UNIT_COLUMNS INT64_C(32) /* each part of a head repeats the work on its keys */
#define TASK_UNITS INT64_C(4)        /* enough neighbouring heads to share pages */
#define HEAD_SETUP_WORK INT64_C(8000)

/* A state that another core takes has to move between caches, so a thread needs this many times
 * the usual work to repay itself. */
#define SHARING_COST INT64_C(9)

/* More saved states than this leave L2 anyway. A model's other layers then push them out of L3
 * before the next call, so there is no reason to wait for AK_STREAM_BYTES. */
#define STREAMED_SAVE_BYTES (INT64_C(2) << 20)

/* Sets job->worker_bytes for this many queries on each state, and returns the bytes for all. */
static int64_t size_scratch(const ak_call *call, ak_linear_job *job, int64_t queries)
{
    job->worker_bytes =
        ak_linear_worker_bytes(job->key_dim, ak_min(job->value_dim, AK_MAX_TASK_COLUMNS), queries);
    return ak_max(ak_size_mul(job->worker_bytes, call->executor.threads),
                  ak_sequence_scratch_bytes(&job->sequences));
}

static const ak_kernels *choose_kernels(const ak_kernels *own, const ak_linear_job *job,
                                        bool in_steps)
{
    const ak_linear_kernels *linear = own->linear;
    const attnkit_isa faster = linear->faster_isa
                                   ? linear->faster_isa(job->key_dim, job->value_dim, in_steps)
                                   : ATTNKIT_ISA_DEFAULT;
    return faster ? ak_kernels_for(faster) : own;
}

static int64_t longest_sequence(const ak_sequences *sequences)
{
    if (!ak_present(sequences->starts))
        return sequences->tokens;
    int64_t longest = 0;
    for (int64_t n = 0; n < sequences->count; n++)
        longest = ak_max(longest, ak_linear_sequence_at(sequences, n).length);
    return longest;
}

static int64_t longest_leg(const ak_sequences *sequences)
{
    int64_t longest = 0;
    for (int64_t n = 0; n < sequences->count; n++) {
        const ak_linear_sequence sequence = ak_linear_sequence_at(sequences, n);
        for (ak_linear_leg leg = ak_before_first_leg(&sequence); leg.end < sequence.length;) {
            leg = ak_leg_after(sequences, &sequence, leg);
            longest = ak_max(longest, leg.end - leg.first);
        }
    }
    return longest;
}

/* Into how many ranges of columns to cut each head, so that `heads` of them fill the workers. */
static int64_t parts_per_head(int64_t heads, int64_t workers, int64_t value_dim)
{
    const int64_t fewest = ak_ceil_div(value_dim, AK_MAX_TASK_COLUMNS);
    int64_t best = fewest;
    double best_time = 0;
    for (int64_t parts = fewest; parts <= ak_min(value_dim / MIN_UNIT_COLUMNS, fewest * workers);
         parts++) {
        const int64_t rounds = ak_parts_of(ak_min(heads, INT32_MAX) * parts, workers);
        const int64_t repeated_work = MIN_UNIT_COLUMNS / 2;
        const double time =
            (double)rounds * (double)(ak_parts_of(value_dim, parts) + repeated_work);
        if (parts == fewest || time < best_time) {
            best = parts;
            best_time = time;
        }
    }
    return best;
}

static int32_t count_workers(const ak_call *call, const ak_linear_job *job)
{
    const ak_sequences *sequences = &job->sequences;
    const int64_t tokens = sequences->batch * sequences->tokens;
    const int64_t states = sequences->count + sequences->saved;
    /* For each state element: multiply-adds per token, and its bytes per sequence and save. */
    const int64_t element_work =
        ak_size_add(ak_size_mul(tokens, job->queries + 1 + ak_present(&job->args.beta)),
                    states * (int64_t)sizeof(float) * AK_WORK_PER_BYTE);
    const int64_t work =
        ak_size_mul(element_work, job->heads * (job->key_dim + 8) * (job->value_dim + 8));
    const int64_t setup =
        ak_size_mul(ak_max(sequences->count, sequences->saved) * job->heads, HEAD_SETUP_WORK);
    return ak_workers_for(call, ak_size_add(work, setup) / SHARING_COST);
}

static void plan_tasks(ak_linear_job *job, int32_t workers, int64_t longest)
{
    const ak_sequences *sequences = &job->sequences;
    if (workers == 1 && job->value_dim <= AK_MAX_TASK_COLUMNS) {
        job->unit_columns = job->value_dim;
        job->parts = job->tasks = 1;
        job->units = sequences->count * job->heads;
        return;
    }

    /* Short sequences beside a long one count only for their share of its length. */
    const int64_t tokens = sequences->batch * sequences->tokens;
    const int64_t busy_heads =
        job->heads * (longest ? ak_quotient(tokens, longest) : sequences->count);
    const int64_t parts = parts_per_head(busy_heads, workers, job->value_dim);
    job->unit_columns = ak_min(ak_round_up(ak_parts_of(job->value_dim, parts), 16), job->value_dim);
    job->parts = ak_parts_of(job->value_dim, job->unit_columns);
    job->units = sequences->count * job->heads * job->parts;

    /* Several tasks for each worker, so that a slow core does not hold up the rest. */
    const int64_t busy_units = busy_heads * job->parts;
    const int64_t busy_tasks =
        workers * ak_clamp(ak_quotient(busy_units, workers * TASK_UNITS), 2, 8);
    job->tasks =
        workers == 1 ? 1 : ak_min(busy_tasks * ak_parts_of(job->units, busy_units), job->units);
}

static bool should_stream(const ak_linear_job *job)
{
    const int64_t state_bytes = job->heads * job->key_dim * job->value_dim * (int64_t)sizeof(float);
    return ak_size_mul(job->sequences.saved, state_bytes) >= STREAMED_SAVE_BYTES &&
           job->short_kernels->layout->stream;
}

static attnkit_status run_linear_attention(const ak_call *call, const void *args)
{
    ak_linear_job job;
    AK_TRY(ak_linear_check_shapes(&job, args));
    AK_TRY(ak_linear_check_memory(&job));
    job.short_kernels = choose_kernels(call->kernels, &job, true);
    job.long_kernels = choose_kernels(call->kernels, &job, false);
    AK_TRY(ak_call_scratch(call, size_scratch(call, &job, job.queries), &job.scratch));
    AK_TRY(ak_check_sequence_indices(&job.sequences, job.scratch));
    const int64_t longest = longest_sequence(&job.sequences);
    const bool writes = ak_sequences_write_anything(&job.sequences, &job.args.out);
    const int64_t run = writes && job.sequences.saved ? longest_leg(&job.sequences) : longest;
    ak_note_kernel(ak_linear_kernels_for(&job, run)->names.linear);
    if (!writes)
        return ATTNKIT_OK;
    const int32_t workers = count_workers(call, &job);
    plan_tasks(&job, workers, longest);
    job.streams = should_stream(&job);
    ak_parallel_for(call, workers, ak_linear_run_task, &job, job.tasks);
    return ATTNKIT_OK;
}

attnkit_status attnkit_linear_attention(attnkit_context *context,
                                        const attnkit_linear_attention_args *args)
{
    return ak_call_run(context, run_linear_attention, args);
}

attnkit_status attnkit_linear_attention_supported(const attnkit_context *context,
                                                  const attnkit_linear_attention_args *args)
{
    ak_call call;
    ak_linear_job job;
    size_t size;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_linear_check_shapes(&job, args));
    return ak_workspace_size(size_scratch(&call, &job, job.queries), &size);
}

attnkit_status attnkit_linear_attention_workspace_size(const attnkit_context *context,
                                                       const attnkit_linear_attention_args *args,
                                                       size_t *size)
{
    ak_call call;
    ak_linear_job job;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_linear_check_shapes(&job, args));
    /* A smaller call may have all its query heads read one state. */
    return ak_workspace_size(size_scratch(&call, &job, ak_max(job.args.q.shape[1], 1)), size);
}
