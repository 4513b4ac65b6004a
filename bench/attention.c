/* Attention: the standard rows, and sweeps that look for cliffs between them. */
#include <math.h>

#include "bench/bench.h"
#include "reference/values.h"

typedef struct {
    const char *name;
    int64_t batch, heads, kv_heads, queries, keys, size;
    attnkit_dtype dtype;
    bool causal;
} shape;

static attnkit_status run(const void *args) { return attnkit_attention(bench_context, args); }

static attnkit_attention_args make_args(shape s)
{
    return (attnkit_attention_args){
        .struct_size = sizeof(attnkit_attention_args),
        .q = bench_tensor(ATTNKIT_F32, DIMS(s.batch, s.heads, s.queries, s.size)),
        .k = bench_tensor(s.dtype, DIMS(s.batch, s.kv_heads, s.keys, s.size)),
        .v = bench_tensor(s.dtype, DIMS(s.batch, s.kv_heads, s.keys, s.size)),
        .out = bench_tensor(ATTNKIT_F32, DIMS(s.batch, s.heads, s.queries, s.size)),
        .causal = s.causal,
    };
}

/* A causal row counts half its square. */
static void finish(shape s, const attnkit_attention_args *args)
{
    const double keys = (double)s.keys - (s.causal ? (double)s.queries / 2 : 0);
    bench_finish(run, args, 4 * keys * (double)(s.batch * s.heads * s.queries * s.size),
                 2 * (bench_bytes(&args->q) + bench_bytes(&args->k)));
}

static void time_shape(shape s)
{
    const attnkit_attention_args args = make_args(s);
    finish(s, &args);
}

/* The same values in memory whose axes `a` and `b` are swapped. */
static void swap_in_memory(attnkit_tensor *t, int32_t a, int32_t b)
{
    const attnkit_tensor swapped = attnkit_tensor_transpose(*t, a, b);
    *t = attnkit_tensor_transpose(attnkit_tensor_view(t->data, t->dtype, 4, swapped.shape, NULL), a,
                                  b);
}

static void time_token_major(shape s)
{
    attnkit_attention_args args = make_args(s);
    swap_in_memory(&args.q, 1, 2);
    swap_in_memory(&args.k, 1, 2);
    swap_in_memory(&args.v, 1, 2);
    swap_in_memory(&args.out, 1, 2);
    finish(s, &args);
}

static void time_paged(shape s, int64_t page_size)
{
    const int64_t pages = s.keys / page_size;
    attnkit_attention_args args = make_args(
        (shape){"", pages, s.heads, s.kv_heads, s.queries, page_size, s.size, s.dtype, 0});
    args.q.shape[0] = args.out.shape[0] = 1;
    args.kv_lens = attnkit_tensor_1d(&s.keys, ATTNKIT_I64, 1);
    uint32_t *table = bench_tensor(ATTNKIT_I32, DIMS(pages)).data;
    args.page_table = attnkit_tensor_2d(table, ATTNKIT_I32, 1, pages);
    for (uint32_t i = 0; i < pages; i++) { /* a shuffle, driven by the random bits that it held */
        const uint32_t other = table[i] % (i + 1);
        table[i] = table[other];
        table[other] = i;
    }
    finish(s, &args);
}

/* All keys but the first score `score`. Far below 0, their weights would be subnormal. */
static void time_weights(double score)
{
    const shape s = {"", 1, 8, 8, 64, 4097, 64, ATTNKIT_F32, false};
    attnkit_attention_args args = make_args(s);
    args.scale = 1;
    for (int64_t i = 0; i < ref_count(&args.q); i++)
        ((float *)args.q.data)[i] = i % s.size == 0 ? 1 : 0;
    for (int64_t key = 0; key < s.kv_heads * s.keys; key++)
        ((float *)args.k.data)[key * s.size] = key % s.keys ? (float)score : 0;
    finish(s, &args);
}

