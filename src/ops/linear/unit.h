/* A unit of linear attention: a range of columns of one head of one sequence. */
#ifndef AK_OPS_LINEAR_UNIT_H
#define AK_OPS_LINEAR_UNIT_H

#include "core/linear_kernels.h"
#include "ops/linear/job.h"

#define AK_MAX_LINEAR_BAND INT64_C(8) /* units that advance together */

typedef struct {
    const ak_kernels *kernels;
    int64_t length, columns;
    /* Its first element in each view that is present. */
    char *q, *k, *v, *out, *gates, *beta, *state_in, *state_out;
    const attnkit_tensor *source; /* the view that state_in lies in */
} ak_linear_unit;

/* Under save_slots, its state_out is in slot 0, and only its legs may run. */
ak_linear_unit ak_linear_unit_at(const ak_linear_job *job, int64_t index);

ak_linear_unit ak_linear_unit_on_leg(const ak_linear_job *job, const ak_linear_unit *whole,
                                     const ak_linear_leg *leg);

/* Bytes of q or out from one query of a state to the next. */
static inline int64_t ak_linear_query_stride(const ak_linear_job *job, const attnkit_tensor *t)
{
    return t->strides[1] * (job->args.head_mapping == ATTNKIT_HEADS_TILED ? job->heads : 1);
}

#endif
