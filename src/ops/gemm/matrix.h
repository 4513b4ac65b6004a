/* What multiplying and packing both ask of a matrix: its form, its parts and its kernel. */
#ifndef AK_OPS_GEMM_MATRIX_H
#define AK_OPS_GEMM_MATRIX_H

#include "core/gemm_kernels.h"
#include "core/kernels.h"
#include "core/tensor.h"

/* A view of rank 2 or more, with a dtype in the set `dtypes`. */
attnkit_status ak_gemm_check_matrix(const char *name, const attnkit_tensor *t, uint32_t dtypes);

/* The same for `b`, whose blocks, if it has any, must run along K. */
attnkit_status ak_gemm_check_b(const attnkit_tensor *b, bool transposed);

/* The first matrix of `b`. */
static inline ak_gemm_source ak_gemm_source_of(const attnkit_tensor *b, bool transposed)
{
    const int32_t k_axis = b->rank - (transposed ? 1 : 2);
    const int32_t n_axis = b->rank - (transposed ? 2 : 1);
    return (ak_gemm_source){.data = b->data,
                            .dtype = b->dtype,
                            .depth = b->shape[k_axis],
                            .width = b->shape[n_axis],
                            .k_stride = b->strides[k_axis],
                            .n_stride = b->strides[n_axis]};
}

/* The first ranked kernel that runs here, stays within `precision` and suits the product. */
const ak_gemm_kernel *ak_gemm_choose(const ak_kernels *kernels, ak_precision precision,
                                     const ak_gemm_source *b, int64_t rows);

#endif
