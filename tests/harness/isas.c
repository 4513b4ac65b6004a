#include "harness/isas.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/context.h"
#include "dispatch/features.h"
#include "harness/arena.h"
#include "reference/values.h"

enum { MAX_TEST_THREADS = 8, FEATURE_SETS = 2 * ATTNKIT_CPU_BF16 };

bool test_covers_isa(attnkit_isa isa)
{
    const char *only = getenv("ATTNKIT_TEST_ISA");
    if (!only || !*only)
        return attnkit_isa_supported(isa);
    const char *chosen = attnkit_isa_name(attnkit_context_isa(NULL));
    CHECK(strcmp(chosen, only) == 0, "ATTNKIT_TEST_ISA is %s, but the library chose %s", only,
          chosen);
    return isa == attnkit_context_isa(NULL);
}

void test_on_each_isa(void (*body)(attnkit_isa isa))
{
    for (attnkit_isa isa = ATTNKIT_ISA_SCALAR; isa <= ATTNKIT_ISA_NEON; isa++)
        if (test_covers_isa(isa)) {
            test_isa_label = attnkit_isa_name(isa);
            body(isa);
            arena_reset();
        }
}

static bool sequences_are_large;

void test_take_sequences_as_large(bool all_are_large) { sequences_are_large = all_are_large; }

static attnkit_context *with_test_thresholds(attnkit_context *context)
{
    context->executor.min_work_per_thread = 1;
    context->executor.large_work_per_lane = sequences_are_large ? 0 : AK_LARGE_WORK_PER_LANE;
    return context;
}

attnkit_context *test_context(attnkit_isa isa, int32_t threads)
{
    return test_context_without(isa, threads, 0);
}

attnkit_context *test_context_without(attnkit_isa isa, int32_t threads, uint32_t features)
{
    static attnkit_context *contexts[ATTNKIT_ISA_NEON + 1][MAX_TEST_THREADS + 1][FEATURE_SETS];
    CHECK(threads >= 1 && threads <= MAX_TEST_THREADS, "no context for %d threads", threads);
    /* Callers pass ~needed, so the bits that the index drops must name no feature. */
    CHECK(ak_usable_features(isa, ~0U) < FEATURE_SETS, "FEATURE_SETS lacks a feature of %s",
          attnkit_isa_name(isa));
    attnkit_context **context = &contexts[isa][threads][features % FEATURE_SETS];
    if (!*context) {
        const attnkit_context_options options = {.struct_size = sizeof options,
                                                 .isa = (int32_t)isa,
                                                 .threads = threads,
                                                 .disabled_cpu_features = features};
        CHECK_OK(attnkit_context_create(&options, context));
        /* So each kind runs on any CPU, and tests across threads compare their bits. */
        (*context)->kernels.cpu.fetching = (ak_fetching)((threads + 1) % AK_FETCHING_COUNT);
    }
    return with_test_thresholds(*context);
}

static void run_in_reverse(void *user_data, attnkit_task_fn run, void *job, int64_t task_count)
{
    const int32_t threads = attnkit_context_threads(user_data);
    for (int64_t task = task_count - 1; task >= 0; task--)
        run(job, task, threads - 1 - (int32_t)(task % threads));
}

attnkit_context *test_host_context(attnkit_isa isa, int32_t threads)
{
    const attnkit_context_options options = {.struct_size = sizeof options,
                                             .isa = (int32_t)isa,
                                             .threads = threads,
                                             .parallel_for = run_in_reverse};
    attnkit_context *context;
    CHECK_OK(attnkit_context_init(arena_alloc(ATTNKIT_CONTEXT_BYTES), ATTNKIT_CONTEXT_BYTES,
                                  &options, &context));
    context->executor.user_data = context;
    return with_test_thresholds(context);
}

void test_give_workspace(attnkit_context *context, size_t size)
{
    CHECK_OK(attnkit_context_set_workspace(context, arena_alloc((int64_t)size), size));
}
