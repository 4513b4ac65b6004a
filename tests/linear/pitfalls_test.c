/* Inputs that break other kernels for linear attention, each with its known result. */
#include <fenv.h>
#include <float.h>

#include "linear/cases.h"

static attnkit_tensor filled(int32_t rank, const int64_t *shape, int64_t count,
                             const double *values)
{
    const attnkit_tensor t = test_tensor(ATTNKIT_F32, rank, shape);
    test_fill_values(&t, count, values);
    return t;
}

/* One head with q = k = v = 1, and a scale that makes the output that of head size 1. */
static attnkit_linear_attention_args ones(int64_t tokens, int64_t key_dim, int64_t value_dim)
{
    return (attnkit_linear_attention_args){
        .struct_size = sizeof(attnkit_linear_attention_args),
        .q = filled(SHAPE(1, 1, tokens, key_dim), VALUES(1)),
        .k = filled(SHAPE(1, 1, tokens, key_dim), VALUES(1)),
        .v = filled(SHAPE(1, 1, tokens, value_dim), VALUES(1)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, tokens, value_dim)),
        .scale = 1 / (float)key_dim,
    };
}

static void check_output(const attnkit_linear_attention_args *args, int64_t token, double expected)
{
    const double actual = ref_get(&args->out, AT(0, 0, token, 0));
    CHECK(fabs(actual - expected) <= TEST_TOLERANCE * fmax(1, fabs(expected)),
          "token %" PRId64 " gives %.9g, not %.9g", token, actual, expected);
}

/* Four tokens take the sequential form, and twenty the matrix form too. */
static void reset_gate(attnkit_context *context, int64_t dim, int64_t tokens)
{
    attnkit_linear_attention_args args = ones(tokens, dim, 1);
    test_fill_values(&args.v, VALUES(1, 2, 3, 4));
    args.log_decay = filled(SHAPE(1, 1, tokens, 1), VALUES(0, 0, -INFINITY, 0));
    check_linear_call(context, &args);
    for (int64_t t = 0; t < 4; t++)
        check_output(&args, t, ((const double[]){1, 3, 3, 7})[t]);
}

static void steep_decay(attnkit_context *context, int64_t dim)
{
    attnkit_linear_attention_args args = ones(128, dim, 1);
    args.log_decay = filled(SHAPE(1, 1, 128, dim), VALUES(-2));
    check_linear_call(context, &args);
    check_output(&args, 127, 1.1565176);
    test_fill(&args.log_decay, -100);
    CHECK_OK(attnkit_linear_attention(context, &args));
    for (int64_t t = 0; t < 128; t++)
        check_output(&args, t, 1);
}

static void kept_beside_dropped_channels(attnkit_context *context)
{
    attnkit_linear_attention_args args = ones(20, 18, 1);
    args.log_decay = filled(SHAPE(1, 1, 20, 18), VALUES(0, -INFINITY));
    CHECK_OK(attnkit_linear_attention(context, &args));
    for (int64_t t = 0; t < 20; t++)
        check_output(&args, t, (double)(t + 2) / 2);
}

/* Products of these gates leave the range of f32, but the state does not. */
static void huge_gates(attnkit_context *context, int64_t dim)
{
    attnkit_linear_attention_args args = ones(16, dim, 1);
    test_fill(&args.v, 0);
    args.decay = filled(SHAPE(1, 1, 16, dim), VALUES(FLT_MAX));
    test_fill(&args.k, 2);
    args.beta = filled(SHAPE(1, 1, 1), VALUES(0.5));
    CHECK_OK(attnkit_linear_attention(context, &args));
    check_output(&args, 15, 0);

    args.beta = (attnkit_tensor){0};
    args.decay = filled(SHAPE(1, 1, 16, 1), VALUES(1e-30, 1e-30, 1e30, 1e30));
    args.state_in = filled(SHAPE(1, 1, dim, 1), VALUES(1e30));
    CHECK_OK(attnkit_linear_attention(context, &args));
    check_output(&args, 15, 1e30);
}

static void tiny_gate_on_a_huge_state(attnkit_context *context, int64_t dim)
{
    attnkit_linear_attention_args args = ones(16, dim, 1);
    args.decay = filled(SHAPE(1, 1, 16, 1), VALUES(1));
    ref_set(&args.decay, AT(0, 0, 3), 1e-25);
    args.state_in = filled(SHAPE(1, 1, dim, 1), VALUES(1e25));
    CHECK_OK(attnkit_linear_attention(context, &args));
    check_output(&args, 3, 2);
    check_output(&args, 15, 14);
}

static void state_orientation(attnkit_context *context, bool transposed)
{
    attnkit_linear_attention_args args = ones(1, 2, 3);
    args.scale = 1;
    test_fill_values(&args.k, VALUES(1, 2));
    test_fill_values(&args.v, VALUES(3, 4, 5));
    args.state_out =
        transposed ? attnkit_tensor_transpose(test_tensor(ATTNKIT_F32, SHAPE(1, 1, 3, 2)), 2, 3)
                   : test_tensor(ATTNKIT_F32, SHAPE(1, 1, 2, 3));
    CHECK_OK(attnkit_linear_attention(context, &args));
    args.state_in = args.state_out;
    test_fill(&args.k, 0);
    test_fill_values(&args.q, VALUES(0, 1));
    CHECK_OK(attnkit_linear_attention(context, &args));
    CHECK_WITHIN(&args.out, ((const double[]){6, 8, 10}), 0);

    test_fill(&args.q, 1);
    test_fill(&args.k, 1);
    test_fill(&args.v, INFINITY);
    check_linear_call(context, &args);
}

