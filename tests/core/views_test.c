/* The public helpers that make and reshape views. */
#include "harness/harness.h"

static void check_view(attnkit_tensor view, int32_t rank, const int64_t *shape,
                       const int64_t *strides)
{
    CHECK(view.rank == rank, "rank is %" PRId32 "; expected %" PRId32, view.rank, rank);
    for (int32_t axis = 0; axis < rank; axis++)
        CHECK(view.shape[axis] == shape[axis] && view.strides[axis] == strides[axis],
              "axis %" PRId32 " of %" PRId32 " has size %" PRId64 " and stride %" PRId64, axis,
              rank, view.shape[axis], view.strides[axis]);
}

TEST(views, contiguous_strides_are_in_bytes)
{
    check_view(attnkit_tensor_1d(NULL, ATTNKIT_I64, 5), SHAPE(5), AT(8));
    check_view(attnkit_tensor_2d(NULL, ATTNKIT_BOOL, 2, 3), SHAPE(2, 3), AT(3, 1));
    check_view(attnkit_tensor_3d(NULL, ATTNKIT_F16, 2, 3, 5), SHAPE(2, 3, 5), AT(30, 10, 2));
    check_view(attnkit_tensor_4d(NULL, ATTNKIT_Q8_0, 1, 2, 3, 64), SHAPE(1, 2, 3, 64),
               AT(408, 204, 68, 34));
    check_view(attnkit_tensor_5d(NULL, ATTNKIT_F32, 2, 3, 4, 5, 6), SHAPE(2, 3, 4, 5, 6),
               AT(1440, 480, 120, 24, 4));
    check_view(attnkit_tensor_view(NULL, ATTNKIT_F32, SHAPE(2, 3), AT(0, -4)), SHAPE(2, 3),
               AT(0, -4));
    CHECK(attnkit_tensor_view(NULL, ATTNKIT_F32, 0, NULL, NULL).rank == 0, "a scalar is refused");

    static const char *const names[] = {"none", "f32",  "f16",  "bf16", "bool", "i32",  "i64",
                                        "q8_0", "q4_0", "q5_0", "q4_K", "q5_K", "q6_K", "unknown"};
    static const int64_t bytes_for_256[] = {-1,  1024, 512, 512, 256, 1024, 2048,
                                            272, 144,  176, 144, 176, 210,  -1};
    static const int64_t blocks[] = {-1, 1, 1, 1, 1, 1, 1, 32, 32, 32, 256, 256, 256, -1};
    for (int32_t dtype = 0; dtype < COUNT_OF(names); dtype++) {
        CHECK(strcmp(attnkit_dtype_name(dtype), names[dtype]) == 0, "%s is misnamed", names[dtype]);
        CHECK(attnkit_dtype_bytes(dtype, 256) == bytes_for_256[dtype], "size of %s", names[dtype]);
        CHECK(attnkit_dtype_block_values(dtype) == blocks[dtype], "block of %s", names[dtype]);
        CHECK(attnkit_dtype_bytes(dtype, -32) == -1, "a negative count of %s", names[dtype]);
    }
    CHECK(strcmp(attnkit_dtype_name(-1), "unknown") == 0, "a negative dtype has a name");
    CHECK(attnkit_dtype_bytes(ATTNKIT_Q4_K, 32) == -1, "part of a block has a size");
    CHECK(attnkit_dtype_bytes(ATTNKIT_F32, INT64_MAX / 2) == -1, "an overflow has a size");
}

