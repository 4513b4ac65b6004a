/* The error of linear attention over long sequences. docs/linear-attention.md derives the bound. */
#include "linear/cases.h"

enum { KEY_DIM = 8, VALUE_DIM = 3 };

typedef struct {
    double least_gate, greatest_gate;
    bool delta;
} regime;

/* Rows of a length that is 1 at most, after rounding too. */
static attnkit_tensor unit_rows(rng *r, int64_t tokens)
{
    const attnkit_tensor t = test_tensor(ATTNKIT_F32, SHAPE(1, 1, tokens, KEY_DIM));
    for (float *row = t.data; row < (float *)t.data + tokens * KEY_DIM; row += KEY_DIM) {
        double squares = 1e-3;
        for (int64_t d = 0; d < KEY_DIM; d++) {
            row[d] = (float)rng_uniform(r, -1, 1);
            squares += row[d] * row[d];
        }
        for (int64_t d = 0; d < KEY_DIM; d++)
            row[d] = (float)(row[d] / sqrt(squares));
    }
    return t;
}

static attnkit_tensor uniform(rng *r, int32_t rank, const int64_t *shape, double low, double high)
{
    const attnkit_tensor t = test_tensor(ATTNKIT_F32, rank, shape);
    for (int64_t i = 0, count = ref_count(&t); i < count; i++)
        ((float *)t.data)[i] = (float)rng_uniform(r, low, high);
    return t;
}

/* One head over many tokens, with no gates yet. */
static attnkit_linear_attention_args long_call(rng *r)
{
    const int64_t tokens = test_is_reduced() ? test_rounds(20000) : 100000;
    attnkit_linear_attention_args args = {
        .struct_size = sizeof args,
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, tokens, VALUE_DIM)),
    };
    args.q = unit_rows(r, tokens);
    args.k = unit_rows(r, tokens);
    args.v = uniform(r, SHAPE(1, 1, tokens, VALUE_DIM), -2, 2);
    return args;
}

static double error_bound(const regime *g, int64_t tokens, double magnitude)
{
    const double memory = fmin((double)tokens, 1 / (1 - g->greatest_gate));
    const double per_token = 8 + (g->delta ? KEY_DIM + 16 : 0);
    return 0x1p-24 * magnitude * (per_token * (memory + 8) + KEY_DIM + 16);
}

/* Runs one sequence as calls of `length` tokens, from the state that `state_out` holds. */
static void run_in_calls(attnkit_isa isa, const attnkit_linear_attention_args *whole,
                         int64_t length)
{
    attnkit_linear_attention_args args = *whole;
    attnkit_tensor *views[] = {&args.q,     &args.k,         &args.v,   &args.out,
                               &args.decay, &args.log_decay, &args.beta};
    for (int64_t i = 0; i < COUNT_OF(views); i++) {
        if (views[i]->shape[2] == 1) /* a steady gate */
            views[i]->strides[2] = 0;
        views[i]->shape[2] = views[i]->dtype ? length : 0;
    }
    args.state_in = args.state_out;
    attnkit_context *context = test_context(isa, 1);
    for (int64_t token = 0; token < whole->q.shape[2]; token += length) {
        CHECK_OK(attnkit_linear_attention(context, &args));
        for (int64_t i = 0; i < COUNT_OF(views); i++)
            if (views[i]->dtype)
                views[i]->data = (char *)views[i]->data + length * views[i]->strides[2];
    }
}

