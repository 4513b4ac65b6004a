/* The QKV splits and the head transforms. */
#include "harness/choices.h"
#include "reference/layout.h"

/* Calls an operator with an argument struct that is written in place. */
#define CALL(operator, context, ...)                                                               \
    attnkit_##operator(                                                                            \
        context, &(attnkit_##operator##_args){.struct_size = sizeof(attnkit_##operator##_args),    \
                                              __VA_ARGS__})

static attnkit_tensor any_output(rng *r, attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    return test_tensor_any_layout(r, target_dtype(r, dtype), rank, shape);
}

static int64_t any_width(rng *r, attnkit_dtype dtype, int64_t high)
{
    return test_element_values(dtype) * any_size(r, test_element_values(dtype) > 1 ? 2 : high);
}

static void check_split(rng *r, attnkit_isa isa, int64_t rows)
{
    const attnkit_dtype dtype = any_dtype(r);
    const int64_t widths[] = {any_width(r, dtype, 70), any_width(r, dtype, 33),
                              any_width(r, dtype, 33)};
    attnkit_split_qkv_args args = {
        .struct_size = sizeof args,
        .packed = any_input(r, dtype, SHAPE(rows, widths[0] + widths[1] + widths[2])),
        .q = any_output(r, dtype, SHAPE(rows, widths[0])),
        .k = any_output(r, dtype, SHAPE(rows, widths[1])),
        .v = any_output(r, dtype, SHAPE(rows, widths[2])),
        .k_dim = widths[1] * rng_int(r, 0, 1),
    };
    const attnkit_split_qkv_args expected = {.packed = args.packed,
                                             .q = tensor_like(&args.q),
                                             .k = tensor_like(&args.k),
                                             .v = tensor_like(&args.v)};
    ref_split_qkv(&expected);
    CHECK_OK(attnkit_split_qkv(any_context(r, isa), &args));
    CHECK_SAME_BITS(&args.q, &expected.q);
    CHECK_SAME_BITS(&args.k, &expected.k);
    CHECK_SAME_BITS(&args.v, &expected.v);
}

static void check_split_heads(rng *r, attnkit_isa isa, int64_t rows)
{
    const attnkit_dtype dtype = any_dtype(r);
    const bool per_group = rng_one_in(r, 2);
    const int64_t kv_heads = any_size(r, 3);
    const int64_t heads = per_group ? kv_heads * any_size(r, 3) : any_size(r, 5);
    const int64_t d[] = {any_width(r, dtype, 20), any_width(r, dtype, 20), any_width(r, dtype, 20)};
    attnkit_split_qkv_heads_args args = {
        .struct_size = sizeof args,
        .packed = any_input(r, dtype, SHAPE(rows, heads * d[0] + kv_heads * (d[1] + d[2]))),
        .q = any_output(r, dtype, SHAPE(heads, rows, d[0])),
        .k = any_output(r, dtype, SHAPE(kv_heads, rows, d[1])),
        .v = any_output(r, dtype, SHAPE(kv_heads, rows, d[2])),
        .q_dim = heads * d[0] * rng_int(r, 0, 1),
        .kv_heads = kv_heads * rng_int(r, 0, 1),
        .per_group = per_group,
    };
    const attnkit_split_qkv_heads_args expected = {.packed = args.packed,
                                                   .q = tensor_like(&args.q),
                                                   .k = tensor_like(&args.k),
                                                   .v = tensor_like(&args.v),
                                                   .per_group = per_group};
    ref_split_qkv_heads(&expected);
    CHECK_OK(attnkit_split_qkv_heads(any_context(r, isa), &args));
    CHECK_SAME_BITS(&args.q, &expected.q);
    CHECK_SAME_BITS(&args.k, &expected.k);
    CHECK_SAME_BITS(&args.v, &expected.v);
}

