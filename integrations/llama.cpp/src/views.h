/* ggml's tensors as attnkit's views. */
#ifndef GGML_ATTNKIT_VIEWS_H
#define GGML_ATTNKIT_VIEWS_H

#include "host.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const attnkit_status status_ = (call);                                                     \
        if (status_ != ATTNKIT_OK)                                                                 \
            return status_;                                                                        \
    } while (0)

static inline attnkit_dtype dtype_of(enum ggml_type type)
{
    switch (type) {
    case GGML_TYPE_F32: return ATTNKIT_F32;
    case GGML_TYPE_F16: return ATTNKIT_F16;
    case GGML_TYPE_BF16: return ATTNKIT_BF16;
    case GGML_TYPE_I32: return ATTNKIT_I32;
    case GGML_TYPE_Q8_0: return ATTNKIT_Q8_0;
    case GGML_TYPE_Q4_0: return ATTNKIT_Q4_0;
    case GGML_TYPE_Q5_0: return ATTNKIT_Q5_0;
    case GGML_TYPE_Q4_K: return ATTNKIT_Q4_K;
    case GGML_TYPE_Q5_K: return ATTNKIT_Q5_K;
    case GGML_TYPE_Q6_K: return ATTNKIT_Q6_K;
    default: return ATTNKIT_NONE;
    }
}

/* The innermost `rank` axes. ggml lists those first; its byte strides, quantised ones too, are
 * attnkit's. A type that attnkit lacks gives a view that every operator refuses. */
static inline attnkit_tensor view_of(const struct ggml_tensor *t, int32_t rank)
{
    attnkit_tensor view = {.data = t->data, .dtype = dtype_of(t->type)};
    view.rank = view.dtype == ATTNKIT_NONE ? ATTNKIT_INVALID_RANK : rank;
    for (int32_t axis = 0; axis < rank; axis++) {
        view.shape[axis] = t->ne[rank - 1 - axis];
        view.strides[axis] = (int64_t)t->nb[rank - 1 - axis];
    }
    return view;
}

/* Keeps the axis, with one index of it. */
static inline attnkit_tensor only(attnkit_tensor view, int32_t axis, int64_t index)
{
    return attnkit_tensor_slice(view, axis, index, index + 1);
}

/* Repeats an axis of size 1. */
static inline attnkit_tensor repeated(attnkit_tensor view, int32_t axis, int64_t count)
{
    view.shape[axis] = count;
    view.strides[axis] = 0;
    return view;
}

#endif
