/* Making contexts, and the scratch that they hand to a driver. */
#include "harness/harness.h"

#include <stdlib.h>

#include "dispatch/call.h"

static attnkit_status create(attnkit_context_options options)
{
    options.struct_size = sizeof options;
    attnkit_context *context = NULL;
    const attnkit_status status = attnkit_context_create(&options, &context);
    CHECK((status == ATTNKIT_OK) == (context != NULL), "the result disagrees with the status");
    attnkit_context_destroy(context);
    return status;
}

static void never_called(void *user_data, attnkit_task_fn run, void *job, int64_t task_count)
{
    (void)user_data, (void)run, (void)job, (void)task_count;
    abort();
}

TEST(context, bad_options_are_refused)
{
    CHECK_OK(create((attnkit_context_options){.threads = ATTNKIT_MAX_THREADS}));
    CHECK_REFUSED(create((attnkit_context_options){.threads = ATTNKIT_MAX_THREADS + 1}),
                  ATTNKIT_ERROR_ARGUMENT, "threads: 1025");
    CHECK_REFUSED(create((attnkit_context_options){.threads = -1}), ATTNKIT_ERROR_ARGUMENT,
                  "threads: -1");
    CHECK_REFUSED(create((attnkit_context_options){.parallel_for = never_called}),
                  ATTNKIT_ERROR_ARGUMENT, "threads: is 0");
    CHECK_REFUSED(create((attnkit_context_options){.isa = 99}), ATTNKIT_ERROR_UNSUPPORTED,
                  "isa: unknown (99)");
    CHECK_REFUSED(create((attnkit_context_options){.isa = -1}), ATTNKIT_ERROR_UNSUPPORTED,
                  "isa: unknown (-1)");

    attnkit_context *context;
    char memory[ATTNKIT_CONTEXT_BYTES];
    CHECK_REFUSED(attnkit_context_create(&(attnkit_context_options){0}, &context),
                  ATTNKIT_ERROR_ARGUMENT, "options: struct_size 0");
    CHECK_REFUSED(attnkit_context_create(NULL, NULL), ATTNKIT_ERROR_ARGUMENT, "context: is null");
    CHECK_REFUSED(attnkit_context_init(NULL, sizeof memory, NULL, &context), ATTNKIT_ERROR_ARGUMENT,
                  "memory: is null");
    CHECK_REFUSED(attnkit_context_init(memory, sizeof memory - 1, NULL, &context),
                  ATTNKIT_ERROR_MEMORY, "size: is 511");
    CHECK_REFUSED(attnkit_context_set_workspace(NULL, memory, 8), ATTNKIT_ERROR_ARGUMENT,
                  "context: the default context");
    CHECK_OK(attnkit_context_init(memory, sizeof memory, NULL, &context));
    CHECK_REFUSED(attnkit_context_set_workspace(context, NULL, 8), ATTNKIT_ERROR_ARGUMENT,
                  "workspace: is null");
}

TEST(context, a_hosts_count_yields_to_a_chosen_one)
{
    const int32_t at_load = attnkit_context_threads(NULL);
    const char *variable = getenv("ATTNKIT_NUM_THREADS");
    CHECK_OK(attnkit_set_host_threads(9));
    CHECK_REFUSED(attnkit_set_host_threads(-1), ATTNKIT_ERROR_ARGUMENT, "threads: -1");
    CHECK(attnkit_context_threads(NULL) == (variable && *variable ? at_load : 9),
          "the default did not follow the host");
    CHECK_OK(attnkit_set_num_threads(7));
    CHECK(attnkit_context_threads(NULL) == 7, "the host's count came first");
    CHECK_OK(attnkit_set_num_threads(0));
    CHECK_OK(attnkit_set_host_threads(0));
    CHECK(attnkit_context_threads(NULL) == at_load, "0 did not restore it");
}