static void check_transforms(rng *r, attnkit_isa isa, int64_t s)
{
    const attnkit_dtype dtype = any_dtype(r);
    const int64_t b = any_size(r, 2);
    const int64_t c = any_size(r, 4);
    const int64_t h = any_size(r, 3);
    const int64_t d = any_width(r, dtype, 34);

    attnkit_tensor x = any_input(r, dtype, SHAPE(b, s, h * d));
    attnkit_tensor out = any_output(r, dtype, SHAPE(b, h, s, d));
    attnkit_tensor expected = tensor_like(&out);
    ref_transform_0213(&(attnkit_transform_0213_args){.x = x, .out = expected});
    CHECK_OK(CALL(transform_0213, any_context(r, isa), x, out, h * rng_int(r, 0, 1)));
    CHECK_SAME_BITS(&out, &expected);

    x = any_input(r, dtype, SHAPE(b, s, c, h, d));
    const attnkit_tensor bias =
        is_float(dtype) ? test_input(r, rng_float_dtype(r), SHAPE(c, h, d)) : (attnkit_tensor){0};
    out = any_output(r, dtype, SHAPE(c, b, h, s, d));
    expected = tensor_like(&out);
    ref_bias_add_transform_20314(&(attnkit_bias_add_transform_20314_args){0, x, bias, expected});
    CHECK_OK(CALL(bias_add_transform_20314, any_context(r, isa), x, bias, out));
    CHECK_SAME_BITS(&out, &expected);

    x = out;
    out = any_output(r, dtype, SHAPE(b, s, c, h, d));
    expected = tensor_like(&out);
    ref_transform4d_0213(&(attnkit_transform4d_0213_args){.x = x, .out = expected});
    CHECK_OK(CALL(transform4d_0213, any_context(r, isa), x, out));
    CHECK_SAME_BITS(&out, &expected);
}

KERNEL_TEST(layout, random_cases)
{
    for (int64_t round = 0; round < test_rounds(500); round++) {
        rng r = rng_for_round(round);
        const int64_t scale = round % 50 == 0 ? 30 : 1; /* several tiles */
        check_split(&r, isa, scale * any_size(&r, 20));
        check_split_heads(&r, isa, scale * any_size(&r, 20));
        check_transforms(&r, isa, scale * any_size(&r, 9));
        arena_reset();
    }
}

static void check_round_trips(rng *r, attnkit_isa isa)
{
    attnkit_context *context = any_context(r, isa);
    const attnkit_dtype dtype = any_dtype(r);
    const int64_t s = rng_int(r, 1, 9);
    const int64_t h = rng_int(r, 1, 3);
    const int64_t d =
        test_element_values(dtype) * rng_int(r, 1, test_element_values(dtype) > 1 ? 2 : 33);

    const attnkit_tensor packed = noise_input(r, dtype, SHAPE(s, (h + 2) * d));
    const attnkit_tensor q = test_tensor_any_layout(r, dtype, SHAPE(s, h * d));
    const attnkit_tensor k = test_tensor_any_layout(r, dtype, SHAPE(s, d));
    const attnkit_tensor v = test_tensor_any_layout(r, dtype, SHAPE(s, d));
    const attnkit_tensor joined = test_tensor_any_layout(r, dtype, 2, packed.shape);
    CHECK_OK(CALL(split_qkv, context, .packed = packed, .q = q, .k = k, .v = v));
    CHECK_OK(CALL(split_qkv_backward, context, q, k, v, joined));
    CHECK_SAME_BITS(&joined, &packed);

    const attnkit_tensor x = noise_input(r, dtype, SHAPE(2, s, 3, h, d));
    const attnkit_tensor head_major = test_tensor_any_layout(r, dtype, SHAPE(3, 2, h, s, d));
    const attnkit_tensor back = test_tensor_any_layout(r, dtype, 5, x.shape);
    CHECK_OK(CALL(bias_add_transform_20314, context, .x = x, .out = head_major));
    CHECK_OK(CALL(transform4d_0213, context, head_major, back));
    CHECK_SAME_BITS(&back, &x);

    const attnkit_tensor tokens = noise_input(r, dtype, SHAPE(2, s, h * d));
    const attnkit_tensor heads = test_tensor_any_layout(r, dtype, SHAPE(2, h, s, d));
    const attnkit_tensor merged = tensor_like(&tokens);
    CHECK_OK(CALL(transform_0213, context, .x = tokens, .out = heads));
    CHECK_OK(CALL(transform4d_0213, context, attnkit_tensor_split_axis(heads, 0, 1),
                  attnkit_tensor_5d(merged.data, dtype, 2, s, 1, h, d)));
    CHECK_SAME_BITS(&merged, &tokens);
}

static attnkit_tensor small_integers(rng *r, int64_t rows, int64_t columns)
{
    const attnkit_tensor t = test_tensor_any_layout(r, rng_float_dtype(r), SHAPE(rows, columns));
    for (int64_t i = 0; i < rows * columns; i++)
        ref_set_flat(&t, i, (double)rng_int(r, -100, 100));
    return t;
}

