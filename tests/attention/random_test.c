/* Seeded random attention calls against the reference, and against themselves on other threads. */
#include "attention/cases.h"

static void check_random_calls(attnkit_isa isa, bool serving)
{
    for (int64_t round = 0; round < test_rounds(500); round++) {
        rng r = rng_for_round(round);
        test_take_sequences_as_large(round % 3 == 2);
        const attnkit_attention_args args = random_attention(&r, serving);
        check_attention(test_context(isa, 1), &args);

        /* An exact workspace between guard pages, on a host's executor. */
        attnkit_context *host = test_host_context(isa, (int32_t)RNG_PICK(&r, 1, 1, 2, 3));
        size_t size;
        CHECK_OK(attnkit_attention_workspace_size(host, &args, &size));
        test_give_workspace(host, size);
        check_attention_repeats(host, &args);
        arena_reset();
    }
}

KERNEL_TEST(attention, random_calls) { check_random_calls(isa, false); }

KERNEL_TEST(attention, random_serving_calls) { check_random_calls(isa, true); }

/* Each group size cuts its rows into other panels, and each dtype and width has its own kernels. */
KERNEL_TEST(attention, every_group_size)
{
    static const attnkit_dtype dtypes[] = {ATTNKIT_F32, ATTNKIT_F16, ATTNKIT_BF16, ATTNKIT_Q8_0,
                                           ATTNKIT_Q4_0};
    for (int64_t heads = 1; heads <= 33; heads++)
        for (int64_t i = 0; i < (heads <= 8 ? COUNT_OF(dtypes) : 1); i++) {
            rng r = rng_for_round(heads);
            const attnkit_dtype dtype = dtypes[(heads + i) % COUNT_OF(dtypes)];
            const int64_t size = test_element_values((int32_t)dtype) > 1 ? 96 : 83;
            const attnkit_attention_args args = {
                .struct_size = sizeof args,
                .q = test_input(&r, ATTNKIT_F32, SHAPE(1, heads, 1, size)),
                .k = test_tensor(dtype, SHAPE(1, 1, 19, size)),
                .v = test_tensor(dtype, SHAPE(1, 1, 19, size)),
                .out = test_tensor(ATTNKIT_F32, SHAPE(1, heads, 1, size)),
            };
            test_fill_normal(&r, &args.k);
            test_fill_normal(&r, &args.v);
            check_attention(test_context(isa, 1), &args);
            arena_reset();
        }
}

/* Its heads are attended in bands, which prefetch in other orders as the tokens lie further apart.
 */
KERNEL_TEST(attention, token_major_decode)
{
    for (int64_t heads = 3; heads <= 17; heads += 7) {
        rng r = rng_for_round(heads);
        attnkit_attention_args args = {
            .struct_size = sizeof args,
            .q = test_input(&r, ATTNKIT_F32, SHAPE(1, heads, 1, 64)),
            .k = attnkit_tensor_transpose(test_tensor(ATTNKIT_F32, SHAPE(1, 150, heads, 64)), 1, 2),
            .out = test_tensor(ATTNKIT_F32, SHAPE(1, heads, 1, 64)),
            .lse = test_tensor(ATTNKIT_F32, SHAPE(1, heads, 1)),
        };
        test_fill_normal(&r, &args.k);
        args.v = args.k;
        check_attention(test_context(isa, 1), &args);
        check_attention_repeats(test_context(isa, 3), &args);
        arena_reset();
    }
}

/* A band looks a block ahead through the page table, whose entries outside the window are wild. */
KERNEL_TEST(attention, token_major_pages)
{
    enum { PAGES = 5, PAGE_SIZE = 24, ENTRIES = 16, SIZE = 128 };
    for (int64_t round = 0; round < test_rounds(6); round++) {
        rng r = rng_for_round(round);
        const int64_t kv_heads = rng_int(&r, 6, 11);
        const int64_t heads = kv_heads * rng_int(&r, 1, 4);
        const int64_t keys = rng_int(&r, 200, (int64_t)ENTRIES * PAGE_SIZE);
        const attnkit_tensor pool =
            test_tensor(ATTNKIT_F16, SHAPE(PAGES, PAGE_SIZE, kv_heads, SIZE));
        const attnkit_attention_args args = {
            .struct_size = sizeof args,
            .q = test_input(&r, ATTNKIT_F32, SHAPE(1, heads, 1, SIZE)),
            .k = attnkit_tensor_transpose(pool, 1, 2),
            .v = attnkit_tensor_transpose(pool, 1, 2),
            .out = test_tensor(ATTNKIT_F32, SHAPE(1, heads, 1, SIZE)),
            .lse = test_tensor(ATTNKIT_F32, SHAPE(1, heads, 1)),
            .page_table = test_tensor(ATTNKIT_I32, SHAPE(1, ENTRIES)),
            .kv_lens = test_list(ATTNKIT_I32, VALUES((double)keys)),
            .window = rng_int(&r, 130, keys),
        };
        test_fill_normal(&r, &pool);
        test_fill(&args.page_table, 2000000000);
        for (int64_t key = keys - args.window; key < keys; key++)
            ref_set(&args.page_table, AT(0, key / PAGE_SIZE), (double)rng_int(&r, 0, PAGES - 1));
        check_attention(test_context(isa, 1), &args);
        check_attention_repeats(test_context(isa, 3), &args);
        arena_reset();
    }
}

KERNEL_TEST(attention, same_bits_on_any_threads)
{
    for (int64_t round = 0; round < test_rounds(100); round++) {
        rng r = rng_for_round(1000 + round);
        test_take_sequences_as_large(round % 2);
        const attnkit_attention_args args = random_attention(&r, rng_one_in(&r, 2));
        CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
        check_attention_repeats(test_context(isa, 2), &args);
        check_attention_repeats(test_context(isa, 3), &args);
        check_attention_repeats(test_context(isa, 8), &args);
        arena_reset();
    }
}