BENCH_FAMILY(attention)
{
    static const shape rows[] = {
        {"minilm", 32, 12, 12, 64, 64, 32, ATTNKIT_F32, false},
        {"bert", 4, 12, 12, 512, 512, 64, ATTNKIT_F32, false},
        {"gpt2", 1, 12, 12, 1024, 1024, 64, ATTNKIT_F32, true},
        {"llama", 1, 32, 8, 2048, 2048, 128, ATTNKIT_F32, true},
        {"llama-f16", 1, 32, 8, 2048, 2048, 128, ATTNKIT_F16, true},
        {"llama-bf16", 1, 32, 8, 2048, 2048, 128, ATTNKIT_BF16, true},
        {"prefill-q8", 1, 32, 8, 1024, 1024, 128, ATTNKIT_Q8_0, true},
        {"gqa", 1, 32, 8, 1, 16384, 128, ATTNKIT_F32, false},
        {"gqa-f16", 1, 32, 8, 1, 16384, 128, ATTNKIT_F16, false},
        {"gqa-bf16", 1, 32, 8, 1, 16384, 128, ATTNKIT_BF16, false},
        {"mqa-f16", 1, 8, 1, 1, 16384, 256, ATTNKIT_F16, false},
        {"mqa-bf16", 1, 8, 1, 1, 16384, 256, ATTNKIT_BF16, false},
        {"mha", 1, 32, 32, 1, 4096, 128, ATTNKIT_F32, false},
        {"small", 1, 9, 3, 1, 512, 64, ATTNKIT_F32, false},
        {"decode-q8", 1, 32, 8, 1, 16384, 128, ATTNKIT_Q8_0, false},
        {"decode-q4", 1, 32, 8, 1, 16384, 128, ATTNKIT_Q4_0, false},
        {"call-overhead", 1, 1, 1, 1, 1, 16, ATTNKIT_F32, false},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (bench_begin("%s", rows[i].name))
            time_shape(rows[i]);
    if (bench_begin("paged"))
        time_paged((shape){"", 1, 32, 8, 1, 16384, 128, ATTNKIT_F16, false}, 16);
    if (bench_begin("paged-by-token"))
        time_paged((shape){"", 1, 32, 8, 1, 16384, 128, ATTNKIT_F16, false}, 1);
    static const shape token_major[] = {
        {"minilm", 32, 12, 12, 64, 64, 32, ATTNKIT_F32, false},
        {"gqa-f16", 1, 32, 8, 1, 16384, 128, ATTNKIT_F16, false},
        {"gqa-f16-64", 1, 32, 8, 1, 32768, 64, ATTNKIT_F16, false},
        {"mha", 1, 32, 32, 1, 4096, 128, ATTNKIT_F32, false},
    };
    for (size_t i = 0; i < sizeof token_major / sizeof *token_major; i++)
        if (bench_begin("%s-token-major", token_major[i].name))
            time_token_major(token_major[i]);
    if (bench_begin("weights-ordinary"))
        time_weights(-1);
    if (bench_begin("weights-subnormal"))
        time_weights(-95);
}

static void time_narrow(shape s, attnkit_precision precision, const char *label)
{
    if (!bench_begin("%s/%s/%s", s.name, attnkit_dtype_name(s.dtype), label))
        return;
    attnkit_attention_args args = make_args(s);
    args.precision = (int32_t)precision;
    finish(s, &args);
}

/* Rows "narrow_attention/<shape>/<cache>/<precision>". Their limit is still f32's. */
BENCH_SWEEP(narrow_attention)
{
    static const shape rows[] = {
        {"minilm", 32, 12, 12, 64, 64, 32, ATTNKIT_F32, false},
        {"bert", 4, 12, 12, 512, 512, 64, ATTNKIT_F16, false},
        {"llama", 1, 32, 8, 1024, 1024, 128, ATTNKIT_F16, true},
        {"llama", 1, 32, 8, 1024, 1024, 128, ATTNKIT_Q8_0, true},
        {"gqa", 1, 32, 8, 1, 16384, 128, ATTNKIT_F16, false},
        {"gqa", 1, 32, 8, 1, 16384, 128, ATTNKIT_Q8_0, false},
        {"gqa", 1, 32, 8, 1, 16384, 128, ATTNKIT_Q4_0, false},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        time_narrow(rows[i], ATTNKIT_PRECISION_F32, "f32");
        time_narrow(rows[i], ATTNKIT_PRECISION_F16, "f16");
        time_narrow(rows[i], ATTNKIT_PRECISION_INT8, "int8");
    }
}

static const shape prefill = {"prefill", 1, 8, 8, 1024, 1024, 64, ATTNKIT_F32, true};
static const shape decode = {"decode", 1, 16, 4, 1, 2048, 128, ATTNKIT_F16, false};

static void sweep_sizes(shape base)
{
    static const int sizes[] = {16, 17, 24, 32, 40, 48, 63, 64, 72, 80, 96, 100, 128, 192, 256};
    shape s = base;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        s.size = sizes[i];
        if (bench_begin("%s/size-%d", s.name, sizes[i]))
            time_shape(s);
    }
    s = base;
    static const attnkit_dtype dtypes[] = {ATTNKIT_F32, ATTNKIT_F16, ATTNKIT_BF16, ATTNKIT_Q8_0,
                                           ATTNKIT_Q4_0};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        s.dtype = dtypes[i];
        if (bench_begin("%s/dtype-%s", s.name, attnkit_dtype_name(s.dtype)))
            time_shape(s);
    }
    s = base;
    s.keys = base.keys - 1;
    s.queries = base.queries > 1 ? s.keys : 1;
    if (bench_begin("%s/odd-length", s.name))
        time_shape(s);
    s = base;
    s.keys *= 10;
    if (bench_begin("%s/ten-times-the-keys", s.name))
        time_shape(s);
}

