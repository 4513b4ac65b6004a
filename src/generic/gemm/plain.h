/* Plain views of `b`, value by value, for the packers that are not worth vector code. */
#ifndef AK_GENERIC_GEMM_PLAIN_H
#define AK_GENERIC_GEMM_PLAIN_H

#include "core/dtype.h"
#include "core/gemm_kernels.h"

AK_INLINE ak_gemm_source plain_view(const ak_gemm_source *packed, int64_t k_stride,
                                    int64_t n_stride)
{
    ak_gemm_source view = *packed;
    view.is_packed = false;
    view.k_stride = k_stride;
    view.n_stride = n_stride;
    return view;
}

/* `k` counts elements. */
AK_INLINE char *element_at(const ak_gemm_source *b, int64_t k, int64_t column)
{
    return b->data + k * b->k_stride + column * b->n_stride;
}

static inline void copy_floats(const ak_gemm_source *to, const ak_gemm_source *from)
{
    for (int64_t j = 0; j < from->width; j++)
        for (int64_t k = 0; k < from->depth; k++)
            ak_store_float(to->dtype, element_at(to, k, j),
                           ak_load_float(from->dtype, element_at(from, k, j)));
}

#endif
