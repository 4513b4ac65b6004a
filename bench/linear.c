/* Linear attention and the causal convolution. Inputs are token-major unless a row says not. */
#include <math.h>

#include "bench/bench.h"
#include "core/dtype.h"

typedef struct {
    int64_t batch, tokens, heads, dim;
    attnkit_dtype dtype; /* f32 if 0 */
    float decay;         /* if not 0: this gate throughout, and keys of 0 */
    bool delta;          /* with a log gate per head; GLA has a multiplier per channel */
    bool head_major, transposed_state, channel_logs, normalize, near_one;
} linear_row;

static attnkit_status run_linear(const void *args) { return attnkit_linear_attention(NULL, args); }
static attnkit_status run_conv(const void *args) { return attnkit_causal_conv(NULL, args); }

/* Random values spread evenly around `middle`. */
static attnkit_tensor spread(attnkit_tensor t, float middle, float reach)
{
    const char *end = (char *)t.data + (int64_t)bench_bytes(&t);
    for (char *at = t.data; at < end; at += ak_element_bytes(t.dtype))
        ak_store_float(t.dtype, at, middle + reach / 1.732F * ak_load_float(t.dtype, at));
    return t;
}

static attnkit_tensor tokens_of(const linear_row *row, int64_t width, float middle, float reach)
{
    const attnkit_dtype dtype = row->dtype ? row->dtype : ATTNKIT_F32;
    if (row->head_major)
        return spread(bench_tensor(dtype, DIMS(row->batch, row->heads, row->tokens, width)), middle,
                      reach);
    const attnkit_tensor t = bench_tensor(dtype, DIMS(row->batch, row->tokens, row->heads, width));
    return attnkit_tensor_transpose(spread(t, middle, reach), 1, 2);
}

static void time_linear(linear_row row)
{
    attnkit_tensor state = bench_tensor(ATTNKIT_F32, DIMS(row.batch, row.heads, row.dim, row.dim));
    if (row.transposed_state)
        state = attnkit_tensor_transpose(state, 2, 3);
    attnkit_linear_attention_args args = {
        .struct_size = sizeof args,
        .q = tokens_of(&row, row.dim, 0, 1),
        .k = tokens_of(&row, row.dim, 0, row.decay != 0 ? 0 : 1 / sqrtf((float)row.dim)),
        .v = tokens_of(&row, row.dim, 0, 1),
        .out = tokens_of(&row, row.dim, 0, 0),
        .state_in = state,
        .state_out = state,
        .normalize_qk = row.normalize,
    };
    if (row.decay != 0) {
        args.decay = tokens_of(&row, row.dim, row.decay, 0);
        args.state_out = bench_tensor(ATTNKIT_F32, state.rank, state.shape);
    } else if (row.near_one) {
        args.log_decay = tokens_of(&row, row.delta ? 1 : row.dim, -1e-4F, 9e-5F);
    } else if (row.delta || row.channel_logs) {
        args.log_decay = tokens_of(&row, row.channel_logs ? row.dim : 1, -0.1F, 0.09F);
    } else {
        args.decay = tokens_of(&row, row.dim, 0.9F, 0.09F);
    }
    if (row.delta) {
        args.beta = tokens_of(&row, 1, 0.5F, 0.4F);
        args.beta.rank = 3;
    }
    /* The state's bytes count once: it is written back to the lines that it was read from. */
    const double elements = (double)(row.batch * row.tokens * row.heads * row.dim * row.dim);
    const double gate_bytes = bench_bytes(args.decay.dtype ? &args.decay : &args.log_decay);
    bench_finish(run_linear, &args, (row.delta ? 6 : 4) * elements,
                 4 * bench_bytes(&args.q) + gate_bytes + bench_bytes(&state));
}

static void time_conv(int64_t batch, int64_t tokens, int64_t channels, attnkit_dtype dtype)
{
    const int64_t width = 4;
    const attnkit_tensor state = bench_tensor(ATTNKIT_F32, DIMS(batch, width - 1, channels));
    const attnkit_causal_conv_args args = {
        .struct_size = sizeof args,
        .x = bench_tensor(dtype, DIMS(batch, tokens, channels)),
        .weight = bench_tensor(dtype, DIMS(channels, width)),
        .out = bench_tensor(dtype, DIMS(batch, tokens, channels)),
        .state_in = state,
        .state_out = state,
        .activation = ATTNKIT_CONV_SILU,
    };
    bench_finish(run_conv, &args, 2.0 * (double)(batch * tokens * channels * width),
                 2 * bench_bytes(&args.x) + bench_bytes(&args.weight) + bench_bytes(&state));
}

