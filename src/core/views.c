/* The public helpers that make and reshape views. */
#include "attnkit/tensor.h"
#include "core/divide.h"
#include "core/dtype.h"

/* Its dtype is set, so that an operator refuses it and does not take it for an absent tensor. */
static const attnkit_tensor invalid_view = {.dtype = ATTNKIT_F32, .rank = ATTNKIT_INVALID_RANK};

static bool is_rank(int32_t rank) { return rank >= 0 && rank <= ATTNKIT_MAX_RANK; }

static bool has_axis(const attnkit_tensor *view, int32_t axis)
{
    return is_rank(view->rank) && axis >= 0 && axis < view->rank;
}

static bool is_block_axis(const attnkit_tensor *view, int32_t axis)
{
    return ak_is_quantised(view->dtype) && axis == view->rank - 1;
}

/* Bytes that `count` indices of an axis advance. False if that overflows or cuts a block. */
static bool axis_bytes(const attnkit_tensor *view, int32_t axis, int64_t count, int64_t *bytes)
{
    if (is_block_axis(view, axis)) {
        if (!ak_is_whole_elements(view->dtype, count))
            return false;
        count = ak_elements(view->dtype, count);
    }
    return !__builtin_mul_overflow(count, view->strides[axis], bytes);
}

attnkit_tensor attnkit_tensor_view(const void *data, attnkit_dtype dtype, int32_t rank,
                                   const int64_t *shape, const int64_t *strides)
{
    if (!is_rank(rank) || (rank > 0 && !shape))
        return invalid_view;
    attnkit_tensor view = {.dtype = (int32_t)dtype, .rank = rank};
    view.data = (void *)data;
    /* Bad sizes are kept, since the operator's message for them can name the argument. */
    int64_t contiguous = ak_element_bytes(view.dtype);
    for (int32_t axis = rank - 1; axis >= 0; axis--) {
        view.shape[axis] = shape[axis];
        view.strides[axis] = strides ? strides[axis] : contiguous;
        const int64_t count = axis == rank - 1 ? ak_elements(view.dtype, shape[axis]) : shape[axis];
        contiguous = ak_size_mul(contiguous, ak_max(count, 1));
    }
    return view;
}

attnkit_tensor attnkit_tensor_1d(const void *data, attnkit_dtype dtype, int64_t n0)
{
    return attnkit_tensor_view(data, dtype, 1, &n0, NULL);
}

attnkit_tensor attnkit_tensor_2d(const void *data, attnkit_dtype dtype, int64_t n0, int64_t n1)
{
    return attnkit_tensor_view(data, dtype, 2, (int64_t[]){n0, n1}, NULL);
}

attnkit_tensor attnkit_tensor_3d(const void *data, attnkit_dtype dtype, int64_t n0, int64_t n1,
                                 int64_t n2)
{
    return attnkit_tensor_view(data, dtype, 3, (int64_t[]){n0, n1, n2}, NULL);
}

attnkit_tensor attnkit_tensor_4d(const void *data, attnkit_dtype dtype, int64_t n0, int64_t n1,
                                 int64_t n2, int64_t n3)
{
    return attnkit_tensor_view(data, dtype, 4, (int64_t[]){n0, n1, n2, n3}, NULL);
}

attnkit_tensor attnkit_tensor_5d(const void *data, attnkit_dtype dtype, int64_t n0, int64_t n1,
                                 int64_t n2, int64_t n3, int64_t n4)
{
    return attnkit_tensor_view(data, dtype, 5, (int64_t[]){n0, n1, n2, n3, n4}, NULL);
}

attnkit_tensor attnkit_tensor_permute(attnkit_tensor view, const int32_t *order)
{
    if (!is_rank(view.rank) || !order)
        return invalid_view;
    attnkit_tensor permuted = view;
    bool taken[ATTNKIT_MAX_RANK] = {false};
    for (int32_t axis = 0; axis < view.rank; axis++) {
        const int32_t source = order[axis];
        if (!has_axis(&view, source) || taken[source] ||
            (is_block_axis(&view, source) && source != axis))
            return invalid_view;
        taken[source] = true;
        permuted.shape[axis] = view.shape[source];
        permuted.strides[axis] = view.strides[source];
    }
    return permuted;
}

attnkit_tensor attnkit_tensor_transpose(attnkit_tensor view, int32_t axis_a, int32_t axis_b)
{
    if (!has_axis(&view, axis_a) || !has_axis(&view, axis_b))
        return invalid_view;
    int32_t order[ATTNKIT_MAX_RANK] = {0, 1, 2, 3, 4, 5};
    order[axis_a] = axis_b;
    order[axis_b] = axis_a;
    return attnkit_tensor_permute(view, order);
}

attnkit_tensor attnkit_tensor_slice(attnkit_tensor view, int32_t axis, int64_t start, int64_t stop)
{
    int64_t skipped;
    int64_t kept;
    if (!has_axis(&view, axis) || start < 0 || stop < start || stop > view.shape[axis] ||
        !axis_bytes(&view, axis, start, &skipped) || !axis_bytes(&view, axis, stop - start, &kept))
        return invalid_view;
    if (view.data && stop > start)
        view.data = (char *)view.data + skipped;
    view.shape[axis] = stop - start;
    return view;
}

attnkit_tensor attnkit_tensor_select(attnkit_tensor view, int32_t axis, int64_t index)
{
    if (index == INT64_MAX)
        return invalid_view;
    view = attnkit_tensor_slice(view, axis, index, index + 1);
    if (view.rank == ATTNKIT_INVALID_RANK)
        return view;
    view.rank--;
    for (int32_t moved = axis; moved < view.rank; moved++) {
        view.shape[moved] = view.shape[moved + 1];
        view.strides[moved] = view.strides[moved + 1];
    }
    view.shape[view.rank] = view.strides[view.rank] = 0;
    return view;
}

attnkit_tensor attnkit_tensor_split_axis(attnkit_tensor view, int32_t axis, int64_t outer)
{
    if (!has_axis(&view, axis) || view.rank == ATTNKIT_MAX_RANK || outer <= 0)
        return invalid_view;
    const int64_t inner = ak_quotient(view.shape[axis], outer);
    int64_t outer_stride;
    if (inner * outer != view.shape[axis] || !axis_bytes(&view, axis, inner, &outer_stride))
        return invalid_view;
    for (int32_t moved = view.rank; moved > axis; moved--) {
        view.shape[moved] = view.shape[moved - 1];
        view.strides[moved] = view.strides[moved - 1];
    }
    view.rank++;
    view.shape[axis] = outer;
    view.strides[axis] = outer_stride;
    view.shape[axis + 1] = inner;
    return view;
}
