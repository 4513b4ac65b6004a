/* What servers rely on: bits that do not depend on the batch or the pages, and bounded scratch. */
#include <stdio.h>

#include "attention/cases.h"

static attnkit_tensor entry_of(attnkit_tensor t, int32_t axis, int64_t index)
{
    if (!t.dtype)
        return t;
    return attnkit_tensor_slice(t, axis, index % t.shape[axis], index % t.shape[axis] + 1);
}

/* Copies a sequence's pages into a contiguous cache with the same order within a row. */
static attnkit_tensor gather_pages(const attnkit_attention_args *batch, attnkit_tensor pool,
                                   int64_t n, int64_t keys)
{
    const int64_t page_size = pool.shape[2];
    const attnkit_tensor cache =
        test_tensor(pool.dtype, SHAPE(1, pool.shape[1], keys, pool.shape[3]));
    for (int64_t key = 0; key < keys; key++) {
        const int64_t page = ref_get_index(&batch->page_table, AT(n, key / page_size));
        if (page < 0 || page >= pool.shape[0])
            continue;
        const attnkit_tensor to = entry_of(cache, 2, key);
        const attnkit_tensor from = entry_of(entry_of(pool, 0, page), 2, key % page_size);
        test_copy_bits(&to, &from);
    }
    return cache;
}

static void take_keys(attnkit_attention_args *alone, const attnkit_attention_args *batch, int64_t n)
{
    alone->kv_starts = alone->page_table = (attnkit_tensor){0};
    if (batch->page_table.dtype) {
        const int64_t keys = ref_get_index(&batch->kv_lens, AT(n));
        alone->k = gather_pages(batch, batch->k, n, keys);
        alone->v = gather_pages(batch, batch->v, n, keys);
    } else if (batch->kv_starts.dtype) {
        const int64_t start = ref_get_index(&batch->kv_starts, AT(n));
        const int64_t stop = ref_get_index(&batch->kv_starts, AT(n + 1));
        alone->k = attnkit_tensor_slice(batch->k, 2, start, stop);
        alone->v = attnkit_tensor_slice(batch->v, 2, start, stop);
    } else {
        alone->k = entry_of(batch->k, 0, n);
        alone->v = entry_of(batch->v, 0, n);
    }
}

static attnkit_tensor take_mask(attnkit_tensor mask, int64_t n, int64_t start, int64_t stop,
                                int64_t keys)
{
    while (mask.rank < 4)
        mask = attnkit_tensor_split_axis(mask, 0, 1);
    if (mask.shape[2] != 1)
        mask = attnkit_tensor_slice(mask, 2, start, stop);
    if (mask.shape[3] != 1)
        mask = attnkit_tensor_slice(mask, 3, 0, keys);
    return entry_of(mask, 0, n);
}

/* The plain call for sequence n alone. Its outputs are that sequence's rows of the batch's. */
static attnkit_attention_args sequence_alone(const attnkit_attention_args *batch, int64_t n)
{
    const bool ragged = batch->q_starts.dtype;
    const int64_t start = ragged ? ref_get_index(&batch->q_starts, AT(n)) : 0;
    const int64_t stop = ragged ? ref_get_index(&batch->q_starts, AT(n + 1)) : batch->q.shape[2];
    attnkit_attention_args alone = *batch;
    alone.q_starts = (attnkit_tensor){0};
    alone.q = attnkit_tensor_slice(entry_of(batch->q, 0, n), 2, start, stop);
    alone.out = attnkit_tensor_slice(entry_of(batch->out, 0, n), 2, start, stop);
    alone.lse = attnkit_tensor_slice(entry_of(batch->lse, 0, n), 2, start, stop);
    alone.kv_lens = entry_of(batch->kv_lens, 0, n);
    alone.q_offsets = entry_of(batch->q_offsets, 0, n);
    take_keys(&alone, batch, n);
    if (batch->mask.dtype)
        alone.mask = take_mask(batch->mask, n, start, stop, alone.k.shape[2]);
    return alone;
}

KERNEL_TEST(attention, same_bits_alone_as_in_a_batch)
{
    for (int64_t round = 0; round < test_rounds(200); round++) {
        rng r = rng_for_round(2000 + round);
        test_take_sequences_as_large(round % 2);
        const attnkit_attention_args batch = random_attention(&r, !rng_one_in(&r, 4));
        CHECK_OK(attnkit_attention(test_context(isa, (int32_t)rng_int(&r, 1, 3)), &batch));
        const int64_t sequences =
            batch.q_starts.dtype ? batch.q_starts.shape[0] - 1 : batch.out.shape[0];
        for (int64_t n = 0; n < sequences; n++) {
            const attnkit_attention_args alone = sequence_alone(&batch, n);
            check_attention_repeats(test_context(isa, (int32_t)rng_int(&r, 1, 3)), &alone);
        }
        arena_reset();
    }
}

typedef struct {
    int64_t batch, heads, kv_heads, queries, keys, size;
} sizes;

