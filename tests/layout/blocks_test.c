/* attnkit_copy between floats and quantised blocks. */
#include "harness/choices.h"
#include "reference/layout.h"

static attnkit_status copy(attnkit_context *context, attnkit_tensor x, attnkit_tensor out)
{
    const attnkit_copy_args args = {.struct_size = sizeof args, .x = x, .out = out};
    return attnkit_copy(context, &args);
}

static void check_copy(attnkit_context *context, attnkit_tensor x, attnkit_tensor out)
{
    const attnkit_tensor expected = tensor_like(&out);
    ref_copy(&(attnkit_copy_args){.x = x, .out = expected});
    CHECK_OK(copy(context, x, out));
    CHECK_SAME_BITS(&out, &expected);
}

/* Now and then large enough for several tiles. */
static int32_t pick_shape(rng *r, attnkit_dtype blocks, int64_t *shape)
{
    const int32_t rank = (int32_t)rng_int(r, 1, 4);
    for (int32_t axis = 0; axis < rank; axis++)
        shape[axis] = any_size(r, 3);
    if (rng_one_in(r, 8))
        shape[rng_int(r, 0, rank - 1)] = rng_int(r, 1, 12000 / test_element_values(blocks));
    shape[rank - 1] *= test_element_values(blocks);
    return rank;
}

KERNEL_TEST(blocks, decode_in_any_layout)
{
    for (int64_t round = 0; round < test_rounds(400); round++) {
        rng r = rng_for_round(round);
        const attnkit_dtype dtype = (attnkit_dtype)rng_int(&r, ATTNKIT_Q8_0, ATTNKIT_Q6_K);
        int64_t shape[ATTNKIT_MAX_RANK];
        const int32_t rank = pick_shape(&r, dtype, shape);
        attnkit_tensor x = test_input(&r, dtype, rank, shape);
        if (rng_one_in(&r, 10))
            x.strides[rng_int(&r, 0, rank - 1)] = 0;
        check_copy(any_context(&r, isa), x,
                   test_tensor_any_layout(&r, rng_float_dtype(&r), rank, shape));
        arena_reset();
    }
}

/* Factors that are subnormal, huge, infinite or NaN. */
KERNEL_TEST(blocks, decode_any_bytes)
{
    for (attnkit_dtype dtype = ATTNKIT_Q8_0; dtype <= ATTNKIT_Q6_K; dtype++) {
        rng r = rng_for_round(dtype);
        const int64_t count = test_rounds(400) * test_element_values(dtype);
        const attnkit_tensor x = noise_input(&r, dtype, 1, &count);
        const attnkit_tensor out = test_tensor(ATTNKIT_F32, 1, &count);
        CHECK_OK(copy(test_context(isa, 2), x, out));
        for (int64_t i = 0; i < count; i++) {
            const double expected = ref_get(&x, &i);
            const double value = ref_get(&out, &i);
            CHECK(isnan(expected) ? isnan(value)
                                  : value == expected && !signbit(value) == !signbit(expected),
                  "%s value %" PRId64 " is %a; expected %a", attnkit_dtype_name(dtype), i, value,
                  expected);
        }
        arena_reset();
    }
}

KERNEL_TEST(blocks, encode_in_any_layout)
{
    for (int64_t round = 0; round < test_rounds(400); round++) {
        rng r = rng_for_round(round);
        const attnkit_dtype dtype = RNG_PICK(&r, ATTNKIT_Q8_0, ATTNKIT_Q4_0);
        int64_t shape[ATTNKIT_MAX_RANK];
        const int32_t rank = pick_shape(&r, dtype, shape);
        attnkit_tensor x = test_input(&r, rng_float_dtype(&r), rank, shape);
        if (rng_one_in(&r, 10))
            x.strides[rng_int(&r, 0, rank - 1)] = 0;
        check_copy(any_context(&r, isa), x, test_tensor_any_layout(&r, dtype, rank, shape));
        arena_reset();
    }
}

KERNEL_TEST(blocks, encode_unusual_values_as_kv_append_does)
{
    const double scales[] = {1, 0, 0x1p-120, 0x1p-127, 0x1p-140, 1e30, INFINITY, NAN};
    const attnkit_tensor x = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 1, 32 * COUNT_OF(scales)));
    for (int64_t i = 0; i < x.shape[3]; i++)
        ref_set_flat(&x, i, scales[i / 32] * (double)(i % 7 * 19 - 60));
    for (attnkit_dtype dtype = ATTNKIT_Q8_0; dtype <= ATTNKIT_Q4_0; dtype++) {
        const attnkit_kv_append_args args = {.struct_size = sizeof args,
                                             .k_cache = test_tensor(dtype, 4, x.shape),
                                             .k = x,
                                             .slots = test_list(ATTNKIT_I32, VALUES(0))};
        const attnkit_tensor out = tensor_like(&args.k_cache);
        CHECK_OK(attnkit_kv_append(test_context(isa, 1), &args));
        CHECK_OK(copy(test_context(isa, 1), x, out));
        CHECK_SAME_BITS(&out, &args.k_cache);
    }
}

TEST(blocks, refusals)
{
    const attnkit_tensor floats = test_tensor(ATTNKIT_F32, SHAPE(256));
    const attnkit_tensor q8 = test_tensor(ATTNKIT_Q8_0, SHAPE(256));
    const attnkit_tensor q4_k = test_tensor(ATTNKIT_Q4_K, SHAPE(256));
    CHECK_REFUSED(copy(NULL, floats, q4_k), ATTNKIT_ERROR_DTYPE,
                  "out: q4_K can only be decoded; floats are encoded to q8_0 or q4_0");
    CHECK_REFUSED(copy(NULL, q4_k, q8), ATTNKIT_ERROR_DTYPE,
                  "out: dtype q8_0 differs from x's q4_K");
    CHECK_REFUSED(copy(NULL, q8, test_tensor(ATTNKIT_I32, SHAPE(256))), ATTNKIT_ERROR_DTYPE,
                  "out: dtype i32 differs from x's q8_0");
    CHECK_REFUSED(copy(NULL, attnkit_tensor_1d(q4_k.data, ATTNKIT_Q4_K, 32), floats),
                  ATTNKIT_ERROR_SHAPE, "no multiple of the q4_K block of 256 values");
    CHECK_REFUSED(copy(NULL, attnkit_tensor_1d(floats.data, ATTNKIT_Q8_0, 256), floats),
                  ATTNKIT_ERROR_OVERLAP, "out: overlaps x");
    const attnkit_copy_args biased = {sizeof biased, floats, floats, q8};
    CHECK_REFUSED(attnkit_copy(NULL, &biased), ATTNKIT_ERROR_DTYPE,
                  "bias: cannot be added on the way to out of dtype q8_0");
    CHECK_UNTOUCHED(&floats);
    CHECK_UNTOUCHED(&q8);
    CHECK_UNTOUCHED(&q4_k);
}
