/* Each activation against float64, over f32 bit patterns at a fixed stride.
 *
 * ATTNKIT_TEST_SWEEP_STRIDE sets the stride and prints the worst errors; 1 takes every value. */
#include <float.h>
#include <stdio.h>

#include "gemm/cases.h"

enum { BATCH = 4096 };

/* In units of 2^-24 x max(1, |result|): 1 is the most that rounding the exact result can cost. No
 * activation is more than a few roundings, an exp and a fit of about that accuracy. */
#define UNIT 0x1p-24
#define MOST_UNITS 6.0

typedef struct {
    double units;
    float at;
} worst_error;

/* Infinity counts as the next value after FLT_MAX, so that overflowing is a small error. */
static double bounded(double x) { return x > FLT_MAX ? 0x1p128 : x < -FLT_MAX ? -0x1p128 : x; }

/* The library's arithmetic treats a subnormal as 0. */
static float flushed(float x) { return fabsf(x) < FLT_MIN ? 0 : x; }

static double units_of_error(int32_t op, float x, float actual)
{
    const double expected = ref_step(op, x, 0);
    if (isnan(expected) || isnan(actual))
        return isnan(expected) && isnan(actual) ? 0 : INFINITY;
    const double size = fabs(bounded(expected));
    const double error = fabs(bounded(actual) - bounded(expected)) / UNIT;
    return size > 1 ? error / size : error;
}

static worst_error sweep(attnkit_context *context, int32_t op, int64_t stride)
{
    static float x[BATCH];
    static float y[BATCH];
    const attnkit_epilogue_step step = {.op = op};
    attnkit_gemm_args args = gemm_of_ones(1, BATCH, 0);
    args.bias = attnkit_tensor_1d(x, ATTNKIT_F32, BATCH);
    args.out = attnkit_tensor_2d(y, ATTNKIT_F32, 1, BATCH);
    gemm_set_epilogue(&args, &step, 1);
    worst_error worst = {0};
    for (int64_t first = 0; first <= UINT32_MAX; first += BATCH * stride) {
        for (int64_t i = 0; i < BATCH; i++) {
            const uint32_t bits = (uint32_t)(first + i * stride);
            memcpy(&x[i], &bits, sizeof bits);
        }
        CHECK_OK(attnkit_gemm(context, &args));
        for (int64_t i = 0; i < BATCH; i++) {
            const double units = units_of_error(op, flushed(x[i]), flushed(y[i]));
            if (units > worst.units)
                worst = (worst_error){units, x[i]};
        }
    }
    arena_reset();
    return worst;
}

KERNEL_TEST(gemm, activations_over_the_f32_range)
{
    const int64_t asked = test_setting("ATTNKIT_TEST_SWEEP_STRIDE", 0);
    const int64_t stride = asked > 0 ? asked : test_is_reduced() ? 262147 : 8191;
    for (int32_t op = ATTNKIT_STEP_RELU; op <= ATTNKIT_STEP_FLOOR; op++) {
        const worst_error worst = sweep(test_context(isa, 1), op, stride);
        const bool is_exact = op == ATTNKIT_STEP_RELU || op == ATTNKIT_STEP_FLOOR;
        if (asked > 0) {
            printf("%-7s %-10s %.2e at %.9g\n", attnkit_isa_name(isa), attnkit_step_name(op),
                   worst.units * UNIT, worst.at);
            (void)fflush(stdout);
        }
        CHECK(worst.units <= (is_exact ? 0 : MOST_UNITS), "%s of %.9g is off by %.3g",
              attnkit_step_name(op), worst.at, worst.units * UNIT);
    }
}
