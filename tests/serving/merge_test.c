/* attnkit_merge_attention. */
#include <float.h>

#include "harness/choices.h"
#include "reference/serving.h"

enum { MAX_PARTS = 5 };

/* A quarter of the rows are empty, and keep their NaN poison as values. */
static void random_part(rng *r, int32_t rank, const int64_t *shape, double level,
                        attnkit_tensor *out, attnkit_tensor *lse)
{
    *out = test_tensor_any_layout(r, rng_float_dtype(r), rank, shape);
    *lse =
        test_tensor_any_layout(r, rng_one_in(r, 6) ? ATTNKIT_BF16 : ATTNKIT_F32, rank - 1, shape);
    const int64_t width = shape[rank - 1];
    for (int64_t row = 0; row < ref_count(lse); row++) {
        const bool empty = rng_one_in(r, 4);
        ref_set_flat(lse, row, empty ? -INFINITY : level + 3 * rng_normal(r));
        for (int64_t d = 0; !empty && d < width; d++)
            ref_set_flat(out, row * width + d, rng_normal(r));
    }
}

static void check_random_merge(rng *r, attnkit_isa isa, bool wide)
{
    const int32_t rank = (int32_t)rng_int(r, 1, wide ? 2 : 4);
    int64_t shape[4] = {any_size(r, 3), any_size(r, 3), any_size(r, 3), 0};
    if (!wide)
        shape[rng_int(r, 0, rank - 1)] = rng_int(r, 1, rank < 4 ? 40 : 10);
    shape[rank - 1] = wide ? rng_int(r, 100, 2100) : any_size(r, 35);
    attnkit_tensor outs[MAX_PARTS];
    attnkit_tensor lses[MAX_PARTS];
    attnkit_merge_attention_args args = {
        .struct_size = sizeof args, .outs = outs, .lses = lses, .count = any_size(r, MAX_PARTS)};
    const double level = (double)RNG_PICK(r, 0, 0, 200, -100000);
    for (int64_t part = 0; part < args.count; part++)
        random_part(r, rank, shape, level, &outs[part], &lses[part]);
    const int64_t replaced = args.count ? rng_int(r, 0, args.count - 1) : -1;
    const attnkit_tensor out = test_tensor_any_layout(
        r, args.count ? (attnkit_dtype)outs[replaced].dtype : rng_float_dtype(r), rank, shape);
    const attnkit_tensor lse = test_tensor_any_layout(r, ATTNKIT_F32, rank - 1, shape);
    args.out = out;
    args.lse = lse;

    double *expected_out = test_doubles_like(&out);
    double *expected_lse = test_doubles_like(&lse);
    ref_merge_attention(&args, expected_out, expected_lse);
    CHECK_OK(attnkit_merge_attention(any_context(r, isa), &args));
    CHECK_CLOSE(&out, expected_out);
    CHECK_CLOSE(&lse, expected_lse);
    if (args.count == 0)
        return;

    /* In place, and so in another layout, on other threads. */
    const bool has_lse = lses[replaced].dtype == ATTNKIT_F32;
    args.out = outs[replaced];
    args.lse = has_lse ? lses[replaced] : (attnkit_tensor){0};
    CHECK_OK(attnkit_merge_attention(any_context(r, isa), &args));
    CHECK_SAME_BITS(&args.out, &out);
    if (has_lse)
        CHECK_SAME_BITS(&args.lse, &lse);
}

static void check_edge_rows(attnkit_isa isa)
{
    /* Each part's value and lse, then the result's. */
    static const double rows[][6] = {
        {0.1F, 0.7F, NAN, -INFINITY, 0.1F, 0.7F}, /* an empty part is the identity, exactly */
        {NAN, -INFINITY, NAN, -INFINITY, 0, -INFINITY},
        {1, -FLT_MAX, 3, -FLT_MAX, 2, -FLT_MAX},
        {1, FLT_MAX, 3, -FLT_MAX, 1, FLT_MAX},
        {0, INFINITY, 3, 1, 0, INFINITY}, /* what attention gives for an infinite sink */
        {1, 0, 3, NAN, NAN, NAN},
        {1, NAN, 3, -INFINITY, NAN, NAN},
        {1, 0, NAN, -1000, NAN, 0}, /* a weight that underflows does not hide a NaN */
    };
    for (int64_t i = 0; i < COUNT_OF(rows); i++) {
        test_describe("edge row %" PRId64, i);
        attnkit_tensor outs[2];
        attnkit_tensor lses[2];
        for (int64_t part = 0; part < 2; part++) {
            outs[part] =
                attnkit_tensor_split_axis(test_list(ATTNKIT_F32, 1, &rows[i][2 * part]), 0, 1);
            lses[part] = test_list(ATTNKIT_F32, 1, &rows[i][2 * part + 1]);
        }
        const attnkit_merge_attention_args args = {.struct_size = sizeof args,
                                                   .outs = outs,
                                                   .lses = lses,
                                                   .count = 2,
                                                   .out = tensor_like(outs),
                                                   .lse = tensor_like(lses)};
        CHECK_OK(attnkit_merge_attention(test_context(isa, 1), &args));
        CHECK_WITHIN(&args.out, &rows[i][4], 0);
        CHECK_WITHIN(&args.lse, &rows[i][5], 0);
    }
}

