/* The operators that are one copy: attnkit_copy and the head transforms. */
#include "attnkit/layout.h"
#include "core/args.h"
#include "core/operands.h"
#include "ops/layout/checks.h"
#include "ops/layout/plan.h"

_Static_assert(sizeof(attnkit_copy_args) == 8 + 3 * sizeof(attnkit_tensor), "padding");
_Static_assert(sizeof(attnkit_transform_0213_args) == 16 + 2 * sizeof(attnkit_tensor), "padding");
_Static_assert(sizeof(attnkit_bias_add_transform_20314_args) == sizeof(attnkit_copy_args),
               "padding");
_Static_assert(sizeof(attnkit_transform4d_0213_args) == 8 + 2 * sizeof(attnkit_tensor), "padding");

static attnkit_status check_forms(const attnkit_tensor *out, int32_t out_rank,
                                  const attnkit_tensor *x, int32_t x_rank)
{
    AK_TRY(ak_check_form("x", x, AK_ANY_DTYPE, x_rank));
    AK_TRY(ak_check_form("out", out, AK_ANY_DTYPE, out_rank));
    return ak_check_conversion("out", out, "x", x);
}

static attnkit_status check_bias_form(const attnkit_tensor *bias, int32_t rank,
                                      const attnkit_tensor *x)
{
    AK_TRY(ak_check_form("bias", bias, AK_FLOATS, rank));
    if (!ak_dtype_in(x->dtype, AK_FLOATS))
        return AK_FAIL(ATTNKIT_ERROR_DTYPE, "bias: cannot be added to x of dtype %s",
                       attnkit_dtype_name(x->dtype));
    return ATTNKIT_OK;
}

static attnkit_status check_broadcast(const attnkit_tensor *bias, const attnkit_tensor *x)
{
    bool fits = bias->rank <= x->rank;
    for (int32_t axis = 0; fits && axis < bias->rank; axis++)
        fits = bias->shape[axis] == 1 || bias->shape[axis] == x->shape[x->rank - bias->rank + axis];
    if (!fits)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "bias: shape %s does not broadcast to x's %s",
                       ak_format_shape(bias->rank, bias->shape).text,
                       ak_format_shape(x->rank, x->shape).text);
    return ATTNKIT_OK;
}

/* The last step of each operator, once `out` and `x` have their axes in one order. */
static attnkit_status check_memory_and_copy(const ak_call *call, attnkit_tensor out,
                                            attnkit_tensor x, attnkit_tensor bias)
{
    const ak_operand operands[] = {
        {"x", &x, false, &out}, {"bias", &bias, false, &out}, {"out", &out, true, NULL}};
    AK_TRY(ak_check_operands(operands, AK_COUNT_OF(operands)));
    ak_copy_plan plan;
    ak_plan_copy(&plan, &out, &x, &bias);
    ak_run_copies(call, &plan, 1);
    return ATTNKIT_OK;
}

static const attnkit_tensor no_bias;
static const int32_t to_token_major[] = {1, 3, 0, 2, 4}; /* from [C,B,H,S,D] */

/* Copy alone also converts between floats and blocks. */
static attnkit_status check_copy_dtypes(const attnkit_copy_args *args)
{
    const int32_t from = args->x.dtype;
    const int32_t to = args->out.dtype;
    if (from == to || (ak_is_quantised(from) && ak_dtype_in(to, AK_FLOATS)))
        return ATTNKIT_OK;
    if (!ak_dtype_in(from, AK_FLOATS) || !ak_is_quantised(to))
        return ak_check_conversion("out", &args->out, "x", &args->x);
    if (!ak_dtype_in(to, AK_CACHE_DTYPES))
        return AK_FAIL(ATTNKIT_ERROR_DTYPE,
                       "out: %s can only be decoded; floats are encoded to q8_0 or q4_0",
                       attnkit_dtype_name(to));
    if (ak_present(&args->bias))
        return AK_FAIL(ATTNKIT_ERROR_DTYPE,
                       "bias: cannot be added on the way to out of dtype %s; add it to x first",
                       attnkit_dtype_name(to));
    return ATTNKIT_OK;
}

static attnkit_status check_copy(attnkit_copy_args *args, const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(ak_check_form("x", &args->x, AK_ANY_DTYPE, AK_ANY_RANK));
    AK_TRY(ak_check_form("out", &args->out, AK_ANY_DTYPE, AK_ANY_RANK));
    AK_TRY(check_copy_dtypes(args));
    AK_TRY(ak_check_shape("out", &args->out, args->x.rank, args->x.shape));
    if (ak_present(&args->bias)) {
        AK_TRY(check_bias_form(&args->bias, AK_ANY_RANK, &args->x));
        AK_TRY(check_broadcast(&args->bias, &args->x));
    }
    return ATTNKIT_OK;
}

