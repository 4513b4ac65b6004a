/* Checking and addressing the views that callers pass. `name` is the argument's, for messages. */
#ifndef AK_CORE_TENSOR_H
#define AK_CORE_TENSOR_H

#include "attnkit/tensor.h"
#include "core/dtype.h"

/* The most elements in a view and the most bytes that it spans: 2^60, or 2^31 - 1 on 32-bit hosts.
 * Sums of a few such sizes cannot overflow an int64_t. */
#define AK_MAX_EXTENT (sizeof(void *) == 4 ? (int64_t)INT32_MAX : INT64_C(1) << 60)

enum { AK_ANY_RANK = -1 };

static inline bool ak_present(const attnkit_tensor *t) { return t->dtype != ATTNKIT_NONE; }

/* The view is present, with a dtype in the set `dtypes`, the given rank and sizes within limits.
 * Reads neither data nor strides, so workspace queries use it too. */
attnkit_status ak_check_form(const char *name, const attnkit_tensor *t, uint32_t dtypes,
                             int32_t rank);

/* A view of checked form has exactly this shape. */
attnkit_status ak_check_shape(const char *name, const attnkit_tensor *t, int32_t rank,
                              const int64_t *shape);

/* Where a view lies in memory. */
typedef struct {
    const attnkit_tensor *view;
    uintptr_t first, last; /* its lowest and highest byte; an empty view's first is past any last */
    bool is_nested;        /* each axis steps over all those after it, so no two elements meet */
} ak_footprint;

/* A view of checked form can be addressed: data is set, aligned, and spans no more than the limit.
 *
 * Also tidies the view, which is the driver's own copy, so that drivers need no special cases:
 * an axis of size 1 gets stride 0, and an empty view gets zero strides and data that is not null.
 */
attnkit_status ak_check_memory(const char *name, attnkit_tensor *t, ak_footprint *footprint);

/* An index tensor [N+1], N >= 0, of checked memory never decreases and stays within [0, rows]. With
 * `covers_all` it also runs from exactly 0 to exactly `rows`, so that every row has an owner. */
attnkit_status ak_check_starts(const char *name, const attnkit_tensor *starts, int64_t rows,
                               bool covers_all);

/* Every entry of a rank-1 index tensor of checked memory is within [low, high]. */
attnkit_status ak_check_indices(const char *name, const attnkit_tensor *indices, int64_t low,
                                int64_t high);

static inline bool ak_is_empty(const attnkit_tensor *t)
{
    for (int32_t axis = 0; axis < t->rank; axis++)
        if (t->shape[axis] == 0)
            return true;
    return false;
}

/* Elements along an axis: blocks for a quantised last axis. */
static inline int64_t ak_axis_elements(const attnkit_tensor *t, int32_t axis)
{
    return axis == t->rank - 1 ? ak_elements(t->dtype, t->shape[axis]) : t->shape[axis];
}

/* Bytes in a dense row of the last axis. */
static inline int64_t ak_row_bytes(const attnkit_tensor *t)
{
    return ak_axis_elements(t, t->rank - 1) * ak_element_bytes(t->dtype);
}

/* Whether the elements along the last axis are next to each other, in order. */
static inline bool ak_rows_are_dense(const attnkit_tensor *t)
{
    return ak_axis_elements(t, t->rank - 1) <= 1 ||
           t->strides[t->rank - 1] == ak_element_bytes(t->dtype);
}

/* The address of t[i0, i1, i2, 0, ...]. Pass 0 for axes that the view lacks. */
static inline char *ak_address(const attnkit_tensor *t, int64_t i0, int64_t i1, int64_t i2)
{
    return (char *)t->data + (i0 * t->strides[0] + i1 * t->strides[1] + i2 * t->strides[2]);
}

/* Entry i of a rank-1 view. */
static inline int64_t ak_index_at(const attnkit_tensor *t, int64_t i)
{
    return ak_load_index(t->dtype, ak_address(t, i, 0, 0));
}

/* How many entries of a rank-1 view, from `first` on and at most `limit`, count up by one. The
 * first is far from overflow. */
static inline int64_t ak_consecutive_indices(const attnkit_tensor *t, int64_t first, int64_t limit)
{
    const int64_t start = ak_index_at(t, first);
    int64_t count = 1;
    while (count < limit && ak_index_at(t, first + count) == start + count)
        count++;
    return count;
}

static inline float ak_float_at(const attnkit_tensor *t, int64_t i)
{
    return ak_load_float(t->dtype, ak_address(t, i, 0, 0));
}

/* A shape as "[2,3,4]", for messages. */
typedef struct {
    char text[ATTNKIT_MAX_RANK * 21 + 2];
} ak_shape_text;

ak_shape_text ak_format_shape(int32_t rank, const int64_t *shape);

#endif
