/* Checks that several layout operators make. */
#ifndef AK_OPS_LAYOUT_CHECKS_H
#define AK_OPS_LAYOUT_CHECKS_H

#include "core/divide.h"
#include "core/error.h"
#include "core/tensor.h"

/* Refuses a pair of views whose dtypes differ, unless both are floats. */
static inline attnkit_status ak_check_conversion(const char *name, const attnkit_tensor *t,
                                                 const char *other_name,
                                                 const attnkit_tensor *other)
{
    if (t->dtype == other->dtype ||
        (ak_dtype_in(t->dtype, AK_FLOATS) && ak_dtype_in(other->dtype, AK_FLOATS)))
        return ATTNKIT_OK;
    const bool has_blocks = ak_is_quantised(t->dtype) || ak_is_quantised(other->dtype);
    return AK_FAIL(ATTNKIT_ERROR_DTYPE, "%s: dtype %s differs from %s's %s; %s", name,
                   attnkit_dtype_name(t->dtype), other_name, attnkit_dtype_name(other->dtype),
                   has_blocks ? "blocks convert only to and from floats, in copy"
                              : "only f32, f16 and bf16 convert");
}

/* Sets `share` to width / heads, which must be whole. No heads divide only a width of 0, and then
 * any share fits, so it is left as it is. */
static inline attnkit_status ak_divide_width(const char *heads_name, int64_t heads,
                                             const char *width_name, int64_t width, int64_t *share)
{
    if (heads < 0)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: %" PRId64 " is negative", heads_name, heads);
    if (heads > 0)
        *share = ak_quotient(width, heads);
    if (width != (heads > 0 ? heads * *share : 0))
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: %" PRId64 " does not divide %s %" PRId64,
                       heads_name, heads, width_name, width);
    return ATTNKIT_OK;
}

#endif
