/* Accuracy over long contexts. */
#include <float.h>

#include "attention/cases.h"
#include "dispatch/context.h"

/* The same single value along the axis of tokens. */
static attnkit_tensor repeated(double value, int64_t tokens)
{
    attnkit_tensor t = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 1, 1));
    test_fill(&t, value);
    t.shape[2] = tokens;
    t.strides[2] = 0;
    return t;
}

/* Head size 1 and q = 1, so that k holds the scores. Every query has the same result. */
static void check_sum(attnkit_isa isa, int64_t queries, attnkit_tensor k, attnkit_tensor v)
{
    const float *scores = k.data;
    const float *values = v.data;
    double sum = 0;
    double total = 0;
    for (int64_t key = 0; key < k.shape[2]; key++) {
        const double weight = exp((double)scores[key]);
        sum += weight;
        total += weight * values[key];
    }
    const attnkit_attention_args args = {.struct_size = sizeof args,
                                         .q = repeated(1, queries),
                                         .k = k,
                                         .v = v,
                                         .out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, queries, 1)),
                                         .lse = test_tensor(ATTNKIT_F32, SHAPE(1, 1, queries))};
    /* Uncut, as with many more heads, many rows sum the most keys at a stretch. */
    attnkit_context *context = test_context(isa, 2);
    context->executor.large_work_per_lane = INT64_C(1) << 50;
    CHECK_OK(attnkit_attention(context, &args));
    for (int64_t query = 0; query < queries; query++) {
        const double out_error = ref_get(&args.out, AT(0, 0, query, 0)) - total / sum;
        const double lse_error = ref_get(&args.lse, AT(0, 0, query)) - log(sum);
        CHECK(fabs(out_error) <= TEST_TOLERANCE && fabs(lse_error) <= TEST_TOLERANCE,
              "%d queries: out is off by %g, and lse by %g", (int)queries, out_error, lse_error);
    }
}

/* One key outweighs a whole block of the others by about 2^24, so each block adds half an ulp. */
static void check_small_terms(attnkit_isa isa, int64_t queries, int64_t keys)
{
    const attnkit_tensor k = test_tensor(ATTNKIT_F32, SHAPE(1, 1, keys, 1));
    const attnkit_tensor v = test_tensor(ATTNKIT_F32, SHAPE(1, 1, keys, 1));
    for (int64_t key = 0; key < keys; key++) {
        ((float *)k.data)[key] = key ? 0 : 21;
        ((float *)v.data)[key] = key ? -1 : 1;
    }
    check_sum(isa, queries, k, v);
    arena_reset();
}

KERNEL_TEST(attention, long_prefill_keeps_small_terms)
{
    check_small_terms(isa, 97, test_is_reduced() ? 1 << 17 : 1 << 20);
}

/* Few rows are cut into 64 segments, so theirs must be that much longer to lose anything. */
KERNEL_TEST(attention, long_decode_keeps_small_terms)
{
    check_small_terms(isa, 1, test_is_reduced() ? 1 << 19 : 1 << 23);
}

/* The largest score rises at every block, so whatever was summed is rescaled each time. */
KERNEL_TEST(attention, slowly_rising_scores)
{
    const int64_t keys = test_is_reduced() ? 1 << 14 : 1 << 19;
    const attnkit_tensor k = test_tensor(ATTNKIT_F32, SHAPE(1, 1, keys, 1));
    const attnkit_tensor v = test_tensor(ATTNKIT_F32, SHAPE(1, 1, keys, 1));
    for (int64_t key = 0; key < keys; key++) {
        ((float *)k.data)[key] = (float)key * 1.4e-9F;
        ((float *)v.data)[key] = key < keys / 2 ? -1 : 1;
    }
    check_sum(isa, 97, k, v);
}

