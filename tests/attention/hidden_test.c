/* What a hidden key or value holds has no effect, and what a visible one holds shows. */
#include "attention/cases.h"

typedef enum { BOOL_MASK, FLOAT_MASK, CAUSAL, WINDOW, WINDOW_AHEAD, WAYS_TO_HIDE } hiding;

enum { PAGE_SIZE = 16 };

static attnkit_tensor random_mask(rng *r, attnkit_dtype dtype, int64_t heads, int64_t queries,
                                  int64_t keys)
{
    const attnkit_tensor mask = test_tensor(dtype, SHAPE(1, heads, queries, keys));
    const int64_t band = RNG_PICK(r, 1, 1, 100);
    for (int64_t i = 0; i < ref_count(&mask); i++) {
        const bool kept = i % keys / band % 3 != 1 && !rng_one_in(r, 3);
        ref_set_flat(&mask, i, dtype == ATTNKIT_BOOL ? kept : kept ? rng_normal(r) : -INFINITY);
    }
    return mask;
}

static attnkit_tensor random_cache(rng *r, int64_t heads, int64_t keys, bool paged)
{
    const attnkit_dtype dtype =
        rng_one_in(r, 3) ? RNG_PICK(r, ATTNKIT_Q8_0, ATTNKIT_Q4_0) : rng_float_dtype(r);
    const int64_t size = test_element_values(dtype) > 1 ? 32 : RNG_PICK(r, 3, 16, 37, 80);
    const int64_t shape[] = {paged ? keys / PAGE_SIZE : 1, heads, paged ? PAGE_SIZE : keys, size};
    const attnkit_tensor cache = rng_one_in(r, 2) ? test_tensor(dtype, 4, shape)
                                                  : test_tensor_any_layout(r, dtype, 4, shape);
    test_fill_normal(r, &cache);
    return cache;
}

static attnkit_attention_args random_hiding_call(rng *r, int64_t keys)
{
    const int64_t kv_heads = rng_int(r, 1, 2);
    const int64_t heads = kv_heads * rng_int(r, 1, 2);
    const int64_t queries = RNG_PICK(r, 1, 2, 3, 9, keys > 100 ? 14 : 70);
    const bool paged = rng_one_in(r, 3);
    attnkit_attention_args a = {.struct_size = sizeof a,
                                .k = random_cache(r, kv_heads, keys, paged),
                                .v = random_cache(r, kv_heads, keys, paged),
                                .softcap = rng_one_in(r, 4) ? 3 : 0};
    a.q = test_input(r, ATTNKIT_F32, SHAPE(1, heads, queries, a.k.shape[3]));
    a.out = test_tensor(ATTNKIT_F32, SHAPE(1, heads, queries, a.v.shape[3]));
    a.lse = test_tensor(ATTNKIT_F32, SHAPE(1, heads, queries));
    a.q_offsets = test_list(ATTNKIT_I32, VALUES((double)(keys - queries)));
    if (paged) {
        a.kv_lens = test_list(ATTNKIT_I32, VALUES((double)keys));
        a.page_table = test_tensor(ATTNKIT_I32, SHAPE(1, keys / PAGE_SIZE));
        for (int64_t page = 0; page < keys / PAGE_SIZE; page++)
            ref_set_flat(&a.page_table, page, (double)page);
    }
    const hiding way = (hiding)rng_int(r, 0, WAYS_TO_HIDE - 1);
    if (way <= FLOAT_MASK)
        a.mask = random_mask(r, way == BOOL_MASK ? ATTNKIT_BOOL : rng_float_dtype(r), heads,
                             queries, keys);
    a.causal = way == CAUSAL || rng_one_in(r, 4);
    a.window = way == WINDOW ? rng_int(r, 1, keys - 1) : 0;
    a.window_ahead = way == WINDOW_AHEAD ? 2 : 0;
    a.precision = (int32_t)RNG_PICK(r, 0, 0, ATTNKIT_PRECISION_F16, ATTNKIT_PRECISION_INT8);
    return a;
}

static bool is_hidden(const attnkit_attention_args *a, int64_t head, int64_t query, int64_t key)
{
    const int64_t behind = ref_get_index(&a->q_offsets, AT(0)) + query - key;
    const double hiding_entry = a->mask.dtype == ATTNKIT_BOOL ? 0 : -INFINITY;
    return (a->causal && behind < 0) || (a->window && behind >= a->window) ||
           (a->window_ahead && -behind >= a->window_ahead) ||
           (a->mask.dtype && ref_get(&a->mask, AT(0, head, query, key)) == hiding_entry);
}

