#include "core/heads.h"

#include "attnkit/attention.h"
#include "core/error.h"

attnkit_status ak_check_leading_axes(const char *name, const attnkit_tensor *t, int32_t axes)
{
    for (int32_t axis = 0; axis < axes; axis++)
        if (t->shape[axis] > ATTNKIT_MAX_LENGTH)
            return AK_FAIL(ATTNKIT_ERROR_LIMIT, "%s: shape %s has an axis past the limit of %d",
                           name, ak_format_shape(t->rank, t->shape).text, ATTNKIT_MAX_LENGTH);
    return ATTNKIT_OK;
}

attnkit_status ak_check_heads_form(const char *name, const attnkit_tensor *t, uint32_t dtypes)
{
    AK_TRY(ak_check_form(name, t, dtypes, 4));
    if (t->shape[3] > ATTNKIT_MAX_HEAD_SIZE)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT, "%s: head size %" PRId64 " is past the limit of %d",
                       name, t->shape[3], ATTNKIT_MAX_HEAD_SIZE);
    return ak_check_leading_axes(name, t, 3);
}

attnkit_status ak_check_packed(const char *name, int64_t batch, const char *starts_name)
{
    if (batch != 1)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: batch is %" PRId64 "; with %s it must be 1", name,
                       batch, starts_name);
    return ATTNKIT_OK;
}

attnkit_status ak_count_ragged_sequences(const attnkit_tensor *q_starts, const char *name,
                                         int64_t batch, int64_t *count)
{
    AK_TRY(ak_check_form("q_starts", q_starts, AK_INDICES, 1));
    *count = q_starts->shape[0] - 1;
    if (*count < 0)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "q_starts: is empty; N sequences need N + 1 entries");
    if (*count > ATTNKIT_MAX_LENGTH)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT,
                       "q_starts: %" PRId64 " sequences are past the limit of %d", *count,
                       ATTNKIT_MAX_LENGTH);
    return ak_check_packed(name, batch, "q_starts");
}