/* Settled sums with sinks and windows, in decks of several panels. */
KERNEL_TEST(attention, settled_sums_on_any_threads)
{
    for (int64_t round = 0; round < test_rounds(4); round++) {
        rng r = rng_for_round(round);
        const int64_t keys = rng_int(&r, 8300, 9000);
        const attnkit_attention_args args = {
            .struct_size = sizeof args,
            .q = test_input(&r, ATTNKIT_F32, SHAPE(1, 2, 53, 2)),
            .k = test_input(&r, ATTNKIT_F16, SHAPE(1, 1, keys, 2)),
            .v = test_input(&r, ATTNKIT_F32, SHAPE(1, 1, keys, 5)),
            .out = test_tensor(ATTNKIT_F32, SHAPE(1, 2, 53, 5)),
            .lse = test_tensor(ATTNKIT_F32, SHAPE(1, 2, 53)),
            .sinks = test_list(ATTNKIT_F32, VALUES(7, -INFINITY)),
            .window = round % 2 ? 8192 - 20 : 0,
            .causal = true,
        };
        check_attention(test_context(isa, 1), &args);
        attnkit_context *host = test_host_context(isa, 3);
        size_t size;
        CHECK_OK(attnkit_attention_workspace_size(host, &args, &size));
        test_give_workspace(host, size);
        check_attention_repeats(host, &args);
        arena_reset();
    }
}

enum { ALIBI_KEYS = 32768, KEPT_KEYS = 100 };

static attnkit_attention_args alibi_call(rng *r, int64_t queries, double sign)
{
    const attnkit_attention_args args = {
        .struct_size = sizeof args,
        .q = test_input(r, ATTNKIT_F32, SHAPE(1, 2, queries, 2)),
        .k = test_input(r, ATTNKIT_F32, SHAPE(1, 1, ALIBI_KEYS, 2)),
        .v = test_input(r, ATTNKIT_F32, SHAPE(1, 1, ALIBI_KEYS, 2)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 2, queries, 2)),
        .lse = test_tensor(ATTNKIT_F32, SHAPE(1, 2, queries)),
        .alibi_slopes = test_list(ATTNKIT_F32, VALUES(sign * 0.84, sign * 0.21)),
        .has_q_offset = true,
    };
    return args;
}

/* The mask keeps the first keys, the last or both, and the queries are far from those. */
KERNEL_TEST(attention, alibi_with_near_keys_hidden)
{
    static const struct {
        attnkit_dtype dtype;
        double kept, hidden;
    } masks[] = {{ATTNKIT_BOOL, 1, 0},
                 {ATTNKIT_F16, 0, -INFINITY},
                 {ATTNKIT_F32, 0, -FLT_MAX},
                 {ATTNKIT_BF16, 0, -1e9}};
    for (int64_t round = 0; round < (test_is_reduced() ? 4 : 24); round++) {
        rng r = rng_for_round(round);
        const int64_t side = round % 3;
        const int64_t form = round % COUNT_OF(masks);
        attnkit_attention_args args = alibi_call(&r, round < 12 ? 1 : 13, 1);
        args.q_offset = (ALIBI_KEYS - 1) * side / 2;
        args.mask = test_tensor_any_layout(&r, masks[form].dtype, SHAPE(ALIBI_KEYS));
        for (int64_t key = 0; key < ALIBI_KEYS; key++) {
            const bool kept =
                (side > 0 && key < KEPT_KEYS) || (side < 2 && key >= ALIBI_KEYS - KEPT_KEYS);
            ref_set_flat(&args.mask, key, kept ? masks[form].kept : masks[form].hidden);
        }
        if (round % 5 == 1)
            args.sinks = test_list(ATTNKIT_F32, VALUES(-0.84 * (ALIBI_KEYS / 2.0 - KEPT_KEYS), 0));
        check_attention(test_context(isa, 1), &args);
        check_attention_repeats(test_context(isa, 3), &args);
        arena_reset();
    }
}

KERNEL_TEST(attention, alibi_that_favours_far_keys)
{
    rng r = rng_for_round(0);
    attnkit_attention_args args = alibi_call(&r, 2, -1);
    args.q_offset = ALIBI_KEYS / 3;
    check_attention(test_context(isa, 1), &args);
    args.window_ahead = 9;
    check_attention(test_context(isa, 1), &args);
}
