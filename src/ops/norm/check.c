/* Validation for both norms. */
#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"
#include "ops/norm/problem.h"

_Static_assert(sizeof(attnkit_rms_norm_args) == 16 + 4 * sizeof(attnkit_tensor), "padding");
_Static_assert(sizeof(attnkit_layer_norm_args) == 16 + 5 * sizeof(attnkit_tensor), "padding");

static attnkit_status check_eps(attnkit_layer_norm_args *args, float default_eps)
{
    AK_TRY(ak_check_float("eps", args->eps));
    if (args->eps < 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "eps: is %g; it must be 0 or positive", args->eps);
    if (args->has_eps)
        return ATTNKIT_OK;
    if (!ak_is_zero(args->eps))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "eps: is %g without its flag; set has_eps too, or an eps of 0 would mean "
                       "the default",
                       args->eps);
    args->eps = default_eps;
    return ATTNKIT_OK;
}

static attnkit_status check_like_x(const char *name, const attnkit_tensor *t,
                                   const attnkit_tensor *x)
{
    AK_TRY(ak_check_form(name, t, AK_FLOATS, AK_ANY_RANK));
    return ak_check_shape(name, t, x->rank, x->shape);
}

static attnkit_status check_per_column(const char *name, const attnkit_tensor *t, int64_t width)
{
    if (!ak_present(t))
        return ATTNKIT_OK;
    AK_TRY(ak_check_form(name, t, AK_FLOATS, AK_ANY_RANK));
    if (t->rank != 1 || t->shape[0] != width)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "%s: shape is %s; expected [%" PRId64 "], the size of x's last axis", name,
                       ak_format_shape(t->rank, t->shape).text, width);
    return ATTNKIT_OK;
}

static attnkit_status check_shapes(const attnkit_layer_norm_args *args)
{
    const attnkit_tensor *x = &args->x;
    AK_TRY(ak_check_form("x", x, AK_FLOATS, AK_ANY_RANK));
    if (x->rank == 0)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "x: rank is 0; expected a last axis to normalise");
    AK_TRY(check_per_column("weight", &args->weight, x->shape[x->rank - 1]));
    AK_TRY(check_per_column("bias", &args->bias, x->shape[x->rank - 1]));
    if (ak_present(&args->residual))
        AK_TRY(check_like_x("residual", &args->residual, x));
    return check_like_x("out", &args->out, x);
}

attnkit_status ak_read_rms_norm(ak_norm_problem *problem, const void *given)
{
    attnkit_rms_norm_args args;
    AK_TRY(ak_read_args("args", &args, sizeof args, given));
    AK_TRY(ak_check_reserved(args.reserved, sizeof args.reserved));
    /* Field by field: clearing the whole struct first would be a tenth of a small call. */
    problem->args.x = args.x;
    problem->args.out = args.out;
    problem->args.weight = args.weight;
    problem->args.bias.dtype = ATTNKIT_NONE;
    problem->args.residual = args.residual;
    problem->args.eps = args.eps;
    problem->args.has_eps = args.has_eps;
    problem->subtracts_mean = false;
    AK_TRY(check_shapes(&problem->args));
    return check_eps(&problem->args, 1e-6F);
}

attnkit_status ak_read_layer_norm(ak_norm_problem *problem, const void *given)
{
    attnkit_layer_norm_args *args = &problem->args;
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(ak_check_reserved(args->reserved, sizeof args->reserved));
    problem->subtracts_mean = true;
    AK_TRY(check_shapes(args));
    return check_eps(args, 1e-5F);
}

attnkit_status ak_norm_check_memory(ak_norm_problem *problem)
{
    attnkit_layer_norm_args *args = &problem->args;
    const ak_operand operands[] = {{"x", &args->x, false, &args->out},
                                   {"weight", &args->weight, false, NULL},
                                   {"bias", &args->bias, false, NULL},
                                   {"out", &args->out, true, NULL},
                                   {"residual", &args->residual, true, NULL}};
    return ak_check_operands(operands, AK_COUNT_OF(operands));
}