static double dot(const attnkit_tensor *a, const attnkit_tensor *b)
{
    double sum = 0;
    for (int64_t i = ref_count(a) - 1; i >= 0; i--)
        sum += ref_get_flat(a, i) * ref_get_flat(b, i);
    return sum;
}

/* <split(x), g> = <x, backward(g)>, exactly, since the values are small integers. */
static void check_adjoint(rng *r, attnkit_isa isa)
{
    const int64_t rows = rng_int(r, 1, 6);
    attnkit_tensor parts[3];
    attnkit_tensor gradients[3];
    int64_t width = 0;
    for (int i = 0; i < 3; i++) {
        gradients[i] = small_integers(r, rows, any_size(r, 33));
        parts[i] = tensor_like(&gradients[i]);
        width += parts[i].shape[1];
    }
    const attnkit_tensor x = small_integers(r, rows, width);
    const attnkit_tensor dx = tensor_like(&x);
    attnkit_context *context = any_context(r, isa);
    CHECK_OK(CALL(split_qkv, context, .packed = x, .q = parts[0], .k = parts[1], .v = parts[2]));
    CHECK_OK(CALL(split_qkv_backward, context, gradients[0], gradients[1], gradients[2], dx));
    double forward = 0;
    for (int i = 0; i < 3; i++)
        forward += dot(&parts[i], &gradients[i]);
    CHECK(forward == dot(&x, &dx), "forward gives %g and backward %g", forward, dot(&x, &dx));
}

static void check_packed_order(attnkit_isa isa, bool per_group, const double expected[8])
{
    const attnkit_tensor row = test_list(ATTNKIT_F32, VALUES(0, 1, 2, 3, 4, 5, 6, 7));
    const attnkit_tensor heads = test_tensor(ATTNKIT_F32, SHAPE(8, 1, 1));
    CHECK_OK(
        CALL(split_qkv_heads, test_context(isa, 1), .packed = attnkit_tensor_split_axis(row, 0, 1),
             .q = attnkit_tensor_slice(heads, 0, 0, 4), .k = attnkit_tensor_slice(heads, 0, 4, 6),
             .v = attnkit_tensor_slice(heads, 0, 6, 8), .per_group = per_group));
    CHECK_WITHIN(&heads, expected, 0);
}

KERNEL_TEST(layout, order_round_trips_and_adjoint)
{
    check_packed_order(isa, false, (double[]){0, 1, 2, 3, 4, 5, 6, 7});
    check_packed_order(isa, true, (double[]){0, 1, 4, 5, 2, 6, 3, 7});
    for (int64_t round = 0; round < test_rounds(300); round++) {
        rng r = rng_for_round(round);
        check_round_trips(&r, isa);
        check_adjoint(&r, isa);
        arena_reset();
    }
}

static attnkit_tensor ones(int32_t rank, const int64_t *shape)
{
    const attnkit_tensor t = test_tensor(ATTNKIT_F32, rank, shape);
    test_fill(&t, 1);
    return t;
}

