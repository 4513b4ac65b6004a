/* Rows for rms_norm and layer_norm, from one token's to inputs larger than the caches. */
#include "bench/bench.h"

typedef enum { RMS, RMS_RESIDUAL, RMS_IN_PLACE, LAYER, LAYER_TRANSPOSED } variant;

static attnkit_status run_rms(const void *args) { return attnkit_rms_norm(bench_context, args); }
static attnkit_status run_layer(const void *args)
{
    return attnkit_layer_norm(bench_context, args);
}

static void time_rms(variant kind, attnkit_dtype dtype, int64_t rows, int64_t width)
{
    attnkit_rms_norm_args args = {.struct_size = sizeof args,
                                  .x = bench_tensor(dtype, DIMS(rows, width)),
                                  .weight = bench_tensor(dtype, DIMS(width))};
    args.out = kind == RMS_IN_PLACE ? args.x : bench_tensor(dtype, DIMS(rows, width));
    if (kind == RMS_RESIDUAL)
        args.residual = bench_tensor(dtype, DIMS(rows, width));
    bench_finish(run_rms, &args, 0, (kind == RMS_RESIDUAL ? 4 : 2) * bench_bytes(&args.x));
}

static void time_layer(variant kind, attnkit_dtype dtype, int64_t rows, int64_t width)
{
    const attnkit_layer_norm_args args = {
        .struct_size = sizeof args,
        .x = kind == LAYER ? bench_tensor(dtype, DIMS(rows, width))
                           : attnkit_tensor_transpose(bench_tensor(dtype, DIMS(width, rows)), 0, 1),
        .weight = bench_tensor(dtype, DIMS(width)),
        .bias = bench_tensor(dtype, DIMS(width)),
        .out = bench_tensor(dtype, DIMS(rows, width))};
    bench_finish(run_layer, &args, 0, 2 * bench_bytes(&args.x));
}

static void add_row(variant kind, attnkit_dtype dtype, int rows, int width)
{
    static const char *const names[] = {"rms", "rms-residual", "rms-in-place", "layer",
                                        "layer-transposed"};
    if (bench_begin("%s-%s-%dx%d", names[kind], attnkit_dtype_name(dtype), rows, width))
        (kind < LAYER ? time_rms : time_layer)(kind, dtype, rows, width);
}

BENCH_FAMILY(norm)
{
    add_row(RMS, ATTNKIT_F32, 1, 576);
    add_row(RMS, ATTNKIT_F32, 1, 4096);
    add_row(RMS, ATTNKIT_F32, 1024, 64);
    add_row(RMS, ATTNKIT_F32, 512, 4096);
    add_row(RMS, ATTNKIT_F32, 8192, 4096);
    add_row(RMS, ATTNKIT_BF16, 16384, 4096);
    add_row(RMS_RESIDUAL, ATTNKIT_F32, 8192, 4096);
    add_row(LAYER, ATTNKIT_F32, 128, 768);
    add_row(LAYER, ATTNKIT_F32, 32768, 768);
}

BENCH_SWEEP(norms)
{
    static const int widths[] = {24, 128, 1000, 4096, 1 << 20};
    for (variant kind = RMS; kind <= LAYER_TRANSPOSED; kind++)
        for (attnkit_dtype dtype = ATTNKIT_F32; dtype <= ATTNKIT_BF16; dtype++)
            for (int values = 1 << 15; values <= 1 << 25; values <<= 5)
                for (int i = 0; i < 5 && widths[i] <= values; i++)
                    add_row(kind, dtype, values / widths[i], widths[i]);
}