static void sweep_layouts(shape s)
{
    if (bench_begin("%s/layout-token-major", s.name))
        time_token_major(s);
    if (bench_begin("%s/layout-transposed-k", s.name)) {
        attnkit_attention_args args = make_args(s);
        swap_in_memory(&args.k, 2, 3);
        finish(s, &args);
    }
}

/* The causal flag as a tensor, or a mask that hides every seventh key and so mixes every tile. */
static void time_mask(shape s, attnkit_dtype dtype, bool scattered)
{
    attnkit_attention_args args = make_args(s);
    args.causal = s.causal && scattered;
    args.mask = bench_tensor(dtype, DIMS(s.queries, s.keys));
    for (int64_t i = 0; i < s.queries; i++)
        for (int64_t j = 0; j < s.keys; j++) {
            const bool kept = scattered ? (i + j) % 7 != 0 : j <= i + s.keys - s.queries;
            const double addend = kept ? 0 : -INFINITY;
            ref_set(&args.mask, AT(i, j), dtype == ATTNKIT_BOOL ? kept : addend);
        }
    finish(s, &args);
}

static void sweep_options(shape s)
{
    static const attnkit_dtype dtypes[] = {ATTNKIT_BOOL, ATTNKIT_F32, ATTNKIT_F16};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        if (bench_begin("%s/mask-causal-%s", s.name, attnkit_dtype_name(dtypes[i])))
            time_mask(s, dtypes[i], false);
        if (bench_begin("%s/mask-scattered-%s", s.name, attnkit_dtype_name(dtypes[i])))
            time_mask(s, dtypes[i], true);
    }
    if (bench_begin("%s/option-softcap", s.name)) {
        attnkit_attention_args args = make_args(s);
        args.softcap = 50;
        finish(s, &args);
    }
    if (bench_begin("%s/option-alibi", s.name)) {
        attnkit_attention_args args = make_args(s);
        args.alibi_slopes = bench_tensor(ATTNKIT_F32, DIMS(s.heads));
        finish(s, &args);
    }
}

BENCH_SWEEP(attention_sweep)
{
    const shape bases[] = {prefill, decode};
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        sweep_sizes(bases[i]);
        sweep_layouts(bases[i]);
        sweep_options(bases[i]);
    }
    for (int count = 1; count <= 64; count += count < 20 ? 1 : 4) {
        if (bench_begin("queries-%d", count))
            time_shape((shape){"", 1, 8, 8, count, 2048, 128, ATTNKIT_F16, true});
        if (count <= 16 && bench_begin("group-%d", count))
            time_shape((shape){"", 1, INT64_C(4) * count, 4, 1, 2048, 64, ATTNKIT_F16, false});
    }
}
