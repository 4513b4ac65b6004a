/* Seeded random calls of linear attention. */
#include "linear/cases.h"

/* A host's context has the workspace that the query gives for one token, and not a byte more. */
static attnkit_context *host_context_for(attnkit_isa isa, int32_t threads,
                                         attnkit_linear_attention_args args)
{
    attnkit_context *context = test_host_context(isa, threads);
    attnkit_tensor *by_token[] = {&args.q,     &args.k,         &args.v,   &args.out,
                                  &args.decay, &args.log_decay, &args.beta};
    for (int64_t i = 0; i < COUNT_OF(by_token); i++) {
        by_token[i]->shape[2] = 1;
        by_token[i]->data = NULL;
    }
    args.save_slots.shape[1] = 1;
    size_t size = 0;
    CHECK_OK(attnkit_linear_attention_workspace_size(context, &args, &size));
    test_give_workspace(context, size);
    return context;
}

KERNEL_TEST(linear, random_calls_match_the_reference)
{
    for (int64_t round = 0; round < test_rounds(500); round++) {
        rng r = rng_for_round(round);
        const attnkit_linear_attention_args args = random_linear_call(&r, true);
        const int32_t threads = (int32_t)rng_int(&r, 1, 4);
        check_linear_call(
            round % 2 ? test_context(isa, threads) : host_context_for(isa, threads, args), &args);
        arena_reset();
    }
}

/* Kernels use f32 rows of whole vectors where they lie, which random sizes and dtypes rarely give.
 */
KERNEL_TEST(linear, rows_of_whole_vectors_are_used_in_place_and_never_written)
{
    for (int64_t round = 0; round < test_rounds(80); round++) {
        rng r = rng_for_round(round);
        const attnkit_linear_attention_args args = whole_vector_linear_call(&r);
        check_linear_call(test_context(isa, (int32_t)rng_int(&r, 1, 3)), &args);
        arena_reset();
    }
}

KERNEL_TEST(linear, any_split_over_calls_agrees_with_one)
{
    for (int64_t round = 0; round < test_rounds(150); round++) {
        rng r = rng_for_round(round);
        attnkit_linear_attention_args args = random_linear_call(&r, false);
        double *out = test_doubles_like(&args.out);
        double *states = values_of(&args.state_out);
        ref_linear_attention(&args, out, states);
        int64_t done = 0;
        do {
            const int64_t left = args.q.shape[2] - done;
            const int64_t count = rng_int(&r, 0, left > 1 && rng_one_in(&r, 2) ? 1 : left);
            const attnkit_linear_attention_args part = linear_part(args, 2, done, done + count);
            CHECK_OK(attnkit_linear_attention(test_context(isa, 1), &part));
            args.state_in = args.state_out;
            done += count;
        } while (done < args.q.shape[2]);
        CHECK_CLOSE(&args.out, out);
        CHECK_CLOSE(&args.state_out, states);
        arena_reset();
    }
}

static void restore(const attnkit_linear_attention_args *args, const attnkit_tensor *state_before)
{
    test_poison(&args->out);
    test_copy_bits(&args->state_out, state_before);
}

KERNEL_TEST(linear, bits_depend_on_neither_threads_nor_neighbours)
{
    static const int32_t thread_counts[] = {2, 3, 8};
    for (int64_t round = 0; round < test_rounds(120); round++) {
        rng r = rng_for_round(round);
        const bool serving = round % 2;
        const attnkit_linear_attention_args args = random_linear_call(&r, serving);
        if (!args.state_out.dtype)
            continue;
        const attnkit_tensor before = test_clone(&args.state_out);
        CHECK_OK(attnkit_linear_attention(test_context(isa, 1), &args));
        const attnkit_tensor out = test_clone(&args.out);
        const attnkit_tensor state = test_clone(&args.state_out);
        for (int64_t i = 0; i < COUNT_OF(thread_counts); i++) {
            restore(&args, &before);
            attnkit_context *context = test_context(isa, thread_counts[i]);
            const bool one_by_one = !serving && i == round / 2 % 3;
            for (int64_t n = 0; n < (one_by_one ? args.q.shape[0] : 1); n++) {
                const attnkit_linear_attention_args part =
                    one_by_one ? linear_part(args, 0, n, n + 1) : args;
                CHECK_OK(attnkit_linear_attention(context, &part));
            }
            CHECK_SAME_BITS(&args.out, &out);
            CHECK_SAME_BITS(&args.state_out, &state);
        }
        arena_reset();
    }
}
