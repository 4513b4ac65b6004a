/* A checked GEMM call, with its axes in the form that the loops use. */
#ifndef AK_OPS_GEMM_PROBLEM_H
#define AK_OPS_GEMM_PROBLEM_H

#include "core/divide.h"
#include "core/gemm_kernels.h"
#include "core/tensor.h"

/* The axes of `out` before its last, in two runs. Along batch axes `b` changes. Along row axes it
 * does not, so all their rows share one pass over `b`. There is always a row axis. */
typedef struct {
    int32_t batch_rank, rank;
    int64_t shape[ATTNKIT_MAX_RANK - 1];
} ak_gemm_axes;

/* Where a tensor keeps the stride of its last axis, once its others follow ak_gemm_axes. */
enum { AK_GEMM_LAST = ATTNKIT_MAX_RANK - 1 };

/* After ak_gemm_arrange, only each tensor's data, dtype and strides have meaning. */
typedef struct {
    attnkit_tensor a, b, out, bias; /* bias is absent if it is not to be read */
    bool b_is_packed;               /* then b's last two strides hold only within a panel */
    float alpha, beta;
    ak_gemm_axes axes;
    int64_t batches, rows, columns, depth;
    int64_t b_k_stride;
    int32_t step_count;
    attnkit_epilogue_step steps[ATTNKIT_MAX_EPILOGUE_STEPS];
} ak_gemm_problem;

/* Copies the caller's arguments, and checks the forms of `a` and `out`. */
attnkit_status ak_gemm_read_args(attnkit_gemm_args *copy, const void *given);

/* Checks the rest, and fills in the tensors, with transposes applied, the factors and the steps. */
attnkit_status ak_gemm_check(ak_gemm_problem *p, const attnkit_gemm_args *args, attnkit_isa isa);

/* Fills in the axes and sizes of a checked problem whose `out` is not empty. */
void ak_gemm_arrange(ak_gemm_problem *p);

/* A float view of rank 2 or more. */
attnkit_status ak_gemm_check_matrix(const char *name, const attnkit_tensor *t);

/* Swaps the last two axes. */
void ak_gemm_transpose(attnkit_tensor *t);

static inline int64_t ak_gemm_padded_columns(const ak_gemm_kernels *kernels, int64_t columns)
{
    return ak_parts_of(columns, kernels->panel_width) * kernels->panel_width;
}

/* The kernels that multiply and pack a `b` of this many columns. Wide panels are a few percent
 * faster on packed weights, and as much slower otherwise, which weighs against their padding. */
static inline const ak_gemm_kernels *ak_gemm_kernels_for(const ak_gemm_kernels *kernels,
                                                         int64_t columns, bool is_packed)
{
    if (kernels->narrow && columns <= kernels->narrow->panel_width)
        return kernels->narrow;
    const int64_t padded = ak_gemm_padded_columns(kernels, columns);
    const int64_t most = is_packed ? padded + padded / 64 : padded - padded / 16;
    const ak_gemm_kernels *wide = kernels->wide;
    return wide && ak_gemm_padded_columns(wide, columns) <= most ? wide : kernels;
}

static inline bool ak_step_is_binary(int32_t op) { return op <= ATTNKIT_STEP_POW; }

/* The address of a tensor's part for one matrix of the batch. */
char *ak_gemm_matrix_at(const ak_gemm_axes *axes, const attnkit_tensor *t, int64_t batch);

/* The addresses of `count` rows from row `first` on, each at index `last` of the last axis. */
void ak_gemm_list_rows(char **rows, const ak_gemm_axes *axes, const attnkit_tensor *t,
                       int64_t batch, int64_t first, int64_t count, int64_t last);

#endif
