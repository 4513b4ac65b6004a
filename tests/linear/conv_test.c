/* The causal convolution. */
#include "linear/cases.h"

static attnkit_causal_conv_args random_conv_call(rng *r, bool serving)
{
    const int64_t channels = rng_one_in(r, 20) ? RNG_PICK(r, 513, 600) : rng_int(r, 0, 80);
    const int64_t width = channels < 20 && rng_one_in(r, 3) ? 40 : rng_int(r, 1, 5);
    const random_sequences s =
        make_sequences(r, channels < 40 ? 70 : 6, serving, SHAPE(0, width - 1, channels));
    attnkit_causal_conv_args a = {
        .struct_size = sizeof a,
        .state_in = s.state_in,
        .state_out = s.state_out,
        .q_starts = s.starts,
        .state_slots = s.slots,
        .save_slots = s.saves,
        .activation = rng_one_in(r, 2) ? ATTNKIT_CONV_SILU : ATTNKIT_CONV_IDENTITY,
    };
    a.x = test_input(r, rng_float_dtype(r), SHAPE(s.batch, s.tokens, channels));
    a.weight = test_input(r, rng_float_dtype(r), SHAPE(channels, width));
    a.out = test_tensor_any_layout(r, rng_float_dtype(r), SHAPE(s.batch, s.tokens, channels));
    if (rng_one_in(r, 2))
        a.bias = test_input(r, rng_float_dtype(r), SHAPE(channels));
    test_describe("N %d, T %d, C %d, W %d", (int)s.count, (int)s.tokens, (int)channels, (int)width);
    return a;
}

static void last_tap_takes_the_current_token(attnkit_isa isa)
{
    const attnkit_tensor state = test_tensor(ATTNKIT_F32, SHAPE(1, 2, 1));
    const attnkit_causal_conv_args args = {
        .struct_size = sizeof args,
        .x = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 1)),
        .weight = test_tensor(ATTNKIT_F32, SHAPE(1, 3)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 1)),
        .state_in = state,
        .state_out = state,
    };
    test_fill_values(&state, VALUES(1, 2));
    test_fill(&args.x, 3);
    test_fill_values(&args.weight, VALUES(100, 10, 1));
    CHECK_OK(attnkit_causal_conv(test_context(isa, 1), &args));
    CHECK_WITHIN(&args.out, ((const double[]){123}), 0);
    CHECK_WITHIN(&state, ((const double[]){2, 3}), 0);
}

KERNEL_TEST(linear_conv, calls_match_the_reference)
{
    last_tap_takes_the_current_token(isa);
    for (int64_t round = 0; round < test_rounds(400); round++) {
        rng r = rng_for_round(round);
        const attnkit_causal_conv_args args = random_conv_call(&r, true);
        attnkit_context *context = test_host_context(isa, (int32_t)rng_int(&r, 1, 4));
        size_t size = 0;
        CHECK_OK(attnkit_causal_conv_workspace_size(context, &args, &size));
        test_give_workspace(context, size);

        double *out = test_doubles_like(&args.out);
        double *states = values_of(&args.state_out);
        ref_causal_conv(&args, out, states);
        CHECK_OK(attnkit_causal_conv(context, &args));
        CHECK_CLOSE(&args.out, out);
        if (states)
            CHECK_WITHIN(&args.state_out, states, 0);
        arena_reset();
    }
}

KERNEL_TEST(linear_conv, long_filters_keep_their_small_terms)
{
    enum { CHANNELS = 67, WIDTH = 16387 };
    rng r = rng_for_round(0);
    const attnkit_causal_conv_args args = {
        .struct_size = sizeof args,
        .x = test_input(&r, ATTNKIT_F32, SHAPE(1, 2, CHANNELS)),
        .weight = test_tensor(ATTNKIT_F32, SHAPE(CHANNELS, WIDTH)),
        .bias = test_input(&r, ATTNKIT_F32, SHAPE(CHANNELS)),
        .state_in = test_tensor(ATTNKIT_F32, SHAPE(1, WIDTH - 1, CHANNELS)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 2, CHANNELS)),
    };
    test_fill(&args.weight, 0x1p-10);
    test_fill(&args.state_in, 0.1);
    double *expected = test_doubles_like(&args.out);
    ref_causal_conv(&args, expected, NULL);
    CHECK_OK(attnkit_causal_conv(test_context(isa, 1), &args));
    CHECK_CLOSE(&args.out, expected);
}

KERNEL_TEST(linear_conv, bits_depend_on_neither_splits_nor_threads)
{
    for (int64_t round = 0; round < test_rounds(120); round++) {
        rng r = rng_for_round(round);
        const attnkit_causal_conv_args args = random_conv_call(&r, false);
        attnkit_causal_conv_args whole = args;
        whole.out = test_clone(&args.out);
        whole.state_out = test_clone(&args.state_out);
        CHECK_OK(attnkit_causal_conv(test_context(isa, 1), &whole));

        attnkit_causal_conv_args part = args;
        int64_t done = 0;
        do {
            const int64_t stop = rng_int(&r, done, args.x.shape[1]);
            part.x = attnkit_tensor_slice(args.x, 1, done, stop);
            part.out = attnkit_tensor_slice(args.out, 1, done, stop);
            CHECK_OK(attnkit_causal_conv(test_context(isa, (int32_t)RNG_PICK(&r, 2, 3, 8)), &part));
            part.state_in = part.state_out;
            done = stop;
        } while (done < args.x.shape[1]);
        CHECK_SAME_BITS(&args.out, &whole.out);
        CHECK_SAME_BITS(&args.state_out, &whole.state_out);
        arena_reset();
    }
}
