#include "core/tensor.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"

ak_shape_text ak_format_shape(int32_t rank, const int64_t *shape)
{
    ak_shape_text shown = {"["};
    size_t length = 1;
    for (int32_t axis = 0; axis < rank; axis++)
        length += (size_t)snprintf(shown.text + length, sizeof shown.text - length, "%s%" PRId64,
                                   axis ? "," : "", shape[axis]);
    shown.text[length] = ']';
    return shown;
}

static attnkit_status refuse_dtype(const char *name, int32_t dtype, uint32_t dtypes)
{
    char allowed[AK_MESSAGE_BYTES] = "";
    size_t length = 0;
    for (int32_t other = 0; dtypes >> other; other++)
        if (ak_dtype_in(other, dtypes))
            length += (size_t)snprintf(allowed + length, sizeof allowed - length, "%s%s",
                                       length ? ", " : "", attnkit_dtype_name(other));
    if (!ak_dtype_in(dtype, AK_ANY_DTYPE))
        return AK_FAIL(ATTNKIT_ERROR_DTYPE, "%s: unknown dtype %" PRId32 "; expected %s", name,
                       dtype, allowed);
    return AK_FAIL(ATTNKIT_ERROR_DTYPE, "%s: dtype is %s; expected %s", name,
                   attnkit_dtype_name(dtype), allowed);
}

attnkit_status ak_check_form(const char *name, const attnkit_tensor *t, uint32_t dtypes,
                             int32_t rank)
{
    if (!ak_present(t))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is required, but absent (dtype 0)", name);
    if (t->rank == ATTNKIT_INVALID_RANK)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "%s: invalid view (rank -1): a view helper got a bad axis or range", name);
    if (!ak_dtype_in(t->dtype, dtypes))
        return refuse_dtype(name, t->dtype, dtypes);
    if (rank != AK_ANY_RANK && t->rank != rank)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: rank is %" PRId32 "; expected %" PRId32, name,
                       t->rank, rank);
    if (t->rank < 0 || t->rank > ATTNKIT_MAX_RANK)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: rank is %" PRId32 "; expected 0 to %d", name,
                       t->rank, ATTNKIT_MAX_RANK);

    /* Empty axes count as 1, so that no product of sizes can overflow later. */
    int64_t elements = 1;
    for (int32_t axis = 0; axis < t->rank; axis++) {
        if (t->shape[axis] > 1)
            elements = ak_size_mul(elements, t->shape[axis]);
        else if (t->shape[axis] < 0)
            return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: shape %s has a negative size", name,
                           ak_format_shape(t->rank, t->shape).text);
    }
    if (elements > AK_MAX_EXTENT)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT,
                       "%s: shape %s overflows the limit of %" PRId64 " elements", name,
                       ak_format_shape(t->rank, t->shape).text, AK_MAX_EXTENT);
    if (ak_is_quantised(t->dtype) &&
        (t->rank == 0 || !ak_is_whole_elements(t->dtype, t->shape[t->rank - 1])))
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "%s: the last axis of %s is no multiple of the %s block of %d values", name,
                       ak_format_shape(t->rank, t->shape).text, attnkit_dtype_name(t->dtype),
                       (int)ak_element_values(t->dtype));
    return ATTNKIT_OK;
}

attnkit_status ak_check_shape(const char *name, const attnkit_tensor *t, int32_t rank,
                              const int64_t *shape)
{
    bool same = t->rank == rank;
    for (int32_t axis = 0; same && axis < rank; axis++)
        same = t->shape[axis] == shape[axis];
    if (!same)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: shape is %s; expected %s", name,
                       ak_format_shape(t->rank, t->shape).text, ak_format_shape(rank, shape).text);
    return ATTNKIT_OK;
}

static void tidy_empty_view(attnkit_tensor *t, ak_footprint *footprint)
{
    static const int64_t nowhere;
    t->data = (void *)&nowhere;
    memset(t->strides, 0, sizeof t->strides);
    *footprint = (ak_footprint){t, UINTPTR_MAX, 0, true};
}

/* `address_bits` joins the data's address with the stride of each axis that has several elements.
 */
