/* attnkit_rope. */
#include "harness/choices.h"
#include "reference/serving.h"

static attnkit_tensor random_positions(rng *r, int64_t batch, int64_t tokens, int64_t table_rows)
{
    const attnkit_dtype dtype = rng_index_dtype(r);
    const attnkit_tensor positions =
        rng_one_in(r, 5)
            ? test_tensor_any_layout(r, dtype, SHAPE(tokens))
            : test_tensor_any_layout(r, dtype, SHAPE(rng_one_in(r, 5) ? 1 : batch, tokens));
    const int64_t run = RNG_PICK(r, 1, 4, 50);
    int64_t position = 0;
    for (int64_t i = 0; i < ref_count(&positions); i++) {
        position = rng_one_in(r, run) ? rng_int(r, 0, table_rows - 1) : (position + 1) % table_rows;
        ref_set_flat(&positions, i, (double)position);
    }
    return positions;
}

static attnkit_rope_args random_case(rng *r)
{
    const int64_t pairs = rng_one_in(r, 8) ? rng_int(r, 60, 140) : any_size(r, 34);
    const int64_t width = 2 * pairs + (rng_one_in(r, 2) ? 0 : rng_int(r, 1, 20));
    const int64_t shape[] = {any_size(r, 2), any_size(r, pairs > 34 ? 2 : 10),
                             any_size(r, rng_one_in(r, 4) ? 20 : 5), width};
    const int64_t table_rows = shape[2] + rng_int(r, shape[2] == 0, 5);
    attnkit_rope_args args = {.struct_size = sizeof args};
    args.x = test_input(r, rng_float_dtype(r), 4, shape);
    args.cos = test_input(r, rng_float_dtype(r), SHAPE(table_rows, pairs));
    args.sin = test_input(r, rng_float_dtype(r), SHAPE(table_rows, pairs));
    args.out = test_tensor_any_layout(
        r, rng_one_in(r, 3) ? rng_float_dtype(r) : (attnkit_dtype)args.x.dtype, 4, shape);
    args.interleaved = rng_one_in(r, 2);
    if (!rng_one_in(r, 4))
        args.positions = random_positions(r, shape[0], shape[2], table_rows);
    return args;
}

/* A quarter turn at position 1 moves whole values, which shows who is paired with whom. */
static void check_pairing(attnkit_isa isa, bool interleaved, const double expected[5])
{
    const attnkit_tensor x = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 1, 5));
    const float cosines[] = {1, 1, 0, 0};
    const float sines[] = {0, 0, 1, 1};
    test_fill_values(&x, VALUES(1, 2, 3, 4, 5));
    const attnkit_rope_args args = {.struct_size = sizeof args,
                                    .x = x,
                                    .cos = attnkit_tensor_2d(cosines, ATTNKIT_F32, 2, 2),
                                    .sin = attnkit_tensor_2d(sines, ATTNKIT_F32, 2, 2),
                                    .positions = test_list(ATTNKIT_I32, VALUES(1)),
                                    .out = x,
                                    .interleaved = interleaved};
    CHECK_OK(attnkit_rope(test_context(isa, 1), &args));
    CHECK_WITHIN(&x, expected, 0);
}

KERNEL_TEST(rope, random_cases)
{
    check_pairing(isa, false, (double[]){-3, -4, 1, 2, 5});
    check_pairing(isa, true, (double[]){-2, 1, -4, 3, 5});
    for (int64_t round = 0; round < test_rounds(800); round++) {
        rng r = rng_for_round(round);
        attnkit_rope_args args = random_case(&r);
        const attnkit_tensor out = args.out;
        double *expected = test_doubles_like(&out);
        ref_rope(&args, expected);
        CHECK_OK(attnkit_rope(any_context(&r, isa), &args));
        CHECK_CLOSE(&out, expected);

        if (out.dtype == args.x.dtype) { /* in place, in another layout, on other threads */
            args.out = test_tensor_any_layout(&r, out.dtype, 4, out.shape);
            test_copy_bits(&args.out, &args.x);
            args.x = args.out;
            CHECK_OK(attnkit_rope(any_context(&r, isa), &args));
            CHECK_SAME_BITS(&args.out, &out);
        }
        arena_reset();
    }
}

TEST(rope, refusals)
{
    const attnkit_rope_args valid = {.struct_size = sizeof valid,
                                     .x = test_tensor(ATTNKIT_F32, SHAPE(2, 1, 3, 8)),
                                     .cos = test_tensor(ATTNKIT_F32, SHAPE(5, 4)),
                                     .sin = test_tensor(ATTNKIT_F32, SHAPE(5, 4)),
                                     .out = test_tensor(ATTNKIT_F32, SHAPE(2, 1, 3, 8))};
    test_fill(&valid.x, 1);
    test_fill(&valid.cos, 1);
    test_fill(&valid.sin, 1);
    attnkit_rope_args args = valid;
    args.positions =
        attnkit_tensor_split_axis(test_list(ATTNKIT_I64, VALUES(0, 1, 2, 3, 4, 5)), 0, 2);
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "positions: entry [1,2] is 5");
    args.positions = test_list(ATTNKIT_I32, VALUES(0, -1, 2));
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "entry [0,1] is -1");
    args.positions = test_tensor(ATTNKIT_I32, SHAPE(3, 3));
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "positions: shape is [3,3]; expected [2,3]");

    args = valid;
    args.cos.shape[0] = 2;
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_SHAPE, "sin: shape is [5,4]");
    args.sin.shape[0] = 2;
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "cos: has 2 positions, but x has 3 tokens");
    args = valid;
    args.x.shape[3] = args.out.shape[3] = 7;
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_SHAPE, "x's head size is 7");
    args = valid;
    args.x = attnkit_tensor_slice(valid.out, 2, 1, 3);
    args.out = attnkit_tensor_slice(valid.out, 2, 0, 2);
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_OVERLAP, "out: overlaps x");
    args = valid;
    args.reserved[0] = 1;
    CHECK_REFUSED(attnkit_rope(NULL, &args), ATTNKIT_ERROR_UNSUPPORTED, "reserved");
    CHECK_UNTOUCHED(&valid.out);
}
