/* Linear attention and the causal convolution. Inputs are token-major unless a row says not. */
#include <math.h>

#include "bench/bench.h"
#include "core/dtype.h"

#define DRAFT INT64_C(4) /* tokens */

/* What a row does with its states. */
typedef enum {
    IN_PLACE,
    STEP_BY_STEP, /* DRAFT calls of one token, which is what verifying them is to cost at most */
    SAVE_EVERY,   /* each token's, to a slot of its own */
    SAVE_ONE,     /* one from the middle, off a chunk's end, and the last in place */
} state_use;

typedef struct {
    int64_t batch, tokens, heads, dim;
    attnkit_dtype dtype; /* f32 if 0 */
    float decay;         /* if not 0: this gate throughout, and keys of 0 */
    bool delta;          /* with a log gate per head; GLA has a multiplier per channel */
    bool head_major, transposed_state, channel_logs, normalize, near_one;
    state_use use;
    int64_t layers; /* 1 if 0 */
} linear_row;

static attnkit_status run_linear(const void *args)
{
    return attnkit_linear_attention(bench_context, args);
}
static attnkit_status run_conv(const void *args)
{
    return attnkit_causal_conv(bench_context, args);
}

/* Several calls, which go round the layers. Each layer has its own states, and shares all else. */
typedef struct {
    const attnkit_linear_attention_args *linear; /* or null, for the convolution */
    const attnkit_causal_conv_args *conv;
    int64_t calls, layers, layer_bytes;
} call_series;

static attnkit_status run_series(const void *opaque)
{
    const call_series *series = opaque;
    attnkit_status status = ATTNKIT_OK;
    for (int64_t i = 0; i < series->calls && status == ATTNKIT_OK; i++) {
        if (!series->linear) {
            status = run_conv(series->conv);
            continue;
        }
        attnkit_linear_attention_args args = *series->linear;
        args.state_in.data = args.state_out.data =
            (char *)args.state_in.data + i % series->layers * series->layer_bytes;
        status = run_linear(&args);
    }
    return status;
}

static void finish_series(call_series series, state_use use, double flops, double bytes)
{
    series.calls = series.layers * (use == STEP_BY_STEP ? DRAFT : 1);
    if (series.calls > 1)
        bench_finish(run_series, &series, (double)series.calls * flops,
                     (double)series.calls * bytes);
    else if (series.linear)
        bench_finish(run_linear, series.linear, flops, bytes);
    else
        bench_finish(run_conv, series.conv, flops, bytes);
}

/* Sequence n starts from slot n. */
typedef struct {
    int64_t size;
    attnkit_tensor state_slots, save_slots;
} pool;

static pool pool_for(state_use use, int64_t batch, int64_t tokens)
{
    pool p = {.size = batch};
    if (use != SAVE_EVERY && use != SAVE_ONE)
        return p;
    int64_t *starts = bench_alloc(batch * (1 + tokens) * (int64_t)sizeof *starts);
    int64_t *saves = starts + batch;
    for (int64_t n = 0; n < batch; n++) {
        starts[n] = n;
        for (int64_t t = 0; t < tokens; t++)
            saves[n * tokens + t] = use == SAVE_EVERY || t == tokens / 2 + 2 ? p.size++
                                    : t == tokens - 1                        ? n
                                                                             : -1;
    }
    p.state_slots = attnkit_tensor_1d(starts, ATTNKIT_I64, batch);
    p.save_slots = attnkit_tensor_2d(saves, ATTNKIT_I64, batch, tokens);
    return p;
}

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
    const pool p = pool_for(row.use, row.batch, row.tokens);
    const int64_t layers = ak_max(row.layers, 1);
    attnkit_tensor state =
        bench_tensor(ATTNKIT_F32, DIMS(layers * p.size, row.heads, row.dim, row.dim));
    state.shape[0] = p.size;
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
        .state_slots = p.state_slots,
        .save_slots = p.save_slots,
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
    finish_series(
        (call_series){.linear = &args, .layers = layers, .layer_bytes = p.size * state.strides[0]},
        row.use, (row.delta ? 6 : 4) * elements,
        4 * bench_bytes(&args.q) + gate_bytes + bench_bytes(&state));
}

