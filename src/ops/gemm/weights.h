/* Packed weights: a header, then each matrix as its kernel lays it out. */
#ifndef AK_OPS_GEMM_WEIGHTS_H
#define AK_OPS_GEMM_WEIGHTS_H

#include "ops/gemm/matrix.h"

#define AK_WEIGHTS_MAGIC UINT64_C(0x7468676965776B61)

struct attnkit_packed_weights {
    uint64_t magic;
    int64_t bytes; /* of the header and the matrices */
    int32_t isa;
    int32_t rank; /* of the kernel that packed them, in that ISA's list */
    ak_precision precision;
    bool was_transposed;
    /* The shape and dtype as they were given. The data and the batch's strides lead to each packed
     * matrix, and the stride along N is its column_bytes. */
    attnkit_tensor b;
};

enum { AK_WEIGHTS_HEADER_BYTES = 3 * AK_CACHE_LINE };
_Static_assert(sizeof(attnkit_packed_weights) <= AK_WEIGHTS_HEADER_BYTES,
               "the header outgrew its room");

/* Checks that these are packed weights, and that this CPU setting runs their kernel. */
attnkit_status ak_open_weights(const attnkit_packed_weights *packed, const ak_kernels *kernels,
                               const ak_gemm_kernel **kernel);

/* Sets one axis, since clearing the others would be a good part of a small call. */
static inline void ak_view_bytes(attnkit_tensor *view, const void *data, int64_t bytes)
{
    view->data = (void *)data;
    view->dtype = ATTNKIT_BOOL;
    view->rank = 1;
    view->shape[0] = bytes;
    view->strides[0] = 1;
}

#endif
