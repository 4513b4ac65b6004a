/* Sequences that are cut for many workers: segments of many rows, rounds, and shared merges. */
#include "attention/cases.h"
#include "dispatch/context.h"

/* Hides scattered keys and a run of them. The run's values are NaN. */
static void add_mask(rng *r, attnkit_attention_args *a)
{
    const int64_t keys = a->k.shape[2];
    const int64_t first = rng_int(r, 0, keys);
    const int64_t end = rng_int(r, first, keys);
    const int64_t rarity = RNG_PICK(r, 5, 100000);
    a->mask = test_tensor(ATTNKIT_BOOL, SHAPE(a->q.shape[2], keys));
    for (int64_t i = 0, count = ref_count(&a->mask); i < count; i++)
        ref_set_flat(&a->mask, i, (i % keys < first || i % keys >= end) && !rng_one_in(r, rarity));
    const attnkit_tensor hidden = attnkit_tensor_slice(a->v, 2, first, end);
    test_poison(&hidden);
}

static attnkit_attention_args call_of_sizes(rng *r, int64_t kv_heads, int64_t group_size,
                                            int64_t queries, int64_t keys, int64_t value_size)
{
    const int64_t heads = kv_heads * group_size;
    const attnkit_attention_args a = {
        .struct_size = sizeof a,
        .q = test_input(r, ATTNKIT_F32, SHAPE(1, heads, queries, 3)),
        .k = test_input(r, rng_float_dtype(r), SHAPE(1, kv_heads, keys, 3)),
        .v = test_tensor(rng_float_dtype(r), SHAPE(1, kv_heads, keys, value_size)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, heads, queries, value_size)),
        .lse = test_tensor(ATTNKIT_F32, SHAPE(1, heads, queries)),
    };
    test_fill_normal(r, &a.v);
    test_describe("heads %d/%d, %d x %d, Dv %d", (int)heads, (int)kv_heads, (int)queries, (int)keys,
                  (int)value_size);
    return a;
}

/* Under `causal` and a window, a panel sees only some of the segments. */
static attnkit_attention_args many_rows(rng *r)
{
    const int64_t group_size = RNG_PICK(r, 1, 1, 5, 100);
    const int64_t rows = rng_int(r, 97, test_is_reduced() ? 130 : 330);
    const int64_t keys = rng_int(r, 129, test_is_reduced() ? 300 : 520);
    attnkit_attention_args a = call_of_sizes(r, rng_int(r, 1, 2), group_size, rows / group_size + 1,
                                             keys, RNG_PICK(r, 1, 2, 17, 35));
    a.causal = rng_one_in(r, 2);
    a.window = rng_one_in(r, 3) ? rng_int(r, 1, keys) : 0;
    if (rng_one_in(r, 3))
        a.sinks = test_input(r, ATTNKIT_F32, SHAPE(a.q.shape[1]));
    if (rng_one_in(r, 4)) {
        a.alibi_slopes = test_tensor(ATTNKIT_F32, SHAPE(a.q.shape[1]));
        test_fill_values(&a.alibi_slopes, VALUES(0.03, 0.001, -0.01));
    }
    if (rng_one_in(r, 3))
        ref_set(&a.v, AT(0, 0, rng_int(r, 0, keys - 1), 0), NAN);
    if (rng_one_in(r, 2))
        add_mask(r, &a);
    return a;
}

static attnkit_context *host_for(attnkit_isa isa, int32_t threads,
                                 const attnkit_attention_args *args)
{
    attnkit_context *host = test_host_context(isa, threads);
    size_t size;
    CHECK_OK(attnkit_attention_workspace_size(host, args, &size));
    test_give_workspace(host, size);
    return host;
}

KERNEL_TEST(attention_split, many_rows_have_the_same_bits_on_any_threads)
{
    test_take_sequences_as_large(true);
    for (int64_t round = 0; round < test_rounds(24); round++, arena_reset()) {
        rng r = rng_for_round(round);
        const attnkit_attention_args args = many_rows(&r);
        check_attention(test_context(isa, 1), &args);
        check_attention_repeats(test_context(isa, (int32_t)rng_int(&r, 2, 8)), &args);
        check_attention_repeats(host_for(isa, (int32_t)RNG_PICK(&r, 3, 12, 40), &args), &args);
    }
}

