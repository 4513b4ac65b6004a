/* Both norms against the reference, in any rank, layout and dtype. */
#include "norm/cases.h"

static attnkit_dtype mostly(rng *r, attnkit_dtype usual)
{
    return rng_one_in(r, 4) ? rng_float_dtype(r) : usual;
}

/* Some rows lie far from 0, and so are measured twice. */
static attnkit_tensor random_rows(rng *r, attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    const attnkit_tensor t = test_tensor_any_layout(r, dtype, rank, shape);
    for (int64_t first = 0; first < ref_count(&t); first += shape[rank - 1]) {
        const double mean = (double)RNG_PICK(r, 0, 0, 0, 1, -3, 1000);
        for (int64_t i = first; i < first + shape[rank - 1]; i++)
            ref_set_flat(&t, i, mean + rng_normal(r));
    }
    return t;
}

static attnkit_layer_norm_args random_case(rng *r)
{
    const bool is_wide = rng_one_in(r, 12);
    const int32_t rank = (int32_t)rng_int(r, 1, is_wide ? 2 : ATTNKIT_MAX_RANK);
    int64_t shape[ATTNKIT_MAX_RANK];
    for (int32_t axis = 0; axis < rank - 1; axis++)
        shape[axis] = any_size(r, is_wide ? 3 : rank == 2 ? 70 : rank == 3 ? 6 : 2);
    const int64_t width = is_wide ? rng_int(r, 1000, 2200) : any_size(r, RNG_PICK(r, 20, 150));
    shape[rank - 1] = width;

    const attnkit_dtype dtype = rng_float_dtype(r);
    attnkit_layer_norm_args args = {.x = random_rows(r, dtype, rank, shape)};
    args.out = test_tensor_any_layout(r, mostly(r, dtype), rank, shape);
    if (!rng_one_in(r, 4))
        args.weight = test_input(r, mostly(r, dtype), SHAPE(width));
    if (!rng_one_in(r, 4))
        args.bias = test_input(r, mostly(r, dtype), SHAPE(width));
    if (rng_one_in(r, 2))
        args.residual = random_rows(r, mostly(r, dtype), rank, shape);
    args.has_eps = rng_one_in(r, 2);
    args.eps = args.has_eps ? (float)RNG_PICK(r, 0, 1, 1000) / 1000 : 0;
    arena_freeze(args.x.data);
    return args;
}

static attnkit_tensor clone_if_present(const attnkit_tensor *t)
{
    return t->dtype == ATTNKIT_NONE ? *t : test_clone(t);
}

static attnkit_layer_norm_args contiguous_twin(attnkit_layer_norm_args args)
{
    args.x = test_clone(&args.x);
    args.out = args.out.dtype == args.x.dtype ? args.x : tensor_like(&args.out);
    args.weight = clone_if_present(&args.weight);
    args.bias = clone_if_present(&args.bias);
    args.residual = clone_if_present(&args.residual);
    return args;
}

KERNEL_TEST(norm, random_cases)
{
    for (int64_t round = 0; round < test_rounds(600); round++) {
        rng r = rng_for_round(round);
        const norm_kind kind = rng_one_in(&r, 2) ? RMS : LAYER;
        const attnkit_layer_norm_args args = random_case(&r);
        const attnkit_layer_norm_args model = contiguous_twin(args);
        const attnkit_layer_norm_args twin = contiguous_twin(args);
        const double *expected = expected_norm(kind, &model);
        CHECK_OK(run_norm(kind, any_context(&r, isa), args));
        CHECK_CLOSE(&args.out, expected);
        if (args.residual.dtype != ATTNKIT_NONE)
            CHECK_SAME_BITS(&args.residual, &model.residual);

        /* In another layout, on other threads, and in place if the dtypes allow. */
        CHECK_OK(run_norm(kind, any_context(&r, isa), twin));
        CHECK_SAME_BITS(&twin.out, &args.out);
        arena_reset();
    }
}

KERNEL_TEST(norm, in_place_in_any_layout)
{
    for (int64_t round = 0; round < test_rounds(60); round++) {
        rng r = rng_for_round(round);
        attnkit_layer_norm_args args = random_case(&r);
        test_fill_normal(&r, &args.out);
        args.x = args.out;
        const attnkit_layer_norm_args twin = contiguous_twin(args);
        CHECK_OK(run_norm(LAYER, any_context(&r, isa), args));
        CHECK_OK(run_norm(LAYER, any_context(&r, isa), twin));
        CHECK_SAME_BITS(&args.out, &twin.out);
        arena_reset();
    }
}

/* Each row of x is the same memory, so each of `out` must equal a call on one row. */
static void check_large_call(attnkit_isa isa, attnkit_dtype dtype, int64_t width, int64_t offset)
{
    enum { CALL_BYTES = 33 << 20 };
    rng r = rng_for_round(0);
    const int64_t row_bytes = attnkit_dtype_bytes(dtype, width);
    const int64_t rows = CALL_BYTES / (2 * row_bytes);
    attnkit_layer_norm_args args = {.x = test_tensor(dtype, SHAPE(width)),
                                    .weight = test_tensor(dtype, SHAPE(width)),
                                    .out = test_tensor(dtype, SHAPE(width))};
    test_fill_normal(&r, &args.x);
    test_fill_normal(&r, &args.weight);
    CHECK_OK(run_norm(RMS, test_context(isa, 1), args));
    const char *expected = args.out.data;
    char *out = arena_alloc(rows * row_bytes + offset);
    args.x = attnkit_tensor_view(args.x.data, dtype, SHAPE(rows, width), AT(0, row_bytes / width));
    args.out = attnkit_tensor_2d(out, dtype, rows, width);
    CHECK_OK(run_norm(RMS, test_context(isa, 2), args));
    for (int64_t row = 0; row < rows; row++)
        CHECK(memcmp(out + row * row_bytes, expected, (size_t)row_bytes) == 0,
              "row %" PRId64 " of %s, at offset %" PRId64, row, attnkit_dtype_name(dtype), offset);
    arena_reset();
}

TEST(norm, calls_larger_than_the_cache_give_the_same_bits)
{
    if (test_is_reduced())
        test_skip("needs calls of 33 MiB");
    /* Only these two have stores that bypass the caches. */
    for (attnkit_isa isa = ATTNKIT_ISA_AVX2; isa <= ATTNKIT_ISA_AVX512; isa++)
        if (test_covers_isa(isa)) {
            check_large_call(isa, ATTNKIT_F32, 1040, 0);
            check_large_call(isa, ATTNKIT_F32, 1040, 16);
            check_large_call(isa, ATTNKIT_F32, 1001, 0);
            check_large_call(isa, ATTNKIT_F32, 48, 4);
            check_large_call(isa, ATTNKIT_BF16, 80, 0);
            check_large_call(isa, ATTNKIT_F16, 1040, 16);
            check_large_call(isa, ATTNKIT_F16, 1111, 2);
        }
}
