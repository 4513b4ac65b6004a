/* GEMM's rows and sweeps. */
#include "bench/gemm.h"

#include "core/traits.h"

const char *bench_form_name(weight_form form)
{
    static const char *const names[] = {"packed", "kn", "nk"};
    return names[form];
}

static attnkit_status run_gemm(const void *args) { return attnkit_gemm(bench_context, args); }

static attnkit_tensor matrices(attnkit_dtype dtype, int64_t batch, int64_t rows, int64_t columns)
{
    return bench_tensor(dtype ? dtype : ATTNKIT_F32, DIMS(ak_max(batch, 1), rows, columns));
}

static void pack_b(attnkit_gemm_args *args)
{
    const attnkit_pack_weights_args pack = {.struct_size = sizeof pack,
                                            .b = args->b,
                                            .transpose_b = args->transpose_b,
                                            .precision = args->precision};
    size_t size = 0;
    if (attnkit_pack_weights_size(NULL, &pack, &size) ||
        attnkit_pack_weights(NULL, &pack, bench_alloc((int64_t)size), size, &args->packed_b))
        bench_fail(attnkit_last_error());
    args->b = (attnkit_tensor){0};
}

/* Turns `a` into [M,uses,K], and `out` into [M,uses,N]. */
static void route_tokens(attnkit_gemm_args *args, const gemm_row *row)
{
    const int64_t strides[] = {args->a.strides[1], 0, args->a.strides[2]};
    args->a =
        attnkit_tensor_view(args->a.data, args->a.dtype, DIMS(row->m, row->uses, row->k), strides);
    args->out = matrices(row->values, row->m, row->uses, row->n);
    args->b_index = bench_tensor(ATTNKIT_I32, DIMS(row->m, row->uses));
    uint32_t *entries = args->b_index.data;
    for (int64_t i = 0; i < row->m * row->uses; i++)
        entries[i] = i % 100 < row->percent_to_first ? 0 : entries[i] % (uint32_t)row->experts;
}

void bench_time_gemm(gemm_row row)
{
    attnkit_epilogue_step step = {.op = row.step};
    const bool transposed = row.form == TRANSPOSED || ak_is_quantised(row.weights);
    const int64_t stacked = row.experts ? row.experts : row.batch;
    attnkit_gemm_args args = {
        .struct_size = sizeof args,
        .a = row.transpose_a ? matrices(row.values, row.batch, row.k, row.m)
                             : matrices(row.values, row.batch, row.m, row.k),
        .b = transposed ? matrices(row.weights, stacked, row.n, row.k)
                        : matrices(row.weights, stacked, row.k, row.n),
        .out = matrices(row.values, row.batch, row.m, row.n),
        .bias = bench_tensor(ATTNKIT_F32, DIMS(row.n)),
        .transpose_a = row.transpose_a,
        .transpose_b = transposed,
        .precision = (int32_t)row.precision,
        .epilogue = &step,
        .epilogue_count = row.step != 0,
        .epilogue_step_size = sizeof step,
    };
    if (row.step == ATTNKIT_STEP_ADD || row.step == ATTNKIT_STEP_STORE)
        step.tensor = matrices(row.values, row.batch, row.m, row.n);
    double bytes = bench_bytes(&args.a) + bench_bytes(&args.b);
    if (row.experts)
        route_tokens(&args, &row);
    bytes += bench_bytes(&args.out);
    if (row.form == PACKED)
        pack_b(&args);
    bench_finish(run_gemm, &args,
                 2.0 * (double)(args.out.shape[0] * args.out.shape[1] * row.n * row.k), bytes);
}

BENCH_FAMILY(gemm)
{
    static const struct {
        const char *name;
        gemm_row row;
    } rows[] = {
        {"qkv", {.m = 512, .n = 2304, .k = 768}},
        {"mlp-gelu", {.m = 512, .n = 3072, .k = 768, .step = ATTNKIT_STEP_GELU}},
        {"large", {.m = 1024, .n = 4096, .k = 4096}},
        {"batch-8", {.m = 8, .n = 4096, .k = 4096}},
        {"one-row", {.m = 1, .n = 14336, .k = 4096}},
        {"one-row-f16", {.m = 1, .n = 14336, .k = 4096, .weights = ATTNKIT_F16}},
        {"tiny", {.m = 1, .n = 4, .k = 4}},
    };
    for (int64_t i = 0; i < AK_COUNT_OF(rows); i++)
        if (bench_begin("%s", rows[i].name))
            bench_time_gemm(rows[i].row);
}

