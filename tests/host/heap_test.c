/* When the library allocates, and what happens when it cannot. */
#include <pthread.h>

#include "host/heap.h"
#include "host/samples.h"

static void check_no_requests(const sample *call, attnkit_context *context)
{
    heap_watch(HEAP_NEVER_FAIL);
    const attnkit_status status = sample_run(call, context);
    const heap_use use = heap_stop();
    CHECK_OK(status);
    CHECK(use.requests == 0, "%" PRId64 " allocations", use.requests);
}

KERNEL_TEST(heap, is_unused_with_callers_memory)
{
    heap_watch(HEAP_NEVER_FAIL);
    attnkit_context *const contexts[] = {test_host_context(isa, 1), test_host_context(isa, 3)};
    CHECK(heap_stop().requests == 0, "attnkit_context_init allocated");
    for (int64_t i = 0; i < sample_count(); i++) {
        const sample call = sample_make(i, 0);
        for (int c = 0; c < COUNT_OF(contexts); c++) {
            sample_give_workspace(&call, contexts[c]);
            check_no_requests(&call, contexts[c]);
        }
    }
}

KERNEL_TEST(heap, is_unused_after_warm_up)
{
    for (int64_t i = 0; i < sample_count(); i++) {
        const sample call = sample_make(i, 0);
        attnkit_context *const contexts[] = {test_context(isa, 1), test_context(isa, 3), NULL};
        for (int c = 0; c < COUNT_OF(contexts); c++) {
            CHECK_OK(sample_run(&call, contexts[c]));
            check_no_requests(&call, contexts[c]);
        }
    }
}

typedef struct {
    sample call;
    bool own_context;
    int64_t failing;
    attnkit_status status;
    heap_use use;
} attempt;

/* On a new thread, where the default context has no scratch yet. */
static void *run_attempt(void *opaque)
{
    attempt *a = opaque;
    attnkit_context *context = NULL;
    heap_watch(a->failing);
    a->status = a->own_context ? attnkit_context_create(NULL, &context) : ATTNKIT_OK;
    if (a->status == ATTNKIT_OK)
        a->status = sample_run(&a->call, context);
    attnkit_context_destroy(context);
    a->use = heap_stop();
    return NULL;
}

static void fail_each_request(attempt *a)
{
    for (a->failing = 0;; a->failing++) {
        test_poison(&a->call.out);
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, run_attempt, a) == 0, "no thread");
        pthread_join(thread, NULL);
        if (a->use.requests <= a->failing)
            break;
        CHECK(a->status == ATTNKIT_ERROR_MEMORY, "status %d after a failed allocation", a->status);
        CHECK(a->use.leaked == 0, "%" PRId64 " blocks leaked", a->use.leaked);
        CHECK_UNTOUCHED(&a->call.out);
    }
    CHECK(a->status == ATTNKIT_OK, "status %d with enough memory", a->status);
    CHECK(!a->own_context || (a->failing > 0 && a->use.leaked == 0), "%" PRId64 " blocks leaked",
          a->use.leaked);
}

TEST(heap, a_failed_allocation_gives_a_status)
{
    heap_watch(HEAP_NEVER_FAIL); /* skips here, if it must, and not on another thread */
    heap_stop();
    /* A thread that cannot start is done without, and gives no status: see tests/process. */
    CHECK_OK(attnkit_set_num_threads(1));
    for (int64_t i = 0; i < sample_count(); i++) {
        attempt a = {.call = sample_make(i, 0)};
        fail_each_request(&a);
        a.own_context = true;
        fail_each_request(&a);
    }

    /* A context whose scratch could not grow still works afterwards. */
    const sample call = sample_make(0, 0);
    const attnkit_tensor expected = sample_expected(&call, attnkit_context_isa(NULL));
    attnkit_context *context;
    CHECK_OK(attnkit_context_create(NULL, &context));
    heap_watch(0);
    const attnkit_status status = sample_run(&call, context);
    heap_stop();
    CHECK_REFUSED(status, ATTNKIT_ERROR_MEMORY, "workspace: out of memory");
    sample_check(&call, context, &expected);
    attnkit_context_destroy(context);
}