static void nan_stays_in_its_future(attnkit_context *context, bool delta)
{
    for (int64_t token = 0; token < 8; token++)
        for (int input = 0; input < 4; input++) {
            attnkit_linear_attention_args args = ones(10, 3, 2);
            args.decay = filled(SHAPE(1, 1, 10, 3), VALUES(0.5));
            if (delta)
                args.beta = filled(SHAPE(1, 1, 10), VALUES(0.25));
            const attnkit_tensor *inputs[] = {&args.q, &args.k, &args.v, &args.decay};
            ref_set(inputs[input], AT(0, 0, token, 1), NAN);
            check_linear_call(context, &args);
        }
}

/* A NaN or an infinity comes from the first state or from a token, and a later gate is 0. */
KERNEL_TEST(linear, a_gate_of_0_clears_any_state)
{
    for (int64_t round = 0; round < test_rounds(200); round++) {
        rng r = rng_for_round(round);
        const int64_t tokens = RNG_PICK(&r, 1, 3, 8, 21);
        const int64_t dim = RNG_PICK(&r, 3, 16, 20);
        const int64_t reset = rng_int(&r, 0, tokens - 1);
        const double bad = rng_one_in(&r, 2) ? NAN : INFINITY;
        attnkit_linear_attention_args args = ones(tokens, dim, dim);
        test_fill_normal(&r, &args.v);
        if (rng_one_in(&r, 2))
            args.beta = filled(SHAPE(1, 1, tokens), VALUES(0.03125));
        const bool are_logs = rng_one_in(&r, 2);
        attnkit_tensor *gates = are_logs ? &args.log_decay : &args.decay;
        *gates = filled(SHAPE(1, 1, tokens, RNG_PICK(&r, 1, dim)), VALUES(are_logs ? -0.5 : 0.5));
        const attnkit_tensor at_reset = attnkit_tensor_slice(*gates, 2, reset, reset + 1);
        test_fill(&at_reset, are_logs ? -INFINITY : 0);
        args.state_in = filled(SHAPE(1, 1, dim, dim), VALUES(1));
        args.state_out =
            rng_one_in(&r, 2) ? args.state_in : filled(SHAPE(1, 1, dim, dim), VALUES(1));
        if (rng_one_in(&r, 2)) {
            args.state_in = attnkit_tensor_transpose(args.state_in, 2, 3);
            args.state_out = attnkit_tensor_transpose(args.state_out, 2, 3);
        }
        const attnkit_tensor *sources[] = {&args.state_in, &args.k, &args.v};
        const int64_t source = reset ? rng_int(&r, 0, 2) : 0;
        ref_set(sources[source], AT(0, 0, source ? rng_int(&r, 0, reset - 1) : 1, 2), bad);

        double *state = values_of(&args.state_out);
        double *expected = test_doubles_like(&args.out);
        ref_linear_attention(&args, expected, state);
        CHECK_OK(attnkit_linear_attention(test_context(isa, 1), &args));
        const attnkit_tensor after = attnkit_tensor_slice(args.out, 2, reset, tokens);
        CHECK(isfinite(expected[reset * dim]), "the reference kept it");
        CHECK_CLOSE(&after, expected + reset * dim);
        CHECK_CLOSE(&args.state_out, state);
        arena_reset();
    }
}

static void decay_past_the_subnormals(attnkit_context *context)
{
    attnkit_linear_attention_args args = ones(4000, 1, 1);
    test_fill(&args.k, 0);
    args.decay = filled(SHAPE(1, 1, 1, 1), VALUES(0.9));
    args.state_in = args.state_out = filled(SHAPE(1, 1, 1, 1), VALUES(1));
    CHECK(fesetround(FE_UPWARD) == 0, "cannot set the rounding mode");
    CHECK_OK(attnkit_linear_attention(context, &args));
    volatile float smallest = FLT_MIN;
    CHECK(fegetround() == FE_UPWARD && smallest / 2 > 0, "the caller's mode has changed");
    CHECK(fesetround(FE_TONEAREST) == 0, "cannot set the rounding mode");
    check_output(&args, 9, pow(0.9, 10));
    CHECK_WITHIN(&args.state_out, ((const double[]){0}), 0);
}

KERNEL_TEST(linear, pitfalls)
{
    static const int64_t dims[] = {1, 17, 64};
    attnkit_context *context = test_context(isa, 1);
    for (int64_t i = 0; i < COUNT_OF(dims); i++) {
        test_describe("head size %" PRId64, dims[i]);
        reset_gate(context, dims[i], 4);
        reset_gate(context, dims[i], 20);
        steep_decay(context, dims[i]);
        huge_gates(context, dims[i]);
        tiny_gate_on_a_huge_state(context, dims[i]);
        arena_reset();
    }
    test_describe("fixed sizes");
    kept_beside_dropped_channels(context);
    state_orientation(context, false);
    state_orientation(context, true);
    nan_stays_in_its_future(context, false);
    nan_stays_in_its_future(context, true);
    decay_past_the_subnormals(context);
}