static attnkit_attention_args shapes_only(sizes s)
{
    const attnkit_tensor q =
        attnkit_tensor_4d(NULL, ATTNKIT_F32, s.batch, s.heads, s.queries, s.size);
    const attnkit_tensor k =
        attnkit_tensor_4d(NULL, ATTNKIT_F16, s.batch, s.kv_heads, s.keys, s.size);
    return (attnkit_attention_args){
        .struct_size = sizeof(attnkit_attention_args), .q = q, .k = k, .v = k, .out = q};
}

static size_t workspace_for(const attnkit_context *context, sizes s)
{
    const attnkit_attention_args args = shapes_only(s);
    size_t size;
    CHECK_OK(attnkit_attention_workspace_size(context, &args, &size));
    return size;
}

/* Sizes that random calls are too small for: several lots, decks, or the most segments. */
KERNEL_TEST(attention, large_schedules)
{
    const int64_t long_keys = test_is_reduced() ? 5000 : 140000;
    const sizes calls[] = {
        {300, 2, 1, 1, 5, 4},       /* three lots */
        {1, 1, 1, 1500, 20, 3},     /* more rows than a deck holds */
        {1, 2, 1, 1, long_keys, 2}, /* segments of more than the least length */
        {2, 12, 1, 8, 600, 3},      /* the most rows that are still cut into segments */
        {30, 24, 6, 5, 260, 1},     /* more partial results than fit */
        {1, 1, 1, 2, 3, ATTNKIT_MAX_HEAD_SIZE},
    };
    for (int64_t i = 0; i < COUNT_OF(calls); i++) {
        if (test_is_reduced() && calls[i].batch == 30)
            continue;
        rng r = rng_for_round(i);
        attnkit_attention_args args = shapes_only(calls[i]);
        args.q = test_input(&r, ATTNKIT_F32, 4, args.q.shape);
        args.k = test_input(&r, ATTNKIT_F16, 4, args.k.shape);
        args.v = test_input(&r, ATTNKIT_F32, 4, args.v.shape);
        args.out = test_tensor(ATTNKIT_F32, 4, args.out.shape);
        args.lse = test_tensor(ATTNKIT_F32, 3, args.out.shape);
        check_attention(test_context(isa, 1), &args);
        attnkit_context *host = test_host_context(isa, calls[i].batch == 30 ? 8 : 2);
        test_give_workspace(host, workspace_for(host, calls[i]));
        check_attention_repeats(host, &args);
        arena_reset();
    }
}

KERNEL_TEST(attention, workspace_is_small_and_covers_smaller_calls)
{
    for (int32_t threads = 1; threads <= 8; threads *= 2) {
        const attnkit_context *context = test_context(isa, threads);
        const size_t size = workspace_for(context, (sizes){1, 32, 8, 32768, 32768, 256});
        CHECK(size < (size_t)threads << 21, "%zu bytes on %d threads", size, threads);
        CHECK(size == workspace_for(context, (sizes){1, 32, 8, 2048, 2048, 256}), "it grows");
    }
    for (int64_t round = 0; round < test_rounds(2000); round++) {
        rng r = rng_for_round(round);
        const sizes large = {rng_int(&r, 1, 200), rng_int(&r, 1, 8),    1,
                             rng_int(&r, 1, 300), rng_int(&r, 1, 5000), rng_int(&r, 1, 600)};
        sizes small = large;
        int64_t *const axes[] = {&small.batch, &small.heads, &small.queries, &small.keys,
                                 &small.size};
        int64_t *axis = axes[rng_int(&r, 0, COUNT_OF(axes) - 1)];
        *axis = rng_int(&r, 1, *axis);
        const attnkit_context *context = test_context(isa, (int32_t)rng_int(&r, 1, 3));
        CHECK(workspace_for(context, small) <= workspace_for(context, large), "a smaller call");
    }
}

static void check_last_kernel(attnkit_isa isa, const char *suffix)
{
    char expected[64];
    (void)snprintf(expected, sizeof expected, "attention/%s%s", attnkit_isa_name(isa), suffix);
    CHECK(strcmp(attnkit_last_kernel(), expected) == 0, "%s ran", attnkit_last_kernel());
}

KERNEL_TEST(attention, last_kernel_is_the_costliest_sequences)
{
    rng r = rng_for_round(0);
    attnkit_attention_args args = {
        .struct_size = sizeof args,
        .q = test_input(&r, ATTNKIT_F32, SHAPE(1, 1, 42, 8)),
        .k = test_input(&r, ATTNKIT_F32, SHAPE(1, 1, 9, 8)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 42, 8)),
        .q_starts = test_list(ATTNKIT_I32, VALUES(0, 1, 41, 42)),
    };
    args.v = args.k;
    CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
    check_last_kernel(isa, "/f32-wide");
    args.q_starts.dtype = ATTNKIT_NONE;
    args.q.shape[2] = args.out.shape[2] = 1;
    CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
    check_last_kernel(isa, "/f32-thin");
    args.q.shape[2] = args.out.shape[2] = 0;
    CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
    check_last_kernel(isa, "");
}
