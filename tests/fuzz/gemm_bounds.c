#include "fuzz/gemm_bounds.h"

#include "reference/gemm.h"

double fuzz_rounding_unit(int32_t precision)
{
    switch (precision) {
    case ATTNKIT_PRECISION_F16: return 0x1p-11;
    case ATTNKIT_PRECISION_BF16: return 0x1p-8;
    case ATTNKIT_PRECISION_INT8: return 1.0 / 254;
    default: return 0;
    }
}

/* What each weight w may add to the error. Rounding a costs unit * |w|, and rounding w to a float
 * as much again. Rounding w to integers costs a share of its neighbours' peak instead, and
 * so do the f32 sums, in which a block's minimum may cancel its codes. */
static attnkit_tensor weight_errors(const attnkit_tensor *b, double unit)
{
    const int64_t count = ref_count(b);
    const int64_t row = b->shape[b->rank - 1];
    const bool is_float = ref_block_values(b->dtype) == 1;
    const bool may_become_bytes = is_float && unit == fuzz_rounding_unit(ATTNKIT_PRECISION_INT8);
    const double share_of_peak = (may_become_bytes ? unit : fmin(unit, 0x1p-11)) + TEST_TOLERANCE;
    float *errors = fuzz_memory(NULL, (size_t)count * sizeof *errors);
    for (int64_t first = 0; first < count; first += row) {
        /* Float weights lie within 1, and blocks run along the rows. */
        double peak = is_float ? 1 : 0;
        for (int64_t i = first; i < first + row; i++) {
            errors[i] = (float)fabs(ref_get_flat(b, i));
            peak = fmax(peak, errors[i]);
        }
        for (int64_t i = first; i < first + row; i++)
            errors[i] = (float)(2 * unit * errors[i] + share_of_peak * peak);
    }
    return attnkit_tensor_view(errors, ATTNKIT_F32, b->rank, b->shape, NULL);
}

const double *fuzz_product_bounds(const attnkit_gemm_args *args)
{
    static const float one = 1;
    const double unit = fuzz_rounding_unit(args->precision);
    if (unit == 0 && ref_block_values(args->b.dtype) == 1)
        return NULL;
    const attnkit_gemm_args worst = {
        .a = attnkit_tensor_view(&one, ATTNKIT_F32, args->a.rank, args->a.shape, AT(0)),
        .b = weight_errors(&args->b, unit),
        .out = args->out,
        .alpha = fabsf(args->alpha),
        .transpose_a = args->transpose_a,
        .transpose_b = args->transpose_b,
        .has_alpha = args->has_alpha,
        .b_index = args->b_index};
    double *bounds = fuzz_doubles_like(&args->out);
    ref_gemm(&worst, bounds, NULL);
    return bounds;
}

/* The most by which a step multiplies an error in x. Its tensor lies within 1. */
static double steepest_slope(const attnkit_epilogue_step *step)
{
    switch (step->op) {
    case ATTNKIT_STEP_DIV:
    case ATTNKIT_STEP_POW:
    case ATTNKIT_STEP_EXP:
    case ATTNKIT_STEP_FLOOR: return INFINITY;
    case ATTNKIT_STEP_GELU:
    case ATTNKIT_STEP_GELU_TANH:
    case ATTNKIT_STEP_SILU:
    case ATTNKIT_STEP_ERF: return 1.13;
    case ATTNKIT_STEP_MUL: return fmax(1, step->scalar);
    default: return 1;
    }
}

static bool is_within(attnkit_dtype dtype, double actual, double expected, double bound)
{
    const double f16_overflow = 65520;
    if (!isfinite(expected))
        return actual == expected || (isnan(actual) && isnan(expected));
    const double reach = fabs(expected) + bound;
    if (dtype == ATTNKIT_F16 && isinf(actual))
        return (actual > 0 ? expected : -expected) + bound >= f16_overflow;
    return fabs(actual - expected) <= bound + ref_rounding_error(dtype, reach);
}

void fuzz_expect_product(const attnkit_gemm_args *args, const double *bounds, int32_t steps,
                         const attnkit_tensor *out, double *expected)
{
    if (!bounds) {
        fuzz_expect(out, expected);
        return;
    }
    double slope = 1;
    for (int32_t i = 0; i < steps; i++)
        slope *= steepest_slope(&args->epilogue[i]);
    for (int64_t i = ref_count(out) - 1; i >= 0; i--) {
        const double actual = ref_get_flat(out, i);
        const double bound = slope * bounds[i] + TEST_TOLERANCE * fmax(1, fabs(expected[i]));
        /* An infinite weight may give an infinity or NaN, which a step may then hide. */
        if (!isfinite(bounds[i]))
            CHECK(steps > 0 || !isfinite(actual), "element %d hides a NaN or infinity", (int)i);
        else if (isfinite(slope))
            CHECK(is_within(out->dtype, actual, expected[i], bound),
                  "element %d is %.9g; expected %.9g within %.3g", (int)i, actual, expected[i],
                  bound);
    }
    test_poison(out);
}