/* Each fault is in the last part, so an operator that wrote as it checked would be caught. */
static void check_split_refusals(void)
{
    const attnkit_tensor packed = ones(SHAPE(2, 12));
    const attnkit_tensor out = test_tensor(ATTNKIT_F32, SHAPE(2, 12));
    const attnkit_tensor q = attnkit_tensor_slice(out, 1, 0, 4);
    const attnkit_tensor k = attnkit_tensor_slice(out, 1, 4, 8);
    const attnkit_tensor v = attnkit_tensor_slice(out, 1, 8, 12);
    attnkit_split_qkv_args args = {sizeof args, packed, q, k, v, 4, 4, 5};
    CHECK_REFUSED(attnkit_split_qkv(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "packed: width 12 is not the sum of its parts, 4 + 4 + 5");
    args.v_dim = INT64_MAX;
    CHECK_REFUSED(attnkit_split_qkv(NULL, &args), ATTNKIT_ERROR_SHAPE, "not the sum");
    args.v_dim = -4;
    CHECK_REFUSED(attnkit_split_qkv(NULL, &args), ATTNKIT_ERROR_SHAPE, "v_dim: -4 is negative");
    args.v_dim = 0;
    args.v = attnkit_tensor_slice(v, 0, 0, 1);
    CHECK_REFUSED(attnkit_split_qkv(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "v: shape is [1,4]; expected [2,4]");
    args.v = test_tensor(ATTNKIT_I32, SHAPE(2, 4));
    CHECK_REFUSED(attnkit_split_qkv(NULL, &args), ATTNKIT_ERROR_DTYPE, "v: dtype i32 differs");
    args.v = k;
    CHECK_REFUSED(attnkit_split_qkv(NULL, &args), ATTNKIT_ERROR_OVERLAP, "k: overlaps v");

    const attnkit_tensor part = ones(SHAPE(2, 4));
    CHECK_REFUSED(CALL(split_qkv_backward, NULL, part, part, packed, out), ATTNKIT_ERROR_SHAPE,
                  "out: width 12 is not the sum of its parts, 4 + 4 + 12");
    CHECK_REFUSED(CALL(split_qkv_backward, NULL, part, part, q, out), ATTNKIT_ERROR_OVERLAP,
                  "out: overlaps dv");
    CHECK_UNTOUCHED(&out);
}

static void check_split_heads_refusals(void)
{
    const attnkit_tensor out = test_tensor(ATTNKIT_F32, SHAPE(7, 2, 2));
    const attnkit_split_qkv_heads_args valid = {.struct_size = sizeof valid,
                                                .packed = ones(SHAPE(2, 14)),
                                                .q = attnkit_tensor_slice(out, 0, 0, 3),
                                                .k = attnkit_tensor_slice(out, 0, 3, 5),
                                                .v = attnkit_tensor_slice(out, 0, 5, 7)};
    attnkit_split_qkv_heads_args args = valid;
    args.heads = 4;
    CHECK_REFUSED(attnkit_split_qkv_heads(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "heads: 4 does not divide q_dim 6");
    args = valid;
    args.per_group = true;
    CHECK_REFUSED(attnkit_split_qkv_heads(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "kv_heads: 2 does not divide heads 3");
    args = valid;
    args.v = test_tensor(ATTNKIT_F32, SHAPE(1, 2, 4));
    CHECK_REFUSED(attnkit_split_qkv_heads(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "v: shape is [1,2,4]; expected [2,2,2]");
    args = valid;
    args.reserved[6] = 1;
    CHECK_REFUSED(attnkit_split_qkv_heads(NULL, &args), ATTNKIT_ERROR_UNSUPPORTED, "reserved");
    CHECK_UNTOUCHED(&out);
}

static void check_transform_refusals(void)
{
    const attnkit_tensor heads = test_tensor(ATTNKIT_F32, SHAPE(1, 3, 2, 3));
    CHECK_REFUSED(CALL(transform_0213, NULL, ones(SHAPE(1, 2, 10)), heads, 0), ATTNKIT_ERROR_SHAPE,
                  "heads: 3 does not divide x's width 10");
    CHECK_REFUSED(CALL(transform_0213, NULL, ones(SHAPE(1, 2, 9)), heads, -3), ATTNKIT_ERROR_SHAPE,
                  "heads: -3 is negative");
    CHECK_REFUSED(CALL(transform_0213, NULL, ones(SHAPE(1, 2, 9)), heads, 9), ATTNKIT_ERROR_SHAPE,
                  "out: shape is [1,3,2,3]; expected [1,9,2,1]");
    CHECK_UNTOUCHED(&heads);

    const attnkit_tensor x = ones(SHAPE(1, 2, 3, 4, 5));
    const attnkit_tensor out = test_tensor(ATTNKIT_F32, SHAPE(3, 1, 4, 2, 5));
    CHECK_REFUSED(CALL(bias_add_transform_20314, NULL, x, ones(SHAPE(3, 4, 1)), out),
                  ATTNKIT_ERROR_SHAPE, "bias: shape is [3,4,1]; expected [3,4,5]");
    CHECK_REFUSED(CALL(bias_add_transform_20314, NULL, .x = heads, .out = out), ATTNKIT_ERROR_SHAPE,
                  "x: rank is 4; expected 5");
    CHECK_REFUSED(CALL(transform4d_0213, NULL, x, out), ATTNKIT_ERROR_SHAPE,
                  "out: shape is [3,1,4,2,5]; expected [2,4,1,3,5]");
    CHECK_REFUSED(
        CALL(transform4d_0213, NULL, out, attnkit_tensor_5d(out.data, ATTNKIT_F32, 1, 2, 3, 4, 5)),
        ATTNKIT_ERROR_OVERLAP, "out: overlaps x");
    CHECK_UNTOUCHED(&out);
}

TEST(layout, refusals)
{
    check_split_refusals();
    check_split_heads_refusals();
    check_transform_refusals();
}