static attnkit_status run_copy(const ak_call *call, const void *given)
{
    attnkit_copy_args args;
    AK_TRY(check_copy(&args, given));
    return check_memory_and_copy(call, args.out, args.x, args.bias);
}

static attnkit_status check_transform_0213(attnkit_transform_0213_args *args, const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(check_forms(&args->out, 4, &args->x, 3));
    const int64_t *shape = args->x.shape;
    const int64_t heads = args->heads ? args->heads : args->out.shape[1];
    int64_t head_size = args->out.shape[3];
    AK_TRY(ak_divide_width("heads", heads, "x's width", shape[2], &head_size));
    return ak_check_shape("out", &args->out, 4, (int64_t[]){shape[0], heads, shape[1], head_size});
}

static attnkit_status run_transform_0213(const ak_call *call, const void *given)
{
    attnkit_transform_0213_args args;
    AK_TRY(check_transform_0213(&args, given));
    AK_TRY(ak_check_memory("x", &args.x, &(ak_footprint){0}));
    if (ak_is_empty(&args.x)) /* and so perhaps without heads to split into */
        return check_memory_and_copy(call, args.out, args.out, no_bias);
    return check_memory_and_copy(call, attnkit_tensor_transpose(args.out, 1, 2),
                                 attnkit_tensor_split_axis(args.x, 2, args.out.shape[1]), no_bias);
}

static attnkit_status check_bias_add_transform_20314(attnkit_bias_add_transform_20314_args *args,
                                                     const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(check_forms(&args->out, 5, &args->x, 5));
    const attnkit_tensor result = attnkit_tensor_permute(args->x, (int32_t[]){2, 0, 3, 1, 4});
    AK_TRY(ak_check_shape("out", &args->out, 5, result.shape));
    if (ak_present(&args->bias)) {
        AK_TRY(check_bias_form(&args->bias, 3, &args->x));
        AK_TRY(ak_check_shape("bias", &args->bias, 3, args->x.shape + 2));
    }
    return ATTNKIT_OK;
}

static attnkit_status run_bias_add_transform_20314(const ak_call *call, const void *given)
{
    attnkit_bias_add_transform_20314_args args;
    AK_TRY(check_bias_add_transform_20314(&args, given));
    return check_memory_and_copy(call, attnkit_tensor_permute(args.out, to_token_major), args.x,
                                 args.bias);
}

static attnkit_status check_transform4d_0213(attnkit_transform4d_0213_args *args, const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(check_forms(&args->out, 5, &args->x, 5));
    const attnkit_tensor result = attnkit_tensor_permute(args->x, to_token_major);
    return ak_check_shape("out", &args->out, 5, result.shape);
}

static attnkit_status run_transform4d_0213(const ak_call *call, const void *given)
{
    attnkit_transform4d_0213_args args;
    AK_TRY(check_transform4d_0213(&args, given));
    return check_memory_and_copy(call, args.out, attnkit_tensor_permute(args.x, to_token_major),
                                 no_bias);
}

attnkit_status attnkit_copy(attnkit_context *context, const attnkit_copy_args *args)
{
    return ak_call_run(context, run_copy, args);
}

attnkit_status attnkit_transform_0213(attnkit_context *context,
                                      const attnkit_transform_0213_args *args)
{
    return ak_call_run(context, run_transform_0213, args);
}

attnkit_status attnkit_bias_add_transform_20314(attnkit_context *context,
                                                const attnkit_bias_add_transform_20314_args *args)
{
    return ak_call_run(context, run_bias_add_transform_20314, args);
}

attnkit_status attnkit_transform4d_0213(attnkit_context *context,
                                        const attnkit_transform4d_0213_args *args)
{
    return ak_call_run(context, run_transform4d_0213, args);
}

attnkit_status attnkit_copy_supported(const attnkit_context *context, const attnkit_copy_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_copy(&(attnkit_copy_args){0}, args);
}

attnkit_status attnkit_transform_0213_supported(const attnkit_context *context,
                                                const attnkit_transform_0213_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_transform_0213(&(attnkit_transform_0213_args){0}, args);
}

attnkit_status
attnkit_bias_add_transform_20314_supported(const attnkit_context *context,
                                           const attnkit_bias_add_transform_20314_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_bias_add_transform_20314(&(attnkit_bias_add_transform_20314_args){0}, args);
}

attnkit_status attnkit_transform4d_0213_supported(const attnkit_context *context,
                                                  const attnkit_transform4d_0213_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_transform4d_0213(&(attnkit_transform4d_0213_args){0}, args);
}