/* Each helper's result must address the same element as its source, at the mapped index. */
TEST(views, reshaping_keeps_every_address)
{
    for (int64_t round = 0; round < test_rounds(1000); round++) {
        rng r = rng_for_round(round);
        const int64_t shape[] = {rng_int(&r, 1, 4), 6, rng_int(&r, 1, 3), 128};
        const attnkit_dtype dtype = RNG_PICK(&r, ATTNKIT_F32, ATTNKIT_BF16, ATTNKIT_Q4_0);
        const attnkit_tensor t = test_tensor_any_layout(&r, dtype, 4, shape);
        const int64_t a = rng_int(&r, 0, shape[0] - 1), b = rng_int(&r, 2, 4);
        const int64_t c = rng_int(&r, 0, shape[2] - 1), d = rng_int(&r, 32, 95);
        const struct {
            attnkit_tensor view;
            const int64_t *shape, *index;
        } cases[] = {
            {attnkit_tensor_transpose(t, 0, 2), AT(shape[2], 6, shape[0], 128), AT(c, b, a, d)},
            {attnkit_tensor_transpose(t, 3, 3), AT(shape[0], 6, shape[2], 128), AT(a, b, c, d)},
            {attnkit_tensor_permute(t, (int32_t[]){1, 2, 0, 3}), AT(6, shape[2], shape[0], 128),
             AT(b, c, a, d)},
            {attnkit_tensor_slice(t, 1, 2, 5), AT(shape[0], 3, shape[2], 128), AT(a, b - 2, c, d)},
            {attnkit_tensor_slice(t, 3, 32, 96), AT(shape[0], 6, shape[2], 64),
             AT(a, b, c, d - 32)},
            {attnkit_tensor_select(t, 0, a), AT(6, shape[2], 128), AT(b, c, d)},
            {attnkit_tensor_select(t, 2, c), AT(shape[0], 6, 128), AT(a, b, d)},
            {attnkit_tensor_split_axis(t, 0, 1), AT(1, shape[0], 6, shape[2], 128),
             AT(0, a, b, c, d)},
            {attnkit_tensor_split_axis(t, 1, 2), AT(shape[0], 2, 3, shape[2], 128),
             AT(a, b / 3, b % 3, c, d)},
            {attnkit_tensor_split_axis(t, 3, 2), AT(shape[0], 6, shape[2], 2, 64),
             AT(a, b, c, d / 64, d % 64)},
        };
        for (int i = 0; i < COUNT_OF(cases); i++) {
            const attnkit_tensor *view = &cases[i].view;
            CHECK(memcmp(view->shape, cases[i].shape, sizeof view->shape) == 0, "shape %d", i);
            CHECK(ref_address(view, cases[i].index) == ref_address(&t, AT(a, b, c, d)),
                  "case %d addresses another element", i);
        }
        arena_reset();
    }
}

TEST(views, bad_arguments_give_an_invalid_view)
{
    const attnkit_tensor t = attnkit_tensor_2d(NULL, ATTNKIT_F32, 4, 6);
    const attnkit_tensor blocks = attnkit_tensor_2d(NULL, ATTNKIT_Q8_0, 4, 64);
    const attnkit_tensor full =
        attnkit_tensor_view(NULL, ATTNKIT_F32, SHAPE(2, 2, 2, 2, 2, 2), NULL);
    const attnkit_tensor vast = attnkit_tensor_view(NULL, ATTNKIT_F32, SHAPE(8), AT(INT64_MAX / 2));
    const attnkit_tensor invalid = attnkit_tensor_transpose(t, 0, 2);
    const attnkit_tensor results[] = {
        invalid,
        attnkit_tensor_view(NULL, ATTNKIT_F32, -1, AT(1), NULL),
        attnkit_tensor_view(NULL, ATTNKIT_F32, ATTNKIT_MAX_RANK + 1, AT(1), NULL),
        attnkit_tensor_view(NULL, ATTNKIT_F32, 1, NULL, NULL),
        attnkit_tensor_transpose(t, -1, 0),
        attnkit_tensor_transpose(blocks, 0, 1),
        attnkit_tensor_permute(t, NULL),
        attnkit_tensor_permute(t, (int32_t[]){1, 1}),
        attnkit_tensor_permute(t, (int32_t[]){0, 2}),
        attnkit_tensor_slice(t, 2, 0, 1),
        attnkit_tensor_slice(t, 0, -1, 1),
        attnkit_tensor_slice(t, 0, 3, 2),
        attnkit_tensor_slice(t, 0, 0, 5),
        attnkit_tensor_slice(blocks, 1, 16, 48),
        attnkit_tensor_slice(blocks, 1, 0, 33),
        attnkit_tensor_slice(vast, 0, 4, 5),
        attnkit_tensor_select(t, 2, 0),
        attnkit_tensor_select(t, 0, -1),
        attnkit_tensor_select(t, 0, 4),
        attnkit_tensor_select(t, 0, INT64_MAX),
        attnkit_tensor_select(blocks, 1, 0),
        attnkit_tensor_select(invalid, 0, 0),
        attnkit_tensor_split_axis(t, 1, 0),
        attnkit_tensor_split_axis(t, 1, -2),
        attnkit_tensor_split_axis(t, 1, 4),
        attnkit_tensor_split_axis(blocks, 1, 4),
        attnkit_tensor_split_axis(full, 0, 1),
        attnkit_tensor_split_axis(vast, 0, 2),
        attnkit_tensor_transpose(invalid, 0, 0),
        attnkit_tensor_permute(invalid, (int32_t[]){0}),
        attnkit_tensor_slice(invalid, 0, 0, 0),
        attnkit_tensor_split_axis(invalid, 0, 1),
    };
    for (int i = 0; i < COUNT_OF(results); i++)
        CHECK(results[i].rank == ATTNKIT_INVALID_RANK && results[i].dtype != ATTNKIT_NONE,
              "case %d gives a view that an operator would take", i);
    CHECK(attnkit_tensor_slice(t, 0, 4, 4).shape[0] == 0, "an empty slice at the end is refused");
}
