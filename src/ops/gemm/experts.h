/* A GEMM with b_index: a mixture of experts. */
#ifndef AK_OPS_GEMM_EXPERTS_H
#define AK_OPS_GEMM_EXPERTS_H

#include "dispatch/call.h"
#include "ops/gemm/problem.h"

/* Whether the entries of a b_index, with these axes, lie one after the other. */
static inline bool ak_gemm_index_is_dense(const attnkit_tensor *index, int32_t rank,
                                          const int64_t *shape)
{
    int64_t stride = ak_element_bytes(index->dtype);
    for (int32_t axis = rank - 1; axis >= 0; stride *= shape[axis--])
        if (shape[axis] > 1 && index->strides[axis] != stride)
            return false;
    return true;
}

/* b is a stack of matrices, and b_index has an entry for each row of `product`. Sets p->experts. */
attnkit_status ak_gemm_check_index_form(ak_gemm_problem *p, const attnkit_tensor *product);

/* Each entry of a b_index of checked memory names an expert, or is -1. */
attnkit_status ak_gemm_check_index_values(const ak_gemm_problem *p);

/* The scratch, beside the workers' own, for up to `rows` rows of up to `depth` values. */
int64_t ak_gemm_expert_bytes(int64_t rows, int64_t depth);

/* Reserves scratch for an arranged problem, and runs it. */
attnkit_status ak_gemm_run_experts(const ak_call *call, const ak_gemm_problem *p);

#endif