static void sweep_rows(void)
{
    static const int64_t counts[] = {1,  2,  3,  4,  6,  7,  8,  12,  16, 17,
                                     24, 32, 33, 48, 49, 64, 65, 128, 512};
    for (attnkit_dtype dtype = ATTNKIT_F32; dtype <= ATTNKIT_BF16; dtype++)
        for (weight_form form = PACKED; form <= TRANSPOSED; form++)
            for (int64_t i = 0; i < AK_COUNT_OF(counts); i++)
                if (bench_begin("rows/%s/%s/%d", attnkit_dtype_name(dtype), bench_form_name(form),
                                (int)counts[i]))
                    bench_time_gemm(
                        (gemm_row){counts[i], 2048, 2048, .weights = dtype, .form = form});
}

static void sweep_shapes(void)
{
    static const int64_t shapes[][4] = {
        {1, 511, 769, 1023}, {1, 128, 384, 384}, {1, 1024, 1024, 64}, {1, 4096, 64, 1024},
        {1, 4096, 17, 1024}, {1, 4096, 8, 1024}, {1, 4096, 1, 1024},  {1, 1, 576, 576},
        {1, 64, 64, 64},     {48, 128, 128, 64}, {384, 64, 32, 64},   {1024, 16, 16, 16},
        {4096, 4, 4, 4}};
    for (int64_t i = 0; i < AK_COUNT_OF(shapes); i++)
        for (weight_form form = PACKED; form <= TRANSPOSED; form++) {
            const int64_t *s = shapes[i];
            if (bench_begin("shapes/%dx%dx%dx%d/%s", (int)s[0], (int)s[1], (int)s[2], (int)s[3],
                            bench_form_name(form)))
                bench_time_gemm((gemm_row){s[1], s[2], s[3], s[0], .form = form});
        }
}

static void sweep_options(void)
{
    for (attnkit_step_op op = ATTNKIT_STEP_ADD; op <= ATTNKIT_STEP_STORE; op++)
        if (bench_begin("steps/%s", attnkit_step_name(op)))
            bench_time_gemm((gemm_row){512, 1536, 384, .step = op});
    for (attnkit_dtype dtype = ATTNKIT_F32; dtype <= ATTNKIT_BF16; dtype++)
        for (int transposed = 0; transposed < 2; transposed++)
            if (bench_begin("a/%s/%s", attnkit_dtype_name(dtype), transposed ? "km" : "mk"))
                bench_time_gemm(
                    (gemm_row){512, 1536, 384, 0, dtype, dtype, .transpose_a = transposed});
}

BENCH_SWEEP(gemm_sweep)
{
    sweep_rows();
    sweep_shapes();
    sweep_options();
}

/* Rows "narrow/<weights>/<precision>/<form>/<M>": each format at the precisions that differ,
 * from one row to a prompt. */
static void sweep_narrow(attnkit_dtype dtype, attnkit_precision precision, const char *label)
{
    static const int64_t counts[] = {1, 2, 3, 4, 6, 7, 8, 12, 16, 24, 25, 32, 47, 48, 64, 128, 512};
    for (weight_form form = PACKED; form <= TRANSPOSED; form += TRANSPOSED)
        for (int64_t i = 0; i < AK_COUNT_OF(counts); i++)
            if (bench_begin("%s/%s/%s/%d", attnkit_dtype_name(dtype), label, bench_form_name(form),
                            (int)counts[i]))
                bench_time_gemm((gemm_row){counts[i], counts[i] > 16 ? 4096 : 14336, 4096,
                                           .weights = dtype, .form = form, .precision = precision});
}

BENCH_SWEEP(narrow)
{
    for (attnkit_dtype dtype = ATTNKIT_F32; AK_WEIGHT_DTYPES >> dtype; dtype++)
        if (ak_is_quantised(dtype)) {
            sweep_narrow(dtype, ATTNKIT_PRECISION_F32, "f32");
            sweep_narrow(dtype, ATTNKIT_PRECISION_F16, "f16");
            sweep_narrow(dtype, ATTNKIT_PRECISION_INT8, "int8");
        } else if (ak_dtype_in(dtype, AK_FLOATS)) {
            sweep_narrow(dtype, ATTNKIT_PRECISION_F16, "f16");
        }
}