/* Poison is NaN in every float dtype, and as a block's scale. */
static void spoil(rng *r, const attnkit_tensor *cache, int64_t key)
{
    const int64_t page = key / cache->shape[2];
    const int64_t slot = key % cache->shape[2];
    const attnkit_tensor rows =
        attnkit_tensor_slice(attnkit_tensor_slice(*cache, 0, page, page + 1), 2, slot, slot + 1);
    static const double others[] = {INFINITY, -INFINITY, NAN, 3e38};
    if (test_element_values(cache->dtype) > 1 || rng_one_in(r, 3))
        test_poison(&rows);
    else
        for (int64_t i = rng_int(r, 0, rows.shape[3] - 1); i < ref_count(&rows); i += rows.shape[3])
            ref_set_flat(&rows, i, others[rng_int(r, 0, COUNT_OF(others) - 1)]);
}

static attnkit_tensor row_of(attnkit_tensor t, int64_t head, int64_t query)
{
    return attnkit_tensor_slice(attnkit_tensor_slice(t, 1, head, head + 1), 2, query, query + 1);
}

/* Spoils some keys that one row cannot see. Other rows may see them. */
KERNEL_TEST(attention, hidden_contents_change_no_bit)
{
    for (int64_t round = 0; round < test_rounds(400); round++) {
        rng r = rng_for_round(round);
        const int64_t keys = PAGE_SIZE * (round % 20 == 9 ? 300 : RNG_PICK(&r, 1, 5, 5, 40));
        attnkit_attention_args args = random_hiding_call(&r, keys);
        CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
        const attnkit_tensor clean_out = test_clone(&args.out);
        const attnkit_tensor clean_lse = test_clone(&args.lse);

        const int64_t head = rng_int(&r, 0, args.out.shape[1] - 1);
        const int64_t query = rng_int(&r, 0, args.out.shape[2] - 1);
        const int64_t rarity = RNG_PICK(&r, 1, 3, 20);
        for (int64_t key = 0; key < keys; key++)
            if (is_hidden(&args, head, query, key) && rng_one_in(&r, rarity)) {
                spoil(&r, &args.v, key);
                if (round % 2)
                    spoil(&r, &args.k, key);
            }
        CHECK_OK(attnkit_attention(test_context(isa, (int32_t)rng_int(&r, 1, 3)), &args));
        const attnkit_tensor rows[] = {
            row_of(args.out, head, query), row_of(clean_out, head, query),
            row_of(args.lse, head, query), row_of(clean_lse, head, query)};
        CHECK_SAME_BITS(&rows[0], &rows[1]);
        CHECK_SAME_BITS(&rows[2], &rows[3]);
        arena_reset();
    }
}

/* Each shows in its own column of just the rows that see it, with bits that no schedule changes. */
KERNEL_TEST(attention, visible_nan_and_infinity_show)
{
    for (int64_t round = 0; round < test_rounds(200); round++) {
        rng r = rng_for_round(round);
        const int64_t keys = PAGE_SIZE * RNG_PICK(&r, 1, 5, 5, 40);
        const attnkit_attention_args args = random_hiding_call(&r, keys);
        const int64_t slots = args.v.shape[2];
        for (int64_t i = 0; i < 3; i++) {
            const int64_t key = keys - 1 - rng_int(&r, 0, i == 0 ? 3 : keys - 1);
            if (test_element_values(args.v.dtype) > 1)
                spoil(&r, &args.v, key);
            else
                ref_set(&args.v, AT(key / slots, 0, key % slots, i), i == 1 ? NAN : -INFINITY);
        }
        check_attention(test_context(isa, 1), &args);
        check_attention_repeats(test_context(isa, 3), &args);
        arena_reset();
    }
}

/* With enough queries for one segment, and enough keys for its sums to be settled. */
KERNEL_TEST(attention, hidden_value_in_a_long_prefill)
{
    enum { QUERIES = 97, KEYS = 4300 };
    const attnkit_attention_args args = {.struct_size = sizeof args,
                                         .q = test_tensor(ATTNKIT_F32, SHAPE(1, 1, QUERIES, 1)),
                                         .k = test_tensor(ATTNKIT_F32, SHAPE(1, 1, KEYS, 1)),
                                         .v = test_tensor(ATTNKIT_F32, SHAPE(1, 1, KEYS, 1)),
                                         .out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, QUERIES, 1)),
                                         .mask = test_tensor(ATTNKIT_BOOL, SHAPE(KEYS))};
    test_fill(&args.q, 0);
    test_fill(&args.k, 1);
    test_fill_values(&args.v, VALUES(1, NAN, 3, INFINITY));
    test_fill_values(&args.mask, VALUES(1, 0));
    CHECK_OK(attnkit_attention(test_context(isa, 2), &args));
    for (int64_t query = 0; query < QUERIES; query++)
        CHECK(fabs(ref_get(&args.out, AT(0, 0, query, 0)) - 2) <= 2 * TEST_TOLERANCE, "row %d",
              (int)query);
}