typedef struct {
    int64_t phases, most_tasks;
} tally;

static void count_tasks(void *user_data, attnkit_task_fn run, void *job, int64_t task_count)
{
    (void)run;
    (void)job;
    tally *t = user_data;
    t->phases++;
    t->most_tasks = task_count > t->most_tasks ? task_count : t->most_tasks;
}

/* Plans a call and runs none of its tasks. */
static tally tally_call(attnkit_isa isa, int32_t threads, const attnkit_attention_args *args)
{
    tally t = {0};
    const attnkit_context_options options = {.struct_size = sizeof options,
                                             .isa = (int32_t)isa,
                                             .threads = threads,
                                             .parallel_for = count_tasks,
                                             .user_data = &t};
    attnkit_context *context = NULL;
    CHECK_OK(attnkit_context_create(&options, &context));
    context->executor.large_work_per_lane = test_context(isa, 1)->executor.large_work_per_lane;
    CHECK_OK(attnkit_attention(context, args));
    attnkit_context_destroy(context);
    return t;
}

/* Two threads have 2 MiB for partial results, which is too little for values so wide. The values
 * are windows on one row, so that they are quick to make. */
KERNEL_TEST(attention_split, partial_results_that_do_not_fit_take_rounds_on_threads)
{
    static const int64_t cases[][3] = {{16, 900, 6141}, {100, 1150, 1021}, {4, 2900, 12283}};
    test_take_sequences_as_large(true);
    for (int64_t i = 0; i < (test_is_reduced() ? 1 : COUNT_OF(cases)); i++, arena_reset()) {
        rng r = rng_for_round(i);
        const int64_t *sizes = cases[i];
        attnkit_attention_args args = call_of_sizes(&r, 1, 1, sizes[0], sizes[1], 1);
        const attnkit_tensor row = test_tensor(ATTNKIT_F32, SHAPE(sizes[1] + sizes[2]));
        test_fill_normal(&r, &row);
        args.v = attnkit_tensor_view(row.data, ATTNKIT_F32, SHAPE(1, 1, sizes[1], sizes[2]),
                                     (const int64_t[]){0, 0, sizeof(float), sizeof(float)});
        args.out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, sizes[0], sizes[2]));
        args.sinks = test_input(&r, ATTNKIT_F32, SHAPE(1));
        CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
        check_attention_repeats(test_context(isa, 2), &args);
        const bool has_many_panels = isa == ATTNKIT_ISA_SCALAR && sizes[0] > 96;
        CHECK(has_many_panels || tally_call(isa, 2, &args).phases > 1, "it takes one round");
    }
}

/* The inputs are one row each. */
KERNEL_TEST(attention_split, large_sequences_have_tasks_for_64_workers)
{
    static const int64_t shapes[][5] = {{128, 1, 1, 32768, 576},
                                        {32, 8, 25, 16384, 128},
                                        {1, 1, 4096, 4096, 128},
                                        {28, 4, 1, 131072, 128}};
    static float row[576];
    for (int64_t i = 0; i < COUNT_OF(shapes); i++, arena_reset()) {
        const int64_t *s = shapes[i];
        const int64_t strides[] = {0, 0, 0, sizeof(float)};
        const attnkit_tensor cache =
            attnkit_tensor_view(row, ATTNKIT_F32, SHAPE(1, s[1], s[3], s[4]), strides);
        const attnkit_attention_args args = {
            .struct_size = sizeof args,
            .q = attnkit_tensor_view(row, ATTNKIT_F32, SHAPE(1, s[0], s[2], s[4]), strides),
            .k = cache,
            .v = cache,
            .out = test_tensor(ATTNKIT_F32, SHAPE(1, s[0], s[2], s[4])),
            .causal = true,
        };
        const tally t = tally_call(isa, 64, &args);
        CHECK(t.most_tasks > 100, "shape %d has %d tasks", (int)i, (int)t.most_tasks);
    }
}
