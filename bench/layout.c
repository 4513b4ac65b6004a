/* Rows for the layout operators, and a sweep of the layouts that tend to be slow. */
#include "bench/bench.h"

static attnkit_status run_copy(const void *args) { return attnkit_copy(bench_context, args); }
static attnkit_status run_split(const void *args) { return attnkit_split_qkv(bench_context, args); }
static attnkit_status run_heads(const void *args)
{
    return attnkit_split_qkv_heads(bench_context, args);
}
static attnkit_status run_20314(const void *args)
{
    return attnkit_bias_add_transform_20314(bench_context, args);
}

static void time_20314(attnkit_dtype dtype, int64_t b, int64_t s, int64_t h, int64_t d)
{
    const attnkit_bias_add_transform_20314_args args = {
        .struct_size = sizeof args,
        .x = bench_tensor(dtype, DIMS(b, s, 3, h, d)),
        .bias = bench_tensor(dtype, DIMS(3, h, d)),
        .out = bench_tensor(dtype, DIMS(3, b, h, s, d)),
    };
    bench_finish(run_20314, &args, 0, 2 * bench_bytes(&args.x));
}

static void time_copy(attnkit_tensor x, attnkit_tensor bias, attnkit_dtype dtype)
{
    const attnkit_copy_args args = {sizeof args, x, bias, bench_tensor(dtype, x.rank, x.shape)};
    bench_finish(run_copy, &args, 0, bench_bytes(&x) + bench_bytes(&args.out));
}

static void time_transpose(attnkit_dtype from, attnkit_dtype to, int64_t rows, int64_t columns)
{
    time_copy(attnkit_tensor_transpose(bench_tensor(from, DIMS(rows, columns)), 0, 1),
              (attnkit_tensor){0}, to);
}

/* Llama 3 8B's projection: 32 query heads and 8 KV heads of 128. */
static void time_splits(int64_t rows)
{
    if (bench_begin("split")) {
        const attnkit_split_qkv_args args = {.struct_size = sizeof args,
                                             .packed = bench_tensor(ATTNKIT_F32, DIMS(rows, 6144)),
                                             .q = bench_tensor(ATTNKIT_F32, DIMS(rows, 4096)),
                                             .k = bench_tensor(ATTNKIT_F32, DIMS(rows, 1024)),
                                             .v = bench_tensor(ATTNKIT_F32, DIMS(rows, 1024))};
        bench_finish(run_split, &args, 0, 2 * bench_bytes(&args.packed));
    }
    if (bench_begin("split-heads")) {
        const attnkit_split_qkv_heads_args args = {
            .struct_size = sizeof args,
            .packed = bench_tensor(ATTNKIT_F32, DIMS(rows, 6144)),
            .q = bench_tensor(ATTNKIT_F32, DIMS(32, rows, 128)),
            .k = bench_tensor(ATTNKIT_F32, DIMS(8, rows, 128)),
            .v = bench_tensor(ATTNKIT_F32, DIMS(8, rows, 128))};
        bench_finish(run_heads, &args, 0, 2 * bench_bytes(&args.packed));
    }
}

BENCH_FAMILY(layout)
{
    if (bench_begin("bias-20314"))
        time_20314(ATTNKIT_F32, 8, 512, 12, 64);
    if (bench_begin("bias-20314-f16"))
        time_20314(ATTNKIT_F16, 8, 512, 12, 64);
    time_splits(2048);
    if (bench_begin("transpose"))
        time_transpose(ATTNKIT_F32, ATTNKIT_F32, 4096, 4096);
    if (bench_begin("to-bf16"))
        time_copy(bench_tensor(ATTNKIT_F32, DIMS(4096, 4096)), (attnkit_tensor){0}, ATTNKIT_BF16);
    if (bench_begin("one-token"))
        time_20314(ATTNKIT_F32, 1, 1, 12, 64);
}

BENCH_SWEEP(copies)
{
    static const attnkit_dtype pairs[][2] = {
        {ATTNKIT_F32, ATTNKIT_F32}, {ATTNKIT_F16, ATTNKIT_F16}, {ATTNKIT_F32, ATTNKIT_BF16}};
    static const int64_t shapes[][2] = {{256, 256},  {1000, 999}, {1024, 1024},
                                        {3, 300000}, {300000, 3}, {3001, 3003}};
    static const int64_t head_sizes[] = {2, 4, 7, 20, 64};
    for (const attnkit_dtype(*pair)[2] = pairs; pair < pairs + 3; pair++) {
        const char *from = attnkit_dtype_name((*pair)[0]);
        const char *to = attnkit_dtype_name((*pair)[1]);
        for (int i = 0; i < 6; i++)
            if (bench_begin("transpose-%s-%s-%dx%d", from, to, (int)shapes[i][0],
                            (int)shapes[i][1]))
                time_transpose((*pair)[0], (*pair)[1], shapes[i][0], shapes[i][1]);
        for (int i = 0; i < 5; i++) {
            const int64_t d = head_sizes[i];
            if (bench_begin("heads-%s-%s-%d", from, to, (int)d))
                time_copy(attnkit_tensor_transpose(bench_tensor((*pair)[0], DIMS(65536 / d, 12, d)),
                                                   0, 1),
                          (attnkit_tensor){0}, (*pair)[1]);
        }
    }
    for (int i = 0; i < 5; i++)
        if (bench_begin("20314-%d", (int)head_sizes[i]))
            time_20314(ATTNKIT_F32, 2, 16384 / head_sizes[i], 12, head_sizes[i]);
    if (bench_begin("bias-per-row"))
        time_copy(bench_tensor(ATTNKIT_F32, DIMS(1000, 1000)),
                  bench_tensor(ATTNKIT_F32, DIMS(1000, 1)), ATTNKIT_F32);
}
