/* Rows on which the plain formulas cancel, overflow or underflow in f32. */
#include <float.h>

#include "norm/cases.h"

static void check_both(attnkit_isa isa, attnkit_tensor x, float eps)
{
    const attnkit_layer_norm_args args = {
        .x = x, .out = test_tensor(ATTNKIT_F32, x.rank, x.shape), .eps = eps, .has_eps = true};
    for (norm_kind kind = RMS; kind < NORM_KINDS; kind++) {
        const double *expected = expected_norm(kind, &args);
        CHECK_OK(run_norm(kind, test_context(isa, 1), args));
        /* Relative to the largest result even if that is small, as when eps outweighs the row. */
        double largest = 0;
        for (int64_t i = ref_count(&x) - 1; i >= 0; i--)
            largest = isfinite(expected[i]) ? fmax(largest, fabs(expected[i])) : largest;
        /* A result, a shift, a mean or a deviation below FLT_MIN counts as 0. Unless the row is
         * scaled, the last two would have been multiplied by at most 2^48. */
        const double flushed = 2 * FLT_MIN * (1 + fmin(0x1p48, 1 / sqrt((double)eps)));
        CHECK_WITHIN(&args.out, expected, TEST_TOLERANCE * largest + flushed);
    }
}

static attnkit_tensor row_around(rng *r, attnkit_dtype dtype, int64_t width, double mean,
                                 double spread)
{
    const attnkit_tensor x = test_tensor_any_layout(r, dtype, SHAPE(width));
    for (int64_t i = 0; i < width; i++) {
        const double value = fmin(fmax(mean + spread * rng_normal(r), -3e38), 3e38);
        ref_set_flat(&x, i, fabs(value) < FLT_MIN ? 0 : value);
    }
    return x;
}

KERNEL_TEST(norm, any_magnitude_mean_and_eps)
{
    for (int64_t round = 0; round < test_rounds(1500); round++) {
        rng r = rng_for_round(round);
        const double size = ldexp(rng_uniform(&r, 1, 2), (int)rng_int(&r, -126, 127));
        const double mean = (double)RNG_PICK(&r, 0, 1, -1) * size;
        const double spread = mean == 0 ? size : ldexp(size, (int)rng_int(&r, -26, 1));
        const float eps = rng_one_in(&r, 2) ? 0 : ldexpf(1, (int)rng_int(&r, -126, 127));
        const attnkit_dtype dtype = rng_one_in(&r, 4) ? ATTNKIT_BF16 : ATTNKIT_F32;
        check_both(isa, row_around(&r, dtype, rng_int(&r, 1, 90), mean, spread), eps);
        arena_reset();
    }
}

KERNEL_TEST(norm, a_large_mean_costs_nothing)
{
    rng r = rng_for_round(0);
    check_both(isa, row_around(&r, ATTNKIT_F32, 4099, 1e4, 1), 1e-5F);
    check_both(isa, row_around(&r, ATTNKIT_F32, 4099, -1e7, 1), 0);
    check_both(isa, row_around(&r, ATTNKIT_F16, 4099, 6e4, 100), 1e-5F);
}

KERNEL_TEST(norm, a_million_columns_lose_nothing)
{
    const int64_t width = test_is_reduced() ? 20011 : 1000003;
    const attnkit_tensor x = test_tensor(ATTNKIT_F32, SHAPE(width));
    test_fill_values(&x, VALUES(0.1, 0.3, 0.1));
    check_both(isa, x, 0);
    /* A running f32 sum would drop every later square. */
    ref_set_flat(&x, 0, 3000);
    check_both(isa, x, 0);
}

KERNEL_TEST(norm, a_constant_row_gives_the_bias)
{
    const double constants[] = {0, 0.1, -12345.678, 1e-30, 3e38};
    const float epsilons[] = {1e-5F, FLT_MIN, FLT_MAX};
    const attnkit_tensor x = test_tensor(ATTNKIT_F32, SHAPE(1031));
    attnkit_layer_norm_args args = {
        .x = x, .out = tensor_like(&x), .bias = tensor_like(&x), .has_eps = true};
    test_fill_values(&args.bias, VALUES(1, -2, 3));
    for (int64_t i = 0; i < COUNT_OF(constants) * COUNT_OF(epsilons); i++) {
        test_fill(&x, constants[i / COUNT_OF(epsilons)]);
        args.eps = epsilons[i % COUNT_OF(epsilons)];
        CHECK_OK(run_norm(LAYER, test_context(isa, 1), args));
        CHECK_SAME_BITS(&args.out, &args.bias);
    }
}

/* The last row of zeros is 0 / 0 when eps is 0. */
KERNEL_TEST(norm, nan_and_infinity_show_in_their_own_rows)
{
    for (attnkit_dtype dtype = ATTNKIT_F32; dtype <= ATTNKIT_BF16; dtype++) {
        const attnkit_tensor x = test_tensor(dtype, SHAPE(6, 3));
        test_fill_values(&x, VALUES(1, NAN, 3, 1, 2, 4, INFINITY, 2, 3, 5, 2, -4, INFINITY,
                                    -INFINITY, 1, 0, 0, 0));
        check_both(isa, x, 1e-5F);
        check_both(isa, x, 0);
    }
}

/* 256 + 1 is 256 in bf16, so both values of the row are equal. */
KERNEL_TEST(norm, the_residual_counts_as_stored)
{
    const attnkit_tensor x = test_list(ATTNKIT_F32, VALUES(1, 0));
    const attnkit_layer_norm_args args = {
        .x = x, .out = x, .residual = test_list(ATTNKIT_BF16, VALUES(256, 256))};
    CHECK_OK(run_norm(LAYER, test_context(isa, 1), args));
    CHECK_WITHIN(&x, ((double[]){0, 0}), 0);
}

KERNEL_TEST(norm, eps_has_a_default_for_each)
{
    const attnkit_tensor x = test_list(ATTNKIT_F32, VALUES(1e-3, -1e-3));
    const attnkit_layer_norm_args args = {.x = x, .out = tensor_like(&x)};
    CHECK_OK(run_norm(RMS, test_context(isa, 1), args));
    CHECK_CLOSE(&args.out, ((double[]){1 / sqrt(2), -1 / sqrt(2)}));
    CHECK_OK(run_norm(LAYER, test_context(isa, 1), args));
    CHECK_CLOSE(&args.out, ((double[]){1 / sqrt(11), -1 / sqrt(11)}));
}
