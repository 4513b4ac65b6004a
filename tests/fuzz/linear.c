#include "fuzz/calls.h"
#include "reference/linear_attention.h"

typedef struct {
    int64_t batch, tokens;
    attnkit_tensor starts, slots, saves, state_in, state_out;
} sequences;

/* The first size of `state_shape` is set here. */
static sequences fuzz_sequences(int32_t rank, int64_t *state_shape)
{
    const int64_t count = fuzz_size(3);
    sequences s = {.batch = count, .tokens = fuzz_size(20)};
    state_shape[0] = count;
    if (fuzz_flag()) {
        s.batch = 1;
        s.starts = fuzz_starts(count, s.tokens);
    }
    const bool saves = fuzz_flag();
    if (fuzz_flag()) {
        state_shape[0] += fuzz_below(3);
        s.slots = saves ? fuzz_indices(-1, state_shape[0] - 1, SHAPE(count))
                        : fuzz_distinct(count, state_shape[0]);
    }
    if (fuzz_flag())
        s.state_in = fuzz_input(ATTNKIT_F32, rank, state_shape);
    if (saves) {
        state_shape[0] = fuzz_size(8);
        s.saves = fuzz_some_distinct(state_shape[0], SHAPE(s.batch, s.tokens));
    }
    if (fuzz_below(4) < 3)
        s.state_out = fuzz_output(ATTNKIT_F32, rank, state_shape);
    return s;
}

/* Gates that keep the state bounded, as the accuracy bound needs: beta |k|^2 is at most 1. */
static void add_gates(attnkit_linear_attention_args *a, const sequences *s, int64_t heads,
                      int64_t key_size)
{
    const int64_t shape[] = {fuzz_or_one(s->batch), fuzz_or_one(heads), fuzz_or_one(s->tokens),
                             fuzz_or_one(key_size)};
    const int64_t kind = fuzz_below(3);
    if (kind == 1 || fuzz_rarely())
        a->decay = fuzz_between(0, 1, fuzz_float_dtype(), 4, shape);
    if (kind == 2)
        a->log_decay = fuzz_between(-4, 0, fuzz_float_dtype(), 4, shape);
    if (fuzz_flag())
        a->beta = fuzz_between(0, 1 / (double)(key_size + 1), fuzz_float_dtype(), 3, shape);
}

bool fuzz_linear_attention(void)
{
    fuzz_allow_long_axes();
    const int64_t heads = fuzz_size(4);
    const int64_t q_heads = fuzz_flag() ? 2 * heads : fuzz_divisor(heads);
    const int64_t key_size = fuzz_size(20);
    const int64_t value_size = fuzz_size(20);
    const sequences s = fuzz_sequences(4, (int64_t[]){0, heads, key_size, value_size});
    attnkit_linear_attention_args a = {
        .q = FUZZ_INPUT(s.batch, q_heads, s.tokens, key_size),
        .k = FUZZ_INPUT(s.batch, fuzz_divisor(heads), s.tokens, key_size),
        .v = FUZZ_INPUT(s.batch, heads, s.tokens, value_size),
        .out = FUZZ_OUTPUT(s.batch, q_heads > heads ? q_heads : heads, s.tokens, value_size),
        .state_in = s.state_in,
        .state_out = s.state_out,
        .q_starts = s.starts,
        .state_slots = s.slots,
        .save_slots = s.saves,
        .scale = fuzz_scalar(),
        .head_mapping = (int32_t)fuzz_integer(fuzz_flag()),
        .normalize_qk = fuzz_flag(),
        .has_scale = fuzz_rarely(),
        .reserved = {fuzz_rarely()},
    };
    add_gates(&a, &s, heads, key_size);

    size_t size;
    const attnkit_linear_attention_args *given = fuzz_hand_over(&a, sizeof a);
    fuzz_give_workspace(attnkit_linear_attention_workspace_size(fuzz_context, given, &size), &size);
    if (!fuzz_accepted(attnkit_linear_attention(fuzz_context, given)))
        return false;
    double *out = fuzz_doubles_like(&a.out);
    double *states = fuzz_doubles_like(&a.state_out);
    ref_linear_attention(&a, out, states);
    fuzz_expect(&a.out, out);
    fuzz_expect(&a.state_out, states);
    return true;
}

bool fuzz_causal_conv(void)
{
    fuzz_allow_long_axes();
    const int64_t channels = fuzz_size(40);
    const int64_t width = fuzz_size(6);
    const sequences s = fuzz_sequences(3, (int64_t[]){0, llabs(width - 1), channels});
    attnkit_causal_conv_args a = {
        .x = FUZZ_INPUT(s.batch, s.tokens, channels),
        .weight = FUZZ_INPUT(channels, width),
        .out = FUZZ_OUTPUT(s.batch, s.tokens, channels),
        .state_in = s.state_in,
        .state_out = s.state_out,
        .q_starts = s.starts,
        .state_slots = s.slots,
        .save_slots = s.saves,
        .activation = (int32_t)fuzz_integer(fuzz_flag()),
        .reserved = {fuzz_rarely()},
    };
    if (fuzz_flag())
        a.bias = FUZZ_INPUT(channels);

    size_t size;
    const attnkit_causal_conv_args *given = fuzz_hand_over(&a, sizeof a);
    fuzz_give_workspace(attnkit_causal_conv_workspace_size(fuzz_context, given, &size), &size);
    if (!fuzz_accepted(attnkit_causal_conv(fuzz_context, given)))
        return false;
    double *out = fuzz_doubles_like(&a.out);
    double *states = fuzz_doubles_like(&a.state_out);
    ref_causal_conv(&a, out, states);
    fuzz_expect(&a.out, out);
    fuzz_expect(&a.state_out, states);
    return true;
}
