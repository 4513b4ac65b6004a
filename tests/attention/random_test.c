/* Seeded random attention calls against the reference, and against themselves on other threads. */
#include "attention/cases.h"

static void check_random_calls(attnkit_isa isa, bool serving)
{
    for (int64_t round = 0; round < test_rounds(500); round++) {
        rng r = rng_for_round(round);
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

KERNEL_TEST(attention, same_bits_on_any_threads)
{
    for (int64_t round = 0; round < test_rounds(100); round++) {
        rng r = rng_for_round(1000 + round);
        const attnkit_attention_args args = random_attention(&r, rng_one_in(&r, 2));
        CHECK_OK(attnkit_attention(test_context(isa, 1), &args));
        check_attention_repeats(test_context(isa, 2), &args);
        check_attention_repeats(test_context(isa, 3), &args);
        check_attention_repeats(test_context(isa, 8), &args);
        arena_reset();
    }
}