KERNEL_TEST(linear, error_after_100000_tokens_is_within_its_bound)
{
    /* The steady gate is where a rounded product of gates would drift. */
    static const regime regimes[] = {{0.9, 0.99, false},
                                     {0.9, 0.99, true},
                                     {0.99997, 0.99997, false},
                                     {1, 1, false},
                                     {1, 1, true}};
    rng r = rng_for_round(0);
    attnkit_linear_attention_args args = long_call(&r);
    const int64_t tokens = args.q.shape[2];
    args.state_out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, KEY_DIM, VALUE_DIM));
    args.scale = 1;
    const attnkit_tensor beta = uniform(&r, SHAPE(1, 1, tokens), 0, 1);
    double *out = test_doubles_like(&args.out);
    double *state = test_doubles_like(&args.state_out);
    for (const regime *g = regimes; g < regimes + COUNT_OF(regimes); g++) {
        test_describe("gates up to %g%s", g->greatest_gate, g->delta ? ", delta" : "");
        args.decay = uniform(&r, SHAPE(1, 1, tokens, KEY_DIM), g->least_gate, g->greatest_gate);
        args.beta = g->delta ? beta : (attnkit_tensor){0};
        const double bound = error_bound(g, tokens, ref_linear_attention(&args, out, state));
        for (int by_token = 0; by_token < 2; by_token++) {
            test_poison(&args.out);
            test_fill(&args.state_out, 0);
            run_in_calls(isa, &args, by_token ? 1 : tokens);
            CHECK_WITHIN(&args.out, out, bound);
            CHECK_WITHIN(&args.state_out, state, bound);
            /* Roundings mostly cancel, so the tolerance of short sequences holds too. */
            CHECK_CLOSE(&args.out, out);
        }
    }
    arena_reset();
}

/* Each token's multiplier rounds the same way, so a chunk's decay has to come from the logs. */
KERNEL_TEST(linear, steady_log_decay_does_not_drift_in_a_prefill)
{
    rng r = rng_for_round(0);
    attnkit_linear_attention_args args = long_call(&r);
    args.log_decay = uniform(&r, SHAPE(1, 1, 1, KEY_DIM), -1e-4, -1e-5);
    check_linear_call(test_context(isa, 1), &args);
    args.log_decay = uniform(&r, SHAPE(1, 1, 1, 1), -1e-4, -1e-4);
    check_linear_call(test_context(isa, 1), &args);
    arena_reset();
}

static attnkit_tensor normal(rng *r, int32_t rank, const int64_t *shape, double deviation)
{
    const attnkit_tensor t = test_tensor(ATTNKIT_F32, rank, shape);
    for (int64_t i = 0, count = ref_count(&t); i < count; i++)
        ((float *)t.data)[i] = (float)(deviation * rng_normal(r));
    return t;
}

/* Unit-normal q, k and v for one head. */
static attnkit_linear_attention_args normal_call(rng *r, int64_t tokens, int64_t key_dim,
                                                 int64_t value_dim)
{
    attnkit_linear_attention_args args = {.struct_size = sizeof args, .scale = 1};
    args.q = normal(r, SHAPE(1, 1, tokens, key_dim), 1);
    args.k = normal(r, SHAPE(1, 1, tokens, key_dim), 1);
    args.v = normal(r, SHAPE(1, 1, tokens, value_dim), 1);
    args.out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, tokens, value_dim));
    args.state_out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, key_dim, value_dim));
    return args;
}

typedef struct {
    double value;
    bool is_log;
} steady_gate;

/* With several channels, the second forgets quickly, so that one vector holds both sorts. */
static void set_gate(attnkit_linear_attention_args *args, steady_gate gate, int64_t channels)
{
    const attnkit_tensor t = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 1, channels));
    test_fill(&t, gate.value);
    if (channels > 1)
        ((float *)t.data)[1] = -0.5F;
    args->decay = args->log_decay = (attnkit_tensor){0};
    *(gate.is_log ? &args->log_decay : &args->decay) = t;
}

KERNEL_TEST(linear, a_gate_near_1_does_not_drift_token_by_token)
{
    static const steady_gate gates[] = {{-1e-6, true}, {0.9999999, false}};
    rng r = rng_for_round(0);
    attnkit_linear_attention_args args = normal_call(&r, test_rounds(100000), KEY_DIM, VALUE_DIM);
    double *out = test_doubles_like(&args.out);
    for (int64_t i = 0; i < COUNT_OF(gates); i++) {
        test_describe("gate %.8g", gates[i].value);
        set_gate(&args, gates[i], 1);
        ref_linear_attention(&args, out, NULL);
        test_fill(&args.state_out, 0);
        run_in_calls(isa, &args, 1);
        CHECK_CLOSE(&args.out, out);
    }
    arena_reset();
}

