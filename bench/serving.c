/* Rows for the companions of attention, on 32 query heads and 8 KV heads of 128. */
#include "bench/bench.h"

enum { HEADS = 32, KV_HEADS = 8, HEAD_SIZE = 128, PAGE_SIZE = 16 };

static attnkit_status run_append(const void *args)
{
    return attnkit_kv_append(bench_context, args);
}
static attnkit_status run_rope(const void *args) { return attnkit_rope(bench_context, args); }
static attnkit_status run_merge(const void *args)
{
    return attnkit_merge_attention(bench_context, args);
}

static attnkit_tensor token_major(int64_t heads, int64_t tokens)
{
    return attnkit_tensor_transpose(bench_tensor(ATTNKIT_F32, DIMS(1, tokens, heads, HEAD_SIZE)), 1,
                                    2);
}

static void time_append(attnkit_dtype dtype, int32_t tokens)
{
    int32_t *slots = bench_alloc(tokens * (int64_t)sizeof *slots);
    for (int32_t t = 0; t < tokens; t++)
        slots[t] = t;
    const int64_t pages = tokens / PAGE_SIZE + 1;
    const attnkit_kv_append_args args = {
        .struct_size = sizeof args,
        .k_cache = bench_tensor(dtype, DIMS(pages, KV_HEADS, PAGE_SIZE, HEAD_SIZE)),
        .v_cache = bench_tensor(dtype, DIMS(pages, KV_HEADS, PAGE_SIZE, HEAD_SIZE)),
        .k = token_major(KV_HEADS, tokens),
        .v = token_major(KV_HEADS, tokens),
        .slots = attnkit_tensor_1d(slots, ATTNKIT_I32, tokens),
    };
    attnkit_tensor written = args.k;
    written.dtype = dtype;
    bench_finish(run_append, &args, 0, 2 * (bench_bytes(&args.k) + bench_bytes(&written)));
}

static void time_rope(int64_t tokens, bool interleaved)
{
    const attnkit_rope_args args = {.struct_size = sizeof args,
                                    .x = token_major(HEADS, tokens),
                                    .cos = bench_tensor(ATTNKIT_F32, DIMS(tokens, HEAD_SIZE / 2)),
                                    .sin = bench_tensor(ATTNKIT_F32, DIMS(tokens, HEAD_SIZE / 2)),
                                    .out = token_major(HEADS, tokens),
                                    .interleaved = interleaved};
    bench_finish(run_rope, &args, 0, 2 * bench_bytes(&args.x));
}

static void time_merge(int64_t tokens)
{
    attnkit_tensor outs[3];
    attnkit_tensor lses[3];
    for (int i = 0; i < 3; i++) {
        outs[i] = bench_tensor(ATTNKIT_F32, DIMS(1, HEADS, tokens, HEAD_SIZE));
        lses[i] = bench_tensor(ATTNKIT_F32, DIMS(1, HEADS, tokens));
    }
    const attnkit_merge_attention_args args = {.struct_size = sizeof args,
                                               .outs = outs,
                                               .lses = lses,
                                               .count = 2,
                                               .out = outs[2],
                                               .lse = lses[2]};
    bench_finish(run_merge, &args, 0, 3 * bench_bytes(&args.out));
}

BENCH_FAMILY(companions)
{
    static const attnkit_dtype dtypes[] = {ATTNKIT_F16, ATTNKIT_Q8_0, ATTNKIT_Q4_0};
    for (int32_t tokens = 1; tokens <= 512; tokens *= 512) {
        for (int i = 0; i < 3; i++)
            if (bench_begin("append-%s-%d", attnkit_dtype_name(dtypes[i]), tokens))
                time_append(dtypes[i], tokens);
        if (bench_begin("rope-%d", tokens))
            time_rope(tokens, false);
        if (bench_begin("rope-interleaved-%d", tokens))
            time_rope(tokens, true);
        if (bench_begin("merge-%d", tokens))
            time_merge(tokens);
    }
}