static void time_conv(int64_t batch, int64_t tokens, int64_t channels, attnkit_dtype dtype,
                      state_use use)
{
    const int64_t width = 4;
    const pool p = pool_for(use, batch, tokens);
    const attnkit_tensor state = bench_tensor(ATTNKIT_F32, DIMS(p.size, width - 1, channels));
    const attnkit_causal_conv_args args = {
        .struct_size = sizeof args,
        .x = bench_tensor(dtype, DIMS(batch, tokens, channels)),
        .weight = bench_tensor(dtype, DIMS(channels, width)),
        .out = bench_tensor(dtype, DIMS(batch, tokens, channels)),
        .state_in = state,
        .state_out = state,
        .state_slots = p.state_slots,
        .save_slots = p.save_slots,
        .activation = ATTNKIT_CONV_SILU,
    };
    finish_series((call_series){.conv = &args, .layers = 1}, use,
                  2.0 * (double)(batch * tokens * channels * width),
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
        time_conv(1, 1024, 8192, ATTNKIT_F32, IN_PLACE);
    if (bench_begin("conv-prefill-bf16"))
        time_conv(1, 1024, 8192, ATTNKIT_BF16, IN_PLACE);
    if (bench_begin("conv-step"))
        time_conv(8, 1, 8192, ATTNKIT_F32, IN_PLACE);
}

/* Each saving row follows the one that it is measured against. A step that is repeated on one layer
 * finds its state in cache; a model's finds it in memory, as the rows with 36 layers do. */
static const struct {
    const char *name;
    int64_t layers, batch, tokens;
    state_use use;
} saving_forms[] = {
    {"4-steps", 1, 1, 1, STEP_BY_STEP},
    {"verify-4", 1, 1, DRAFT, SAVE_EVERY},
    {"batch-4-steps", 1, 8, 1, STEP_BY_STEP},
    {"batch-verify-4", 1, 8, DRAFT, SAVE_EVERY},
    {"36-layers-4-steps", 36, 1, 1, STEP_BY_STEP},
    {"36-layers-verify-4", 36, 1, DRAFT, SAVE_EVERY},
    {"prompt", 1, 1, 1024, IN_PLACE},
    {"prompt-saving-one", 1, 1, 1024, SAVE_ONE},
};

static void time_saving(const char *rule, linear_row row)
{
    for (int64_t i = 0; i < AK_COUNT_OF(saving_forms); i++) {
        row.layers = saving_forms[i].layers;
        row.batch = saving_forms[i].batch;
        row.tokens = saving_forms[i].tokens;
        row.use = saving_forms[i].use;
        if (bench_begin("%s-%s", rule, saving_forms[i].name))
            time_linear(row);
    }
}

/* The sizes are Qwen3-Next's. */
BENCH_FAMILY(saving)
{
    time_saving("gla", (linear_row){.heads = 32, .dim = 128});
    time_saving("delta", (linear_row){.heads = 32, .dim = 128, .delta = true});
    time_saving("delta-transposed",
                (linear_row){.heads = 32, .dim = 128, .delta = true, .transposed_state = true});
    for (int64_t i = 0; i < AK_COUNT_OF(saving_forms); i++)
        if (saving_forms[i].layers == 1 && bench_begin("conv-%s", saving_forms[i].name))
            time_conv(saving_forms[i].batch, saving_forms[i].tokens, 8192, ATTNKIT_F32,
                      saving_forms[i].use);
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

/* For `make bench-cores`. */
BENCH_SWEEP(cores)
{
    static const linear_row rows[] = {
        {SIZES(1, 2048, 32, 64)},
        {SIZES(1, 1024, 32, 128), .delta = true},
        {SIZES(1, 2048, 16, 128), .delta = true},
        {SIZES(1, 4096, 4, 256), .delta = true},
    };
    for (const linear_row *row = rows; row < rows + AK_COUNT_OF(rows); row++)
        if (bench_begin("linear/%s-%d-tokens-%d-heads-of-%d", row->delta ? "delta" : "gla",
                        (int)row->tokens, (int)row->heads, (int)row->dim))
            time_linear(*row);
}