/* Products of such values have no low bits to sway a rounding. */
static void keep_bf16_bits(const attnkit_tensor *t)
{
    float *values = t->data;
    for (int64_t i = 0, count = ref_count(t); i < count; i++) {
        int exponent;
        const float mantissa = frexpf(values[i], &exponent);
        values[i] = ldexpf(rintf(256 * mantissa), exponent - 8);
    }
}

static double largest_of(const double *values, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(values[i]));
    return largest;
}

/* A rounding is at most 2^-24 of the largest element, with a deviation of 0.58 of that. So n which
 * lean no way stay within 4 sqrt(n) of it, at 7 deviations, where n that lean one way reach n / 2.
 * A token or chunk takes two. A lean shows in a few hundred calls, given a state as large as
 * 100,000 tokens would make it. */
static void check_roundings_cancel(attnkit_isa isa, rng *r, steady_gate gate, int64_t length)
{
    const int64_t calls = length > 100 ? 2 : 400;
    const int64_t key_dim = RNG_PICK(r, 4, 8, 17);
    const int64_t value_dim = RNG_PICK(r, 2, 3, 9);
    attnkit_linear_attention_args args = normal_call(r, calls * length, key_dim, value_dim);
    set_gate(&args, gate, rng_one_in(r, 2) ? key_dim : 1);
    if (rng_one_in(r, 2)) {
        keep_bf16_bits(&args.k);
        keep_bf16_bits(&args.v);
    }
    if (rng_one_in(r, 2)) /* so small that the delta rule too keeps a long memory */
        args.beta = uniform(r, SHAPE(1, 1, calls * length), 1e-5, 1e-4);
    args.state_in = args.state_out =
        rng_one_in(r, 2)
            ? normal(r, SHAPE(1, 1, key_dim, value_dim), 300)
            : attnkit_tensor_transpose(normal(r, SHAPE(1, 1, value_dim, key_dim), 300), 2, 3);
    test_describe("gate %.8g in calls of %d", gate.value, (int)length);

    double *state = values_of(&args.state_in);
    double largest = largest_of(state, key_dim * value_dim);
    ref_linear_attention(&args, test_doubles_like(&args.out), state);
    largest = fmax(largest, largest_of(state, key_dim * value_dim));
    const bool takes_chunks = gate.value < (gate.is_log ? 0 : 1);
    const int64_t roundings = 2 * calls * (takes_chunks ? length / 8 + length % 8 : length);
    run_in_calls(isa, &args, length);
    CHECK_WITHIN(&args.state_out, state, 0x1p-24 * largest * 4 * sqrt((double)roundings));
}

KERNEL_TEST(linear, roundings_under_a_gate_near_1_cancel_in_calls_of_any_length)
{
    static const steady_gate gates[] = {{-2.9e-8, true},       {1 - 0x1p-24, false}, {-1e-6, true},
                                        {-1 + 0x1p-23, false}, {1 + 0x1p-23, false}, {1.7e-7, true},
                                        {-3.3e-9, true}};
    for (int64_t round = 0; round < test_rounds(160); round++) {
        rng r = rng_for_round(round);
        const steady_gate gate = gates[rng_int(&r, 0, COUNT_OF(gates) - 1)];
        check_roundings_cancel(isa, &r, gate, RNG_PICK(&r, 1, 3, 8, 10, 21, 1600));
        arena_reset();
    }
}

KERNEL_TEST(linear, an_infinite_state_stays_infinite_under_a_gate_near_1)
{
    static const steady_gate gates[] = {{-1e-6, true}, {1e-6, true}, {-0.9999999, false}};
    rng r = rng_for_round(0);
    for (int64_t i = 0; i < COUNT_OF(gates); i++)
        for (int64_t tokens = 1; tokens <= 9; tokens += 8) {
            attnkit_linear_attention_args args = normal_call(&r, tokens, 2, 1);
            set_gate(&args, gates[i], 2);
            args.state_in = args.state_out;
            test_fill(&args.state_in, INFINITY);
            check_linear_call(test_context(isa, 1), &args);
        }
    arena_reset();
}
