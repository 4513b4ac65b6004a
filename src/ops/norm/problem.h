/* A call of either norm, in one form. */
#ifndef AK_OPS_NORM_PROBLEM_H
#define AK_OPS_NORM_PROBLEM_H

#include "attnkit/norm.h"
#include "core/base.h"

typedef struct {
    attnkit_layer_norm_args args; /* with `eps` filled in; rms_norm has no bias */
    bool subtracts_mean;
} ak_norm_problem;

/* Each reads its operator's arguments, and makes the checks that need no memory. */
attnkit_status ak_read_rms_norm(ak_norm_problem *problem, const void *given);
attnkit_status ak_read_layer_norm(ak_norm_problem *problem, const void *given);

attnkit_status ak_norm_check_memory(ak_norm_problem *problem);

#endif