KERNEL_TEST(merge, random_cases)
{
    check_edge_rows(isa);
    for (int64_t round = 0; round < test_rounds(600); round++) {
        rng r = rng_for_round(round);
        check_random_merge(&r, isa, round % 10 == 0);
        arena_reset();
    }
}

/* One part outweighs each of the others by more than f32's precision. */
KERNEL_TEST(merge, many_parts_keep_their_small_terms)
{
    enum { PARTS = 100001 };
    static attnkit_tensor outs[PARTS];
    static attnkit_tensor lses[PARTS];
    static const float values[2][2][3] = {{{1, 0, 1}, {0, 1, 2}}, {{0, 1, 1}, {4, 3, 2}}};
    static const float logs[2][2] = {{21, 17}, {0, 0}};
    for (int64_t part = 0; part < PARTS; part++) {
        outs[part] = attnkit_tensor_2d(values[part > 0], ATTNKIT_F32, 2, 3);
        lses[part] = attnkit_tensor_1d(logs[part > 0], ATTNKIT_F32, 2);
    }
    const attnkit_merge_attention_args args = {.struct_size = sizeof args,
                                               .outs = outs,
                                               .lses = lses,
                                               .count = PARTS,
                                               .out = tensor_like(outs),
                                               .lse = tensor_like(lses)};
    double *expected_out = test_doubles_like(&args.out);
    double *expected_lse = test_doubles_like(&args.lse);
    ref_merge_attention(&args, expected_out, expected_lse);
    CHECK_OK(attnkit_merge_attention(test_context(isa, 1), &args));
    CHECK_CLOSE(&args.out, expected_out);
    CHECK_CLOSE(&args.lse, expected_lse);
}

TEST(merge, refusals)
{
    const attnkit_tensor part = test_tensor(ATTNKIT_F32, SHAPE(3, 3));
    const attnkit_tensor zeros = test_list(ATTNKIT_F32, VALUES(0, 0, 0));
    test_fill(&part, 1);
    attnkit_tensor outs[] = {part, attnkit_tensor_slice(part, 1, 0, 2)};
    attnkit_tensor lses[] = {zeros, part};
    attnkit_merge_attention_args args = {.struct_size = sizeof args,
                                         .outs = outs,
                                         .lses = lses,
                                         .count = 2,
                                         .out = tensor_like(&part),
                                         .lse = tensor_like(&zeros)};
    CHECK_REFUSED(attnkit_merge_attention(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "outs[1]: shape is [3,2]; expected [3,3]");
    outs[1] = attnkit_tensor_transpose(args.out, 0, 1);
    CHECK_REFUSED(attnkit_merge_attention(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "lses[1]: rank is 2; expected 1");
    lses[1] = zeros;
    CHECK_REFUSED(attnkit_merge_attention(NULL, &args), ATTNKIT_ERROR_OVERLAP,
                  "out: overlaps outs[1]");
    args.lse.dtype = ATTNKIT_F16;
    CHECK_REFUSED(attnkit_merge_attention(NULL, &args), ATTNKIT_ERROR_DTYPE, "lse: dtype is f16");
    args.lse.dtype = ATTNKIT_F32;
    args.lses = NULL;
    CHECK_REFUSED(attnkit_merge_attention(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "lses: is null");
    args.count = -1;
    CHECK_REFUSED(attnkit_merge_attention(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "count: -1");
    CHECK_UNTOUCHED(&args.out);
    CHECK_UNTOUCHED(&args.lse);
}
