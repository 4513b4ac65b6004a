/* Asking first, for the layout, serving and norm operators. */
#include "harness/harness.h"

static attnkit_tensor shaped(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    return attnkit_tensor_view(NULL, dtype, rank, shape, NULL);
}

#define F32(...) shaped(ATTNKIT_F32, SHAPE(__VA_ARGS__))

/* `args` is supported though it has no data, and so cannot run. With `field` of another dtype or
 * size, the question and the call are refused alike. */
#define CHECK_ASKING(op, field, ...)                                                               \
    do {                                                                                           \
        attnkit_##op##_args args = {.struct_size = sizeof args, __VA_ARGS__};                      \
        CHECK_OK(attnkit_##op##_supported(NULL, &args));                                           \
        CHECK_REFUSED(attnkit_##op(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "data is null");          \
        args.field.shape[0]++;                                                                     \
        remember(attnkit_##op##_supported(NULL, &args), ATTNKIT_ERROR_SHAPE);                      \
        CHECK_REFUSED(attnkit_##op(NULL, &args), ATTNKIT_ERROR_SHAPE, answer);                     \
        args.field.shape[0]--;                                                                     \
        args.field.dtype = ATTNKIT_BOOL;                                                           \
        remember(attnkit_##op##_supported(NULL, &args), ATTNKIT_ERROR_DTYPE);                      \
        CHECK_REFUSED(attnkit_##op(NULL, &args), ATTNKIT_ERROR_DTYPE, answer);                     \
        CHECK_REFUSED(attnkit_##op##_supported(NULL, NULL), ATTNKIT_ERROR_ARGUMENT, "args:");      \
    } while (0)

static char answer[256];

static void remember(attnkit_status status, attnkit_status expected)
{
    CHECK(status == expected, "status %d; expected %d", status, expected);
    memcpy(answer, attnkit_last_error(), strlen(attnkit_last_error()) + 1);
}

TEST(supported, layout)
{
    CHECK_ASKING(copy, out, .x = F32(2, 3), .bias = F32(3), .out = F32(2, 3));
    CHECK_ASKING(split_qkv, v, .packed = F32(2, 6), .q = F32(2, 3), .k = F32(2, 2), .v = F32(2, 1));
    CHECK_ASKING(split_qkv_backward, dk, .dq = F32(2, 3), .dk = F32(2, 2), .dv = F32(2, 1),
                 .out = F32(2, 6));
    CHECK_ASKING(split_qkv_heads, q, .packed = F32(3, 8), .q = F32(2, 3, 2), .k = F32(1, 3, 2),
                 .v = F32(1, 3, 2));
    CHECK_ASKING(transform_0213, out, .x = F32(1, 3, 8), .out = F32(1, 2, 3, 4));
    CHECK_ASKING(bias_add_transform_20314, bias, .x = F32(1, 2, 3, 4, 5), .bias = F32(3, 4, 5),
                 .out = F32(3, 1, 4, 2, 5));
    CHECK_ASKING(transform4d_0213, out, .x = F32(3, 1, 4, 2, 5), .out = F32(1, 2, 3, 4, 5));
}

TEST(supported, serving)
{
    CHECK_ASKING(kv_append, slots, .k_cache = shaped(ATTNKIT_Q8_0, SHAPE(4, 2, 16, 32)),
                 .k = F32(1, 2, 3, 32), .slots = shaped(ATTNKIT_I32, SHAPE(3)));
    CHECK_ASKING(rope, x, .x = F32(1, 2, 3, 8), .cos = F32(9, 4), .sin = F32(9, 4),
                 .positions = shaped(ATTNKIT_I64, SHAPE(3)), .out = F32(1, 2, 3, 8));
    const attnkit_tensor outs[] = {F32(3, 8), F32(3, 8)};
    const attnkit_tensor lses[] = {F32(3), F32(3)};
    CHECK_ASKING(merge_attention, out, .outs = outs, .lses = lses, .count = 2, .out = F32(3, 8));

    attnkit_rope_args rope = {.struct_size = sizeof rope, .cos = F32(2, 4), .sin = F32(2, 4)};
    rope.x = rope.out = F32(1, 1, 3, 8);
    CHECK_REFUSED(attnkit_rope_supported(NULL, &rope), ATTNKIT_ERROR_SHAPE, "cos: has 2 positions");
}

TEST(supported, norms)
{
    CHECK_ASKING(rms_norm, weight, .x = F32(2, 3), .weight = F32(3), .out = F32(2, 3));
    CHECK_ASKING(layer_norm, residual, .x = F32(2, 3), .residual = F32(2, 3), .out = F32(2, 3));
}

TEST(supported, no_format_for_weights_is_a_cache)
{
    for (attnkit_dtype dtype = ATTNKIT_Q5_0; dtype <= ATTNKIT_Q6_K; dtype++) {
        const attnkit_tensor cache = shaped(dtype, SHAPE(1, 1, 1, 256));
        const attnkit_tensor row = F32(1, 1, 1, 256);
        const attnkit_kv_append_args append = {.struct_size = sizeof append,
                                               .k_cache = cache,
                                               .k = row,
                                               .slots = shaped(ATTNKIT_I32, SHAPE(1))};
        const attnkit_attention_args attend = {
            .struct_size = sizeof attend, .q = row, .k = cache, .v = row, .out = row};
        const char *allowed = "expected f32, f16, bf16, q8_0, q4_0";
        CHECK_REFUSED(attnkit_kv_append_supported(NULL, &append), ATTNKIT_ERROR_DTYPE, allowed);
        CHECK_REFUSED(attnkit_attention(NULL, &attend), ATTNKIT_ERROR_DTYPE, allowed);
    }
}
