/* Servers that fork their workers. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/samples.h"

enum { PATIENCE_SECONDS = 120 };

/* Whether the call writes `expected` in a child, and in its descendants to the given depth. */
static bool works_after_fork(const sample *call, attnkit_context *context,
                             const attnkit_tensor *expected, int depth)
{
    const size_t bytes = (size_t)attnkit_dtype_bytes(expected->dtype, ref_count(expected));
    bool in_child = false;
    bool works = true;
    for (int level = 0; level < depth && works; level++) {
        const pid_t child = fork();
        if (child != 0) {
            int status;
            works = child > 0 && waitpid(child, &status, 0) == child && status == 0;
            break;
        }
        in_child = true;
        alarm(PATIENCE_SECONDS);
        test_poison(&call->out);
        works = sample_run(call, context) == ATTNKIT_OK &&
                memcmp(call->out.data, expected->data, bytes) == 0;
    }
    if (in_child)
        _exit(!works);
    return works;
}

static void *do_nothing(void *unused) { return unused; }

/* QEMU's user mode aborts instead, if the parent has threads. */
static bool children_can_start_threads(void)
{
    const pid_t child = fork();
    if (child == 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        pthread_t thread;
        _exit(pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL));
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

TEST(fork, a_child_repeats_its_parents_threaded_call)
{
    const attnkit_isa isa = attnkit_context_isa(NULL);
    const sample call = sample_make(0, 0);
    const attnkit_tensor expected = sample_expected(&call, isa);
    sample_check(&call, test_context(isa, 3), &expected);
    if (!children_can_start_threads())
        test_skip("this emulator cannot start a thread after a fork");
    CHECK(works_after_fork(&call, test_context(isa, 3), &expected, 2), "a child hung or erred");
    sample_check(&call, test_context(isa, 3), &expected);
}
