/* One call of linear attention: check.c fills it in, attention.c plans it and task.c runs it. */
#ifndef AK_OPS_LINEAR_JOB_H
#define AK_OPS_LINEAR_JOB_H

#include "attnkit/linear_attention.h"
#include "core/kernels.h"
#include "ops/linear/sequences.h"

/* The most columns of a state that a task takes, which bounds the scratch. */
#define AK_MAX_TASK_COLUMNS INT64_C(512)

/* The most tokens of a short sequence. More repay a copy of the state. */
#define AK_MOST_STEPS INT64_C(6)

typedef struct {
    attnkit_linear_attention_args args;
    ak_sequences sequences;
    const attnkit_tensor *gates; /* decay or log_decay; may be absent */
    bool gate_per_head;          /* or none at all; known once the memory is checked */
    int64_t heads, key_dim, value_dim;
    int64_t queries; /* query heads for each state */

    /* A unit is a range of columns of one head of one sequence; a task is a run of units. */
    const ak_kernels *short_kernels, *long_kernels; /* by a sequence's or leg's own length */
    int64_t unit_columns, parts, units, tasks;
    bool streams; /* steps write saved states past the caches */
    char *scratch;
    int64_t worker_bytes;
} ak_linear_job;

static inline const ak_kernels *ak_linear_kernels_for(const ak_linear_job *job, int64_t length)
{
    return length <= AK_MOST_STEPS ? job->short_kernels : job->long_kernels;
}

/* Reads `args` into `job`, with all the checks that need no data. */
attnkit_status ak_linear_check_shapes(ak_linear_job *job,
                                      const attnkit_linear_attention_args *args);

/* Checks the memory of the views, but not the values of the indices. */
attnkit_status ak_linear_check_memory(ak_linear_job *job);

/* Scratch for one worker. It never shrinks as a size grows. */
int64_t ak_linear_worker_bytes(int64_t key_dim, int64_t columns, int64_t queries);

/* An attnkit_task_fn. */
void ak_linear_run_task(void *opaque, int64_t task, int32_t slot);

#endif