static bool is_aligned(const ak_traits *traits, uint64_t address_bits)
{
    return !(address_bits & (uint64_t)(traits->alignment - 1));
}

bool attnkit_tensor_is_aligned(attnkit_tensor view)
{
    if (!ak_dtype_in(view.dtype, AK_ANY_DTYPE) || view.rank < 0 || view.rank > ATTNKIT_MAX_RANK)
        return false;
    uint64_t address_bits = (uintptr_t)view.data;
    for (int32_t axis = 0; axis < view.rank; axis++) {
        const int64_t elements = ak_axis_elements(&view, axis);
        if (elements <= 0)
            return true;
        address_bits |= elements > 1 ? (uint64_t)view.strides[axis] : 0;
    }
    return is_aligned(ak_traits_of(view.dtype), address_bits);
}

attnkit_status ak_check_memory(const char *name, attnkit_tensor *t, ak_footprint *footprint)
{
    uint64_t address_bits = (uintptr_t)t->data;
    uintptr_t first = (uintptr_t)t->data;
    const ak_traits *traits = ak_traits_of(t->dtype);
    int64_t span = traits->bytes;
    bool is_nested = true;
    /* Only the last axis counts values that may come in blocks. */
    int block_shift = __builtin_ctz((unsigned)traits->values);
    for (int32_t axis = t->rank - 1; axis >= 0; axis--, block_shift = 0) {
        const int64_t steps = (t->shape[axis] >> block_shift) - 1;
        if (steps == 0) {
            t->strides[axis] = 0;
            continue;
        }
        if (steps < 0) {
            tidy_empty_view(t, footprint);
            return ATTNKIT_OK;
        }
        const int64_t stride = t->strides[axis];
        const int64_t distance = llabs(ak_max(stride, -INT64_MAX));
        const int64_t extent = ak_size_mul(steps, distance);
        address_bits |= (uint64_t)stride;
        first -= stride < 0 ? (uintptr_t)extent : 0;
        is_nested &= distance >= span;
        span = ak_size_add(span, extent);
    }
    *footprint = (ak_footprint){t, first, first + (uintptr_t)span - 1, is_nested};

    if (!t->data)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: data is null, but shape %s is not empty", name,
                       ak_format_shape(t->rank, t->shape).text);
    if (span > AK_MAX_EXTENT)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT,
                       "%s: strides %s overflow the limit of %" PRId64 " bytes in a view", name,
                       ak_format_shape(t->rank, t->strides).text, AK_MAX_EXTENT);
    const int64_t alignment = traits->alignment;
    if (!is_aligned(traits, address_bits))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "%s: data %p and byte strides %s must be multiples of %" PRId64 " for %s",
                       name, t->data, ak_format_shape(t->rank, t->strides).text, alignment,
                       attnkit_dtype_name(t->dtype));
    return ATTNKIT_OK;
}

attnkit_status ak_check_indices(const char *name, const attnkit_tensor *indices, int64_t low,
                                int64_t high)
{
    for (int64_t i = 0; i < indices->shape[0]; i++) {
        const int64_t value = ak_index_at(indices, i);
        if (value < low || value > high)
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "%s: entry %" PRId64 " is %" PRId64 ", out of the range %" PRId64
                           " to %" PRId64,
                           name, i, value, low, high);
    }
    return ATTNKIT_OK;
}

attnkit_status ak_check_starts(const char *name, const attnkit_tensor *starts, int64_t rows,
                               bool covers_all)
{
    const int64_t count = starts->shape[0];
    AK_TRY(ak_check_indices(name, starts, 0, rows));
    for (int64_t i = 1; i < count; i++)
        if (ak_index_at(starts, i) < ak_index_at(starts, i - 1))
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "%s: out of order: entry %" PRId64 " is %" PRId64 ", after %" PRId64,
                           name, i, ak_index_at(starts, i), ak_index_at(starts, i - 1));
    if (covers_all && (ak_index_at(starts, 0) != 0 || ak_index_at(starts, count - 1) != rows))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "%s: runs from %" PRId64 " to %" PRId64 "; expected 0 to all %" PRId64
                       " rows",
                       name, ak_index_at(starts, 0), ak_index_at(starts, count - 1), rows);
    return ATTNKIT_OK;
}
