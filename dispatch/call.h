/* What a driver uses to run one call: kernels, scratch and a parallel-for.
 *
 * A public entry point passes its driver to ak_call_run. The driver validates, reserves scratch,
 * and then runs phases of independent tasks. Nothing may fail after the first phase starts. */
#ifndef AK_DISPATCH_CALL_H
#define AK_DISPATCH_CALL_H

#include "core/descriptor.h"
#include "dispatch/context.h"
#include "dispatch/float_mode.h"

typedef struct {
    attnkit_context *context;
    const ak_kernels *kernels;
    ak_executor executor;
    ak_float_mode callers_mode;
} ak_call;

typedef attnkit_status (*ak_driver_fn)(const ak_call *call, const void *args);

/* Runs `driver` with the context held and in the kernels' floating-point mode. */
attnkit_status ak_call_run(attnkit_context *context, ak_driver_fn driver, const void *args);

/* For workspace queries: a call that can plan but neither reserve scratch nor run tasks. */
attnkit_status ak_call_describe(const attnkit_context *context, ak_call *call);

/* Reserves the call's scratch, once: `bytes` > 0 on a cache line boundary, with any contents.
 * A query reports ak_workspace_size of the same count. */
static inline attnkit_status ak_call_scratch(const ak_call *call, int64_t bytes, char **scratch)
{
    return ak_context_scratch(call->context, bytes, scratch);
}

/* How many workers `work` repays, from 1 to executor.threads. Work counts f32 multiply-adds, and
 * AK_WORK_PER_BYTE for each byte that streams through the core. */
enum { AK_WORK_PER_BYTE = 1 };
int32_t ak_workers_for(const ak_call *call, int64_t work);

/* Calls run(job, task, worker) for each task in [0, task_count), in the kernels' floating-point
 * mode, and waits for them. Tasks are handed out in order as workers come free, so put long ones
 * first. `workers` comes from ak_workers_for: with 1, all runs on this thread as worker 0.
 * Otherwise `worker` may be anything below executor.threads, since a host chooses it. */
void ak_parallel_for(const ak_call *call, int32_t workers, attnkit_task_fn run, void *job,
                     int64_t task_count);

#endif
