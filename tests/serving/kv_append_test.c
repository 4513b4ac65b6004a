/* attnkit_kv_append: addressing, and the bytes of its blocks. */
#include <float.h>

#include "harness/choices.h"
#include "reference/serving.h"

static attnkit_dtype cache_dtype(rng *r)
{
    return rng_one_in(r, 2) ? rng_float_dtype(r) : RNG_PICK(r, ATTNKIT_Q8_0, ATTNKIT_Q4_0);
}

/* Runs of neighbours, jumps, skips and repeats. */
static attnkit_tensor random_slots(rng *r, int64_t tokens, int64_t capacity)
{
    const attnkit_tensor slots = test_tensor_any_layout(r, rng_index_dtype(r), SHAPE(tokens));
    const int64_t run = RNG_PICK(r, 1, 4, 50);
    int64_t slot = -1;
    for (int64_t t = 0; t < tokens; t++) {
        slot = slot + 1 == capacity || rng_one_in(r, run) ? rng_int(r, -2, capacity - 1) : slot + 1;
        ref_set(&slots, &t, (double)slot);
    }
    arena_freeze(slots.data);
    return slots;
}

/* `pool` is pages, heads, page size. */
static void random_pair(rng *r, const int64_t *pool, int64_t tokens, attnkit_tensor *cache,
                        attnkit_tensor *rows)
{
    const attnkit_dtype dtype = cache_dtype(r);
    const int64_t width = test_element_values(dtype) * any_size(r, is_float(dtype) ? 40 : 3);
    *cache = test_tensor_any_layout(r, dtype, SHAPE(pool[0], pool[1], pool[2], width));
    *rows = test_input(r, rng_one_in(r, 8) ? dtype : rng_float_dtype(r),
                       SHAPE(1, pool[1], tokens, width));
}

/* The caches start as poison, so equal bits also show that no other slot was touched. */
static void check_append(attnkit_context *context, const attnkit_kv_append_args *args)
{
    attnkit_kv_append_args expected = *args;
    expected.k_cache = tensor_like(&args->k_cache);
    if (args->v.dtype != ATTNKIT_NONE)
        expected.v_cache = tensor_like(&args->v_cache);
    ref_kv_append(&expected);
    CHECK_OK(attnkit_kv_append(context, args));
    CHECK_SAME_BITS(&args->k_cache, &expected.k_cache);
    if (args->v.dtype != ATTNKIT_NONE)
        CHECK_SAME_BITS(&args->v_cache, &expected.v_cache);
}

KERNEL_TEST(kv_append, random_cases)
{
    for (int64_t round = 0; round < test_rounds(600); round++) {
        rng r = rng_for_round(round);
        const bool many_heads = round % 20 == 0;
        const int64_t pool[] = {any_size(&r, 4), many_heads ? 35 : any_size(&r, 5),
                                many_heads ? 2 : RNG_PICK(&r, 1, 3, 16, 21)};
        const int64_t tokens = any_size(&r, many_heads ? 4 : 30);
        attnkit_kv_append_args args = {.struct_size = sizeof args,
                                       .slots = random_slots(&r, tokens, pool[0] * pool[2])};
        random_pair(&r, pool, tokens, &args.k_cache, &args.k);
        if (!rng_one_in(&r, 6))
            random_pair(&r, pool, tokens, &args.v_cache, &args.v);
        check_append(any_context(&r, isa), &args);
        arena_reset();
    }
}

/* One token of `x`'s blocks, as K in q8_0 and as V in q4_0. */
static attnkit_kv_append_args encode_both_ways(attnkit_isa isa, const attnkit_tensor *x)
{
    const attnkit_kv_append_args args = {.struct_size = sizeof args,
                                         .k_cache = test_tensor(ATTNKIT_Q8_0, 4, x->shape),
                                         .v_cache = test_tensor(ATTNKIT_Q4_0, 4, x->shape),
                                         .k = *x,
                                         .v = *x,
                                         .slots = test_list(ATTNKIT_I32, VALUES(0))};
    check_append(test_context(isa, 2), &args);
    return args;
}

static void check_known_bytes(attnkit_isa isa)
{
    const attnkit_tensor x = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 1, 32));
    test_fill_values(&x, VALUES(127, 0.5, -0.5, 2.5, -2.5, 0x1.FFFFFEp-2, -127, 0));
    const uint8_t halves_away[] = {0x00, 0x3C, 127, 1, 0xFF, 3, 0xFD, 0, 0x81, 0};
    CHECK(!memcmp(encode_both_ways(isa, &x).k_cache.data, halves_away, sizeof halves_away),
          "q8_0 rounds halves otherwise");

    test_fill_values(&x, VALUES(-8, 8, 0.5, -0.5));
    const uint8_t first_sets_sign[] = {0x00, 0x3C, 0x00, 0xFF, 0x99, 0x88};
    CHECK(!memcmp(encode_both_ways(isa, &x).v_cache.data, first_sets_sign, sizeof first_sets_sign),
          "q4_0 takes its sign from another value");

    test_fill(&x, -0.0);
    const uint8_t zeros[] = {0x00, 0x80, 0x88};
    CHECK(!memcmp(encode_both_ways(isa, &x).v_cache.data, zeros, sizeof zeros),
          "q4_0 encodes zeros otherwise");

    ref_set_flat(&x, 5, NAN);
    const attnkit_kv_append_args poisoned = encode_both_ways(isa, &x);
    CHECK(isnan(ref_get_flat(&poisoned.k_cache, 5)) && isnan(ref_get_flat(&poisoned.v_cache, 5)),
          "a NaN was lost");
}

