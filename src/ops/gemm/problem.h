/* A checked GEMM call, with its axes in the form that the loops use. */
#ifndef AK_OPS_GEMM_PROBLEM_H
#define AK_OPS_GEMM_PROBLEM_H

#include "core/divide.h"
#include "core/gemm_kernels.h"
#include "core/kernels.h"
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
    attnkit_tensor b_index;         /* with it, every axis is a row axis */
    int64_t experts, expert_stride; /* of `b`, with b_index */
    bool transpose_a, transpose_b;
    ak_precision precision;
    const attnkit_packed_weights *packed; /* or null */
    const ak_gemm_kernel *kernel;         /* the one that packed `b`, or null */
    float alpha, beta;
    ak_gemm_axes axes;
    int64_t batches, rows;
    ak_gemm_source matrix; /* the first of `b`. Its depth is 0 if there is no product to add. */
    int32_t step_count;
    attnkit_epilogue_step steps[ATTNKIT_MAX_EPILOGUE_STEPS];
} ak_gemm_problem;

/* Points *args at `copy` if the caller's struct is another version's. Checks the form of `a`. */
attnkit_status ak_gemm_read_args(const attnkit_gemm_args **args, attnkit_gemm_args *copy);

/* Checks and fills in a, b and their options, and gives the form of their product. */
attnkit_status ak_gemm_check_factors(ak_gemm_problem *p, const attnkit_gemm_args *args,
                                     const ak_kernels *kernels, attnkit_tensor *product);

/* Makes every check that needs neither data nor strides, and fills in the tensors and options. */
attnkit_status ak_gemm_check_forms(ak_gemm_problem *p, const attnkit_gemm_args *args,
                                   const ak_kernels *kernels);

/* Makes the other checks. */
attnkit_status ak_gemm_check_memory(ak_gemm_problem *p);

/* Fills in the axes and sizes of a checked problem whose `out` is not empty. */
void ak_gemm_arrange(ak_gemm_problem *p);

/* The offset of a tensor's part for one matrix of the batch. */
int64_t ak_gemm_matrix_offset(const ak_gemm_axes *axes, const attnkit_tensor *t, int64_t batch);

/* The addresses of `count` rows from row `first` on, each at index `last` of the last axis. */
void ak_gemm_list_rows(char **rows, const ak_gemm_axes *axes, const attnkit_tensor *t,
                       int64_t batch, int64_t first, int64_t count, int64_t last);

/* A row of a call with b_index. */
typedef struct {
    uint32_t key; /* its expert, plus 1 */
    uint32_t row; /* from the first of those that are sorted together */
} ak_gemm_pick;

/* As ak_gemm_list_rows, for the rows first + picks[i].row. */
void ak_gemm_list_picks(char **rows, const ak_gemm_axes *axes, const attnkit_tensor *t,
                        const ak_gemm_pick *picks, int64_t first, int64_t count, int64_t last);

#endif
