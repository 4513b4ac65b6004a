/* With packed weights, a row has the same bits in any batch. */
#include "gemm/cases.h"

/* The same call on `count` of its rows, into a new output. */
static attnkit_tensor run_rows(attnkit_context *context, attnkit_gemm_args args, int64_t first,
                               int64_t count, bool as_batch)
{
    args.a = attnkit_tensor_slice(args.a, 0, first, first + count);
    args.out = test_tensor(args.out.dtype, SHAPE(count, args.out.shape[1]));
    const attnkit_tensor out = args.out;
    if (args.bias.rank == 2)
        args.bias = attnkit_tensor_slice(args.bias, 0, first, first + count);
    attnkit_tensor *views[] = {&args.a, &args.out, &args.bias};
    for (int64_t i = 0; as_batch && i < COUNT_OF(views); i++)
        if (views[i]->rank == 2)
            *views[i] = attnkit_tensor_split_axis(*views[i], 0, count);
    CHECK_OK(attnkit_gemm(context, &args));
    return out;
}

static void check_batches(attnkit_isa isa, rng *r, int64_t m, int64_t n, int64_t k)
{
    const attnkit_dtype dtype = rng_one_in(r, 3) ? gemm_any_format(r) : rng_float_dtype(r);
    k = ak_round_up(k, ak_element_values(dtype));
    attnkit_gemm_args args = {
        .struct_size = sizeof args,
        .a = test_tensor(rng_float_dtype(r), SHAPE(m, k)),
        .b = test_input(r, dtype, SHAPE(n, k)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(m, n)),
        .alpha = 0.3F,
        .transpose_b = true,
        .precision = (int32_t)RNG_PICK(r, 0, 0, 0, ATTNKIT_PRECISION_F16, ATTNKIT_PRECISION_INT8)};
    if (rng_one_in(r, 3))
        args.a = test_tensor_any_layout(r, args.a.dtype, SHAPE(m, k));
    test_fill_normal(r, &args.a);
    if (!rng_one_in(r, 3))
        args.bias = rng_one_in(r, 2) ? test_input(r, ATTNKIT_F32, SHAPE(n))
                                     : test_input(r, ATTNKIT_F32, SHAPE(m, n));
    const attnkit_epilogue_step gelu = {.op = ATTNKIT_STEP_GELU};
    gemm_set_epilogue(&args, &gelu, rng_one_in(r, 3));
    args = gemm_with_packed_b(test_context(isa, 1), args);
    CHECK_OK(attnkit_gemm(test_context(isa, 2), &args));
    const int64_t counts[] = {1, 2, 3, rng_int(r, 4, 17), rng_int(r, 1, m)};
    for (int64_t i = 0; i < COUNT_OF(counts); i++) {
        const int64_t first = rng_int(r, 0, m - counts[i]);
        test_describe("%s, %s, rows %d to %d of %d x %d x %d", attnkit_last_kernel(),
                      attnkit_dtype_name(dtype), (int)first, (int)(first + counts[i]), (int)m,
                      (int)n, (int)k);
        const attnkit_tensor alone =
            run_rows(test_context(isa, 1), args, first, counts[i], rng_one_in(r, 3));
        const attnkit_tensor in_batch = attnkit_tensor_slice(args.out, 0, first, first + counts[i]);
        CHECK_SAME_BITS(&alone, &in_batch);
    }
    arena_reset();
}

KERNEL_TEST(gemm, packed_rows_ignore_their_batch)
{
    /* Few columns run as the transpose; a long K crosses spans, and the longest goes on in f64. */
    static const int64_t shapes[][3] = {{70, 2, 40},   {20, 70, 300},  {70, 12, 270},  {70, 7, 30},
                                        {200, 96, 70}, {210, 5, 2300}, {20, 40, 33000}};
    const int64_t usable = test_is_reduced() ? 4 : COUNT_OF(shapes);
    for (int64_t round = 0; round < test_rounds(84); round++) {
        rng r = rng_for_round(round);
        const int64_t *s = shapes[round % (round < 14 ? usable : ak_min(usable, 6))];
        check_batches(isa, &r, s[0], s[1], s[2]);
    }
}
