/* Validation of b_index. */
#include "core/error.h"
#include "ops/gemm/experts.h"

attnkit_status ak_gemm_check_index_form(ak_gemm_problem *p, const attnkit_tensor *product)
{
    const attnkit_tensor *index = &p->b_index;
    if (p->b.rank != 3)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "b: shape is %s; with b_index it must be %s, a matrix for each expert",
                       ak_format_shape(p->b.rank, p->b.shape).text,
                       p->transpose_b ? "[E,N,K]" : "[E,K,N]");
    p->experts = p->b.shape[0];
    if (p->experts > INT32_MAX)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT, "b: has %" PRId64 " experts, past the limit of %d",
                       p->experts, INT32_MAX);
    AK_TRY(ak_check_form("b_index", index, AK_INDICES, AK_ANY_RANK));
    const int32_t rank = product->rank - 1;
    if (index->rank != rank ||
        memcmp(index->shape, product->shape, (size_t)rank * sizeof *index->shape) != 0)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "b_index: shape is %s; expected %s, an entry for each row of a. A row goes "
                       "to several experts through a broadcast view of a",
                       ak_format_shape(index->rank, index->shape).text,
                       ak_format_shape(rank, product->shape).text);
    return ATTNKIT_OK;
}

/* An axis that is broadcast repeats its first entries. */
static int64_t distinct_entries(const attnkit_tensor *t, int32_t axis)
{
    return t->strides[axis] ? t->shape[axis] : 1;
}

/* The usual case, made quick since the other workers wait for it. */
static bool is_dense_and_valid(const attnkit_tensor *index, int64_t experts)
{
    if (!ak_gemm_index_is_dense(index, index->rank, index->shape))
        return false;
    const int64_t size = ak_element_bytes(index->dtype);
    int64_t count = 1;
    for (int32_t axis = 0; axis < index->rank; axis++)
        count *= index->shape[axis];
    for (int64_t i = 0; i < count; i++)
        if ((uint64_t)ak_load_index(index->dtype, (const char *)index->data + i * size) + 1 >
            (uint64_t)experts)
            return false;
    return true;
}

attnkit_status ak_gemm_check_index_values(const ak_gemm_problem *p)
{
    const attnkit_tensor *index = &p->b_index;
    if (ak_is_empty(index) || is_dense_and_valid(index, p->experts))
        return ATTNKIT_OK;
    int64_t at[ATTNKIT_MAX_RANK] = {0};
    for (const char *entry = index->data;;) {
        const int64_t expert = ak_load_index(index->dtype, entry);
        if (expert < -1 || expert >= p->experts)
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "b_index: entry %s is %" PRId64 "; expected one of b's %" PRId64
                           " experts, counted from 0, or -1 for none",
                           ak_format_shape(index->rank, at).text, expert, p->experts);
        int32_t axis = index->rank - 1;
        for (; axis >= 0 && at[axis] + 1 == distinct_entries(index, axis); at[axis--] = 0)
            entry -= at[axis] * index->strides[axis];
        if (axis < 0)
            return ATTNKIT_OK;
        at[axis]++;
        entry += index->strides[axis];
    }
}