#define SIZES(b, t, h, d) .batch = (b), .tokens = (t), .heads = (h), .dim = (d)

BENCH_FAMILY(linear)
{
    static const struct {
        const char *name;
        linear_row row;
    } rows[] = {
        {"gla-64", {SIZES(1, 1024, 32, 64)}},
        {"gla-128", {SIZES(1, 1024, 16, 128)}},
        {"delta-128", {SIZES(1, 1024, 16, 128), .delta = true}},
        {"gla-step", {SIZES(8, 1, 32, 128)}},
        {"delta-step", {SIZES(8, 1, 32, 128), .delta = true}},
        {"gla-step-transposed", {SIZES(8, 1, 32, 128), .transposed_state = true}},
        {"delta-step-transposed", {SIZES(8, 1, 32, 128), .delta = true, .transposed_state = true}},
        /* Ten times the tokens should take ten times as long. */
        {"gla-64-10240-tokens", {SIZES(1, 10240, 32, 64)}},
        {"delta-128-10240-tokens", {SIZES(1, 10240, 16, 128), .delta = true}},
        /* A state that decays past the subnormals should cost what a steady one does. */
        {"steady-state", {SIZES(1, 4000, 8, 64), .decay = 1.0F}},
        {"subnormal-state", {SIZES(1, 4000, 8, 64), .decay = 0.9F}},
        {"smallest", {SIZES(1, 1, 1, 8), .delta = true}},
    };
    for (int64_t i = 0; i < AK_COUNT_OF(rows); i++)
        if (bench_begin("%s", rows[i].name))
            time_linear(rows[i].row);
    if (bench_begin("conv-prefill"))
        time_conv(1, 1024, 8192, ATTNKIT_F32);
    if (bench_begin("conv-prefill-bf16"))
        time_conv(1, 1024, 8192, ATTNKIT_BF16);
    if (bench_begin("conv-step"))
        time_conv(8, 1, 8192, ATTNKIT_F32);
}

static void sweep_sizes(const char *rule, bool delta)
{
    static const int64_t dims[] = {16, 24, 32, 48, 63, 64, 72, 80, 96, 127, 128, 192, 256, 512};
    static const int64_t lengths[] = {1, 2, 4, 7, 8, 9, 15, 16, 31, 64};
    for (int64_t i = 0; i < AK_COUNT_OF(dims); i++) {
        const int64_t dim = dims[i];
        if (bench_begin("%s-dim-%d", rule, (int)dim))
            time_linear((linear_row){SIZES(1, 512, 1024 / dim, dim), .delta = delta});
        if (bench_begin("%s-step-dim-%d", rule, (int)dim))
            time_linear((linear_row){SIZES(4, 1, 4096 / dim, dim), .delta = delta});
    }
    for (int64_t i = 0; i < AK_COUNT_OF(lengths); i++)
        if (bench_begin("%s-tokens-%d", rule, (int)lengths[i]))
            time_linear((linear_row){SIZES(2, lengths[i], 32, 128), .delta = delta});
    for (int64_t tokens = 1; tokens <= 64; tokens *= 4)
        if (bench_begin("%s-near-1-tokens-%d", rule, (int)tokens))
            time_linear((linear_row){SIZES(2, tokens, 32, 128), .delta = delta, .near_one = true});
    for (int64_t heads = 1; heads <= 5; heads++)
        if (bench_begin("%s-heads-%d", rule, (int)heads))
            time_linear((linear_row){SIZES(1, 1024, heads, 128), .delta = delta});
}

static void sweep_forms(const char *rule, linear_row plain)
{
    static const char *const names[] = {"plain",      "f16",          "bf16",      "head-major",
                                        "transposed", "channel-logs", "normalized"};
    linear_row rows[] = {plain, plain, plain, plain, plain, plain, plain};
    rows[1].dtype = ATTNKIT_F16;
    rows[2].dtype = ATTNKIT_BF16;
    rows[3].head_major = true;
    rows[4].transposed_state = true;
    rows[5].channel_logs = true;
    rows[6].normalize = true;
    for (int64_t i = 0; i < AK_COUNT_OF(rows); i++)
        if (bench_begin("%s-form-%s", rule, names[i]))
            time_linear(rows[i]);
}

BENCH_SWEEP(linear_sweep)
{
    sweep_sizes("gla", false);
    sweep_sizes("delta", true);
    sweep_forms("gla", (linear_row){SIZES(1, 512, 32, 64)});
    sweep_forms("delta", (linear_row){SIZES(1, 512, 16, 128), .delta = true});
}
