/* The tensor view that every operator takes, and helpers that make and reshape views.
 *
 * No helper touches the data. One that is given bad arguments returns a view of rank
 * ATTNKIT_INVALID_RANK, which every other helper passes on and every operator refuses. */
#ifndef ATTNKIT_TENSOR_H
#define ATTNKIT_TENSOR_H

#include <stdbool.h>
#include <stdint.h>

#include "attnkit/status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ATTNKIT_MAX_RANK 6
#define ATTNKIT_INVALID_RANK (-1)
#define ATTNKIT_QUANT_BLOCK 32 /* values in a q8_0 or q4_0 block */

typedef enum attnkit_dtype {
    ATTNKIT_NONE = 0, /* the tensor is absent */
    ATTNKIT_F32 = 1,
    ATTNKIT_F16 = 2,
    ATTNKIT_BF16 = 3,
    ATTNKIT_BOOL = 4, /* one byte; any value but 0 is true */
    ATTNKIT_I32 = 5,
    ATTNKIT_I64 = 6,
    ATTNKIT_Q8_0 = 7, /* ggml's block of 34 bytes: f16 d, then 32 int8 x; a value is d * x */
    ATTNKIT_Q4_0 = 8, /* ggml's block of 18 bytes: f16 d, then 32 nibbles n; d * (n - 8) */
    /* ggml's formats for weights, which cannot be a cache. */
    ATTNKIT_Q5_0 = 9,  /* 32 values in 22 bytes */
    ATTNKIT_Q4_K = 10, /* 256 values in 144 bytes */
    ATTNKIT_Q5_K = 11, /* 256 values in 176 bytes */
    ATTNKIT_Q6_K = 12, /* 256 values in 210 bytes */
} attnkit_dtype;

/* A strided view of the caller's memory, last axis innermost. A zeroed view is absent.
 *
 * `data` and the strides are multiples of the element size (of 2 for quantised dtypes). Strides
 * may be negative, and an input's may be zero. A quantised last axis counts values, and its
 * stride is the bytes from one block to the next. An empty view may have null data. */
typedef struct attnkit_tensor {
    union {
        void *data;            /* element [0, ..., 0]; written only if the view is an output */
        uint64_t data_storage; /* unused: gives 32-bit hosts the same layout */
    };
    int32_t dtype; /* an attnkit_dtype */
    int32_t rank;
    int64_t shape[ATTNKIT_MAX_RANK];
    int64_t strides[ATTNKIT_MAX_RANK]; /* in bytes */
} attnkit_tensor;

/* A view with `rank` sizes and byte strides. Null `strides` means contiguous. */
ATTNKIT_API attnkit_tensor attnkit_tensor_view(const void *data, attnkit_dtype dtype, int32_t rank,
                                               const int64_t *shape, const int64_t *strides);

/* Contiguous views. */
ATTNKIT_API attnkit_tensor attnkit_tensor_1d(const void *data, attnkit_dtype dtype, int64_t n0);
ATTNKIT_API attnkit_tensor attnkit_tensor_2d(const void *data, attnkit_dtype dtype, int64_t n0,
                                             int64_t n1);
ATTNKIT_API attnkit_tensor attnkit_tensor_3d(const void *data, attnkit_dtype dtype, int64_t n0,
                                             int64_t n1, int64_t n2);
ATTNKIT_API attnkit_tensor attnkit_tensor_4d(const void *data, attnkit_dtype dtype, int64_t n0,
                                             int64_t n1, int64_t n2, int64_t n3);
ATTNKIT_API attnkit_tensor attnkit_tensor_5d(const void *data, attnkit_dtype dtype, int64_t n0,
                                             int64_t n1, int64_t n2, int64_t n3, int64_t n4);

/* Swaps two axes: axes 1 and 2 turn token-major [B,L,H,D] into the [B,H,L,D] that operators
 * take. The last axis of a quantised view cannot move. */
ATTNKIT_API attnkit_tensor attnkit_tensor_transpose(attnkit_tensor view, int32_t axis_a,
                                                    int32_t axis_b);

/* Axis i of the result is axis order[i] of `view`. `order` has view.rank entries. */
ATTNKIT_API attnkit_tensor attnkit_tensor_permute(attnkit_tensor view, const int32_t *order);

/* Keeps indices start <= i < stop of one axis. A quantised last axis is cut between blocks. */
ATTNKIT_API attnkit_tensor attnkit_tensor_slice(attnkit_tensor view, int32_t axis, int64_t start,
                                                int64_t stop);

/* Keeps one index of an axis and drops the axis, as a layer is picked from a model's cache. The
 * last axis of a quantised view cannot be dropped. */
ATTNKIT_API attnkit_tensor attnkit_tensor_select(attnkit_tensor view, int32_t axis, int64_t index);

/* Splits one axis of size n into [outer, n / outer], as a width splits into heads. With `outer` 1,
 * it adds an axis, such as a batch. */
ATTNKIT_API attnkit_tensor attnkit_tensor_split_axis(attnkit_tensor view, int32_t axis,
                                                     int64_t outer);

/* Whether the address and the strides are aligned as operators require, so that a host knows when
 * to copy. False for an absent or invalid view. */
ATTNKIT_API bool attnkit_tensor_is_aligned(attnkit_tensor view);

/* Bytes that `count` contiguous values take. -1 for an unknown dtype, a count that is negative or
 * not whole blocks, or a size that overflows. */
ATTNKIT_API int64_t attnkit_dtype_bytes(attnkit_dtype dtype, int64_t count);

/* Values in a block of a quantised dtype; 1 for the others, and -1 for an unknown one. */
ATTNKIT_API int64_t attnkit_dtype_block_values(attnkit_dtype dtype);

/* "f32", "q8_0" and so on; "none" or "unknown" for the rest. */
ATTNKIT_API const char *attnkit_dtype_name(attnkit_dtype dtype);

/* The error that a call permits: the RMS error over the RMS result, for unit-normal inputs. The
 * library runs its fastest kernel within that class, whatever the tensors' dtypes. */
typedef enum attnkit_precision {
    ATTNKIT_PRECISION_DEFAULT = 0, /* f32, or what packed weights were packed for */
    ATTNKIT_PRECISION_F32 = 1,     /* f32 arithmetic */
    ATTNKIT_PRECISION_F16 = 2,     /* 1e-3 */
    ATTNKIT_PRECISION_BF16 = 3,    /* 6e-3 */
    ATTNKIT_PRECISION_INT8 = 4,    /* 2e-2 */
} attnkit_precision;

/* How an operator pairs H query heads with fewer key or value heads. */
typedef enum attnkit_head_mapping {
    ATTNKIT_HEADS_GROUPED = 0, /* head h reads h / (H / heads): neighbours share, as in GQA */
    ATTNKIT_HEADS_TILED = 1,   /* head h reads h % heads */
} attnkit_head_mapping;

#ifdef __cplusplus
}
#endif

#endif