TEST(context, keeps_the_defaults_from_when_it_was_made)
{
    const int32_t at_load = attnkit_context_threads(NULL);
    CHECK_OK(attnkit_set_num_threads(7));
    attnkit_context *context;
    CHECK_OK(attnkit_context_create(NULL, &context));
    CHECK_REFUSED(attnkit_set_num_threads(1025), ATTNKIT_ERROR_ARGUMENT, "threads: 1025");
    CHECK(attnkit_context_threads(NULL) == 7, "the default did not follow");
    CHECK_OK(attnkit_set_num_threads(0));
    CHECK(at_load >= 1 && attnkit_context_threads(NULL) == at_load, "0 did not restore it");
    CHECK(attnkit_context_threads(context) == 7, "the context followed the default");
    CHECK(attnkit_context_isa(context) == attnkit_context_isa(NULL), "the ISAs differ");
    attnkit_context_destroy(context);
}

static attnkit_status fill_scratch(const ak_call *call, const void *bytes)
{
    char *scratch;
    const attnkit_status status = ak_call_scratch(call, *(const int64_t *)bytes, &scratch);
    if (status == ATTNKIT_OK) {
        CHECK((uintptr_t)scratch % AK_CACHE_LINE == 0, "scratch is not aligned");
        memset(scratch, 0, (size_t) * (const int64_t *)bytes);
    }
    return status;
}

static attnkit_status use_scratch(attnkit_context *context, int64_t bytes)
{
    return ak_call_run(context, fill_scratch, &bytes);
}

TEST(context, lives_in_callers_memory_at_any_alignment)
{
    for (int64_t offset = 0; offset < AK_CACHE_LINE; offset++) {
        attnkit_context *context;
        CHECK_OK(attnkit_context_init(arena_alloc(ATTNKIT_CONTEXT_BYTES + offset),
                                      ATTNKIT_CONTEXT_BYTES, NULL, &context));
        CHECK_REFUSED(use_scratch(context, 1), ATTNKIT_ERROR_MEMORY, "workspace: has 0 bytes");
        size_t size;
        CHECK_OK(ak_workspace_size(100 + offset, &size));
        test_give_workspace(context, size);
        CHECK_OK(use_scratch(context, 100 + offset));
        CHECK_REFUSED(use_scratch(context, 101 + offset), ATTNKIT_ERROR_MEMORY, "this call needs");
        attnkit_context_destroy(context);
        arena_reset();
    }
}

TEST(context, grows_its_own_scratch_until_given_a_workspace)
{
    attnkit_context *context;
    CHECK_OK(attnkit_context_create(NULL, &context));
    for (int64_t bytes = 1; bytes < 100000; bytes *= 7) {
        CHECK_OK(use_scratch(context, bytes));
        CHECK_OK(use_scratch(NULL, bytes));
    }
    CHECK_REFUSED(use_scratch(context, INT64_MAX), ATTNKIT_ERROR_LIMIT, "workspace: its size");
    test_give_workspace(context, 256);
    CHECK_OK(use_scratch(context, 100));
    CHECK_REFUSED(use_scratch(context, 1000), ATTNKIT_ERROR_MEMORY, "workspace: has 256 bytes");
    attnkit_context_destroy(context);
}

static attnkit_status call_from_inside(const ak_call *call, const void *unused)
{
    (void)unused;
    CHECK_REFUSED(use_scratch(call->context, 1), ATTNKIT_ERROR_BUSY, "context: in use");
    CHECK_REFUSED(attnkit_context_set_workspace(call->context, NULL, 0), ATTNKIT_ERROR_BUSY,
                  "context: in use");
    return ATTNKIT_OK;
}

TEST(context, serves_one_call_at_a_time)
{
    attnkit_context *context = test_context(ATTNKIT_ISA_SCALAR, 1);
    CHECK_OK(ak_call_run(context, call_from_inside, NULL));
    CHECK_OK(use_scratch(context, 1));
}
