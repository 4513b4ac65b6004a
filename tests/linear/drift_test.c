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

static void run_token_by_token(attnkit_context *context, const attnkit_linear_attention_args *whole)
{
    attnkit_linear_attention_args args = *whole;
    attnkit_tensor *views[] = {&args.q, &args.k, &args.v, &args.out, &args.decay, &args.beta};
    for (int64_t i = 0; i < COUNT_OF(views); i++)
        views[i]->shape[2] = 1;
    args.state_in = args.state_out;
    test_fill(&args.state_in, 0);
    for (int64_t token = 0; token < whole->q.shape[2]; token++) {
        CHECK_OK(attnkit_linear_attention(context, &args));
        for (int64_t i = 0; i < COUNT_OF(views); i++)
            if (views[i]->dtype)
                views[i]->data = (char *)views[i]->data + views[i]->strides[2];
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
            if (by_token)
                run_token_by_token(test_context(isa, 1), &args);
            else
                CHECK_OK(attnkit_linear_attention(test_context(isa, 1), &args));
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