/* Values on, or one step off, the boundaries between codes, at any magnitude. */
static void fill_hard_block(rng *r, float *block)
{
    const float steps = rng_one_in(r, 2) ? 254 : 16;
    const int exponent = (int)(rng_one_in(r, 2) ? rng_int(r, -150, 127) : rng_int(r, -20, 20));
    const float top =
        ldexpf(rng_one_in(r, 2) ? steps / 256 : (float)rng_uniform(r, 1, 2), exponent);
    for (int i = 0; i < 32; i++) {
        block[i] = top * ((float)rng_int(r, -(int64_t)steps, (int64_t)steps) / steps);
        if (rng_one_in(r, 3))
            block[i] = nextafterf(block[i], rng_one_in(r, 2) ? top : -top);
    }
    for (int64_t left = rng_int(r, 1, 2); left > 0; left--)
        block[rng_int(r, 0, 31)] = rng_one_in(r, 2) ? top : -top;
    static const float special[] = {NAN, INFINITY, -INFINITY, FLT_MAX, FLT_MIN / 2, -0.0F};
    if (rng_one_in(r, 8))
        block[rng_int(r, 0, 31)] = special[rng_int(r, 0, COUNT_OF(special) - 1)];
}

KERNEL_TEST(kv_append, block_bytes)
{
    check_known_bytes(isa);
    for (int64_t round = 0; round < test_rounds(200); round++) {
        rng r = rng_for_round(round);
        float values[64][32];
        const attnkit_tensor x =
            test_tensor(round % 2 ? rng_float_dtype(&r) : ATTNKIT_F32, SHAPE(1, 64, 1, 32));
        for (int64_t b = 0; b < 64; b++) {
            fill_hard_block(&r, values[b]);
            for (int64_t i = 0; i < 32; i++)
                ref_set(&x, AT(0, b, 0, i), values[b][i]);
        }
        encode_both_ways(isa, &x);
        arena_reset();
    }
}

TEST(kv_append, refusals)
{
    const attnkit_tensor rows = test_tensor(ATTNKIT_F32, SHAPE(1, 2, 3, 32));
    test_fill(&rows, 1);
    const attnkit_kv_append_args valid = {.struct_size = sizeof valid,
                                          .k_cache = test_tensor(ATTNKIT_F16, SHAPE(2, 2, 4, 32)),
                                          .v_cache = test_tensor(ATTNKIT_Q4_0, SHAPE(2, 2, 4, 32)),
                                          .k = rows,
                                          .v = rows,
                                          .slots = test_list(ATTNKIT_I64, VALUES(0, 7, -1))};
    attnkit_kv_append_args args = valid;
    args.slots = test_list(ATTNKIT_I64, VALUES(0, 7, 8));
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "slots: entry 2 is 8");
    args.slots = test_list(ATTNKIT_I64, VALUES(0, 7, 0x1p32));
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "is 4294967296");
    args.slots = test_list(ATTNKIT_I32, VALUES(0, 7));
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "k: shape is [1,2,3,32]; expected [1,2,2,32]");
    args.slots = test_list(ATTNKIT_F32, VALUES(0, 1, 2));
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_DTYPE, "slots: dtype is f32");

    args = valid;
    args.k = test_tensor(ATTNKIT_F32, SHAPE(3, 2, 1, 32));
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "k: shape is [3,2,1,32], but the batch folds into the tokens: pass [1,2,3,32]");
    args = valid;
    args.v_cache.shape[3] = args.v.shape[3] = 24;
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "no multiple of the q4_0 block");
    args = valid;
    args.v_cache.shape[2] = 2;
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_SHAPE,
                  "v_cache: shape is [2,2,2,32]; expected [2,2,4,32]");
    args.v_cache = valid.k_cache;
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_OVERLAP,
                  "k_cache: overlaps v_cache");
    args.v_cache = (attnkit_tensor){0};
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "v_cache: is required");
    args = valid;
    args.v = test_tensor(ATTNKIT_Q8_0, 4, rows.shape);
    CHECK_REFUSED(attnkit_kv_append(NULL, &args), ATTNKIT_ERROR_DTYPE, "v: dtype is q8_0");
    CHECK_UNTOUCHED(&valid.k_cache);
    CHECK_UNTOUCHED(&valid.v_cache);
}
