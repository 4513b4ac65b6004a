/* The checks on an attention call's scalar options. They also run in the caller's floating-point
 * mode, so none depends on how subnormals are treated. */
#include <float.h>
#include <math.h>

#include "core/args.h"
#include "core/error.h"
#include "ops/attention/problem.h"

static attnkit_status check_scale(ak_attention_problem *p)
{
    const attnkit_attention_args *args = &p->args;
    if (ak_is_zero(args->scale) && !args->has_scale) {
        p->scale = 1.0F / sqrtf((float)ak_max(args->q.shape[3], 1));
        return ATTNKIT_OK;
    }
    AK_TRY(ak_check_float("scale", args->scale));
    if (args->invert_scale && (ak_is_zero(args->scale) || fabsf(args->scale) > 1 / FLT_MIN))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "scale: is %g, which invert_scale cannot divide by; pass a magnitude from "
                       "2^-126 to 2^126",
                       args->scale);
    p->scale = args->invert_scale ? 1.0F / args->scale : args->scale;
    return ATTNKIT_OK;
}

static attnkit_status check_softcap(float softcap)
{
    AK_TRY(ak_check_float("softcap", softcap));
    if (softcap < 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "softcap: is %g; it must be positive", softcap);
    return ATTNKIT_OK;
}

static attnkit_status check_window(const char *name, int64_t *window)
{
    if (*window < 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is %" PRId64 "; it must be positive", name,
                       *window);
    /* No key is further than this from any query, and sums with it cannot overflow. */
    *window = ak_min(*window, 2 * ATTNKIT_MAX_Q_OFFSET);
    return ATTNKIT_OK;
}

static attnkit_status check_q_offset(const attnkit_attention_args *args)
{
    if (args->q_offset < -ATTNKIT_MAX_Q_OFFSET || args->q_offset > ATTNKIT_MAX_Q_OFFSET)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT, "q_offset: %" PRId64 " is past the limit of 2^60",
                       args->q_offset);
    if (ak_present(&args->q_offsets) && (args->q_offset || args->has_q_offset))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "q_offsets: cannot be combined with q_offset");
    if (args->q_offset && !args->has_q_offset)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "q_offset: is %" PRId64 " without its flag; set has_q_offset too, or an "
                       "offset of 0 would mean the default",
                       args->q_offset);
    return ATTNKIT_OK;
}

attnkit_status ak_attention_check_options(ak_attention_problem *problem)
{
    attnkit_attention_args *args = &problem->args;
    problem->precision = AK_PRECISION_F32;
    AK_TRY(ak_read_precision(args->precision, &problem->precision));
    AK_TRY(check_scale(problem));
    AK_TRY(check_softcap(args->softcap));
    AK_TRY(check_window("window", &args->window));
    AK_TRY(check_window("window_ahead", &args->window_ahead));
    return check_q_offset(args);
}
