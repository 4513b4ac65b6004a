/* Decode from caches whose heads are interleaved, which takes each block in parts. It must give the
 * bits of a head-major cache. */
#include "attention/cases.h"

static attnkit_tensor slot_of(attnkit_tensor t, int64_t page, int64_t slot)
{
    return attnkit_tensor_slice(attnkit_tensor_slice(t, 0, page, page + 1), 2, slot, slot + 1);
}

/* The same keys in token-major pages, placed by `table`, or without one in a single page. */
static attnkit_tensor interleaved(const attnkit_tensor *cache, const attnkit_tensor *table,
                                  int64_t page_size)
{
    const int64_t pages = table->dtype ? table->shape[1] : 1;
    const attnkit_tensor pool = attnkit_tensor_transpose(
        test_tensor(cache->dtype, SHAPE(pages, page_size, cache->shape[1], cache->shape[3])), 1, 2);
    for (int64_t key = 0; key < cache->shape[2]; key++) {
        const int64_t page = table->dtype ? ref_get_index(table, AT(0, key / page_size)) : 0;
        const attnkit_tensor to = slot_of(pool, page, key % page_size);
        const attnkit_tensor from = slot_of(*cache, 0, key);
        test_copy_bits(&to, &from);
    }
    return pool;
}

static attnkit_tensor random_table(rng *r, int64_t pages)
{
    const attnkit_tensor table = test_tensor_any_layout(r, rng_index_dtype(r), SHAPE(1, pages));
    const bool shuffled = rng_one_in(r, 2);
    for (int64_t i = 0; i < pages; i++) {
        const int64_t other = shuffled ? rng_int(r, 0, i) : i;
        ref_set_flat(&table, i, other < i ? ref_get_flat(&table, other) : 0);
        ref_set_flat(&table, other, (double)i);
    }
    return table;
}

static attnkit_tensor random_cache(rng *r, int64_t heads, int64_t keys)
{
    const attnkit_dtype dtype = rng_one_in(r, 5) ? ATTNKIT_Q8_0 : rng_float_dtype(r);
    const int64_t size = dtype == ATTNKIT_Q8_0 ? 32 * rng_int(r, 1, 2)
                         : heads > 8           ? rng_int(r, 1, 20)
                                               : RNG_PICK(r, 24, 37, 64, 128);
    const attnkit_tensor cache = test_tensor(dtype, SHAPE(1, heads, keys, size));
    test_fill_normal(r, &cache);
    return cache;
}

/* Blocks that one head keeps whole, hides whole, or mixes. A hidden value may be NaN. */
static attnkit_tensor random_mask(rng *r, const attnkit_attention_args *args)
{
    const int64_t keys = args->k.shape[2];
    const attnkit_tensor mask = test_tensor(ATTNKIT_BOOL, SHAPE(1, args->q.shape[1], 1, keys));
    const int64_t hidden = rng_int(r, 0, keys - 1);
    const int64_t hidden_block = rng_int(r, 0, 5);
    const int64_t mixed_block = rng_int(r, 0, 3);
    for (int64_t i = 0; i < ref_count(&mask); i++) {
        const int64_t block = i % keys / AK_KEY_BLOCK;
        ref_set_flat(&mask, i,
                     i % keys != hidden && (block != hidden_block || i >= keys * 4) &&
                         (block != mixed_block || rng_one_in(r, 2)));
    }
    const attnkit_tensor row = slot_of(args->v, 0, hidden);
    if (rng_one_in(r, 3))
        test_poison(&row);
    return mask;
}

static attnkit_attention_args head_major_case(rng *r)
{
    const int64_t kv_heads = RNG_PICK(r, 2, 2, 3, 8, 33);
    const int64_t heads = kv_heads * (kv_heads > 8 ? 1 : RNG_PICK(r, 1, 2, 3, 4, 7));
    const int64_t queries = RNG_PICK(r, 1, 1, 2);
    const int64_t keys = rng_int(r, AK_KEY_BLOCK, test_is_reduced() || kv_heads > 3 ? 200 : 600);
    attnkit_attention_args args = {.struct_size = sizeof args, .causal = true};
    args.k = random_cache(r, kv_heads, keys);
    args.v = random_cache(r, kv_heads, keys);
    args.q = test_input(r, ATTNKIT_F32, SHAPE(1, heads, queries, args.k.shape[3]));
    args.out = test_tensor(ATTNKIT_F32, SHAPE(1, heads, queries, args.v.shape[3]));
    args.lse = test_tensor(ATTNKIT_F32, SHAPE(1, heads, queries));
    args.kv_lens = test_list(ATTNKIT_I32, VALUES((double)keys));
    args.window = rng_one_in(r, 4) ? rng_int(r, AK_KEY_BLOCK, keys) : 0;
    args.softcap = rng_one_in(r, 4) ? 5 : 0;
    args.precision = random_precision(r);
    if (rng_one_in(r, 2))
        args.mask = random_mask(r, &args);
    return args;
}

KERNEL_TEST(attention, token_major_caches_give_the_bits_of_head_major_ones)
{
    for (int64_t round = 0; round < test_rounds(50); round++) {
        rng r = rng_for_round(round);
        attnkit_attention_args args = head_major_case(&r);
        CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
        const int64_t keys = args.k.shape[2];
        const int64_t page_size = RNG_PICK(&r, 1, 1, 3, 16, keys, keys);
        if (page_size < keys)
            args.page_table = random_table(&r, ak_ceil_div(keys, page_size));
        args.k = interleaved(&args.k, &args.page_table, page_size);
        args.v = interleaved(&args.v, &args.page_table, page_size);
        check_attention_repeats(test_context(isa, (int32_t)RNG_PICK(&r, 1, 1, 2)), &args);
        arena_reset();
    }
}
