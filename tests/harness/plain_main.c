/* Runs the tests without Criterion: under emulators and TSan, where it is not reliable.
 *
 * Usage: attnkit_tests [--filter PATTERN], with an extended shell pattern over "suite/name". */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/check.h"

typedef struct {
    const char *name;
    void (*body)(void);
} test_case;

static test_case tests[1024];
static int64_t test_count;

void test_register(const char *name, void (*body)(void))
{
    CHECK(test_count < COUNT_OF(tests), "too many tests");
    tests[test_count++] = (test_case){name, body};
}

typedef enum { PASSED, FAILED, SKIPPED } outcome;

static outcome run_in_child(const test_case *test)
{
    (void)fflush(stdout);
    /* Without fork handlers: the library would take QEMU's own thread for a lost team. */
    const pid_t child = _Fork();
    if (child == 0) {
        test->body();
        exit(EXIT_SUCCESS);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
        return FAILED;
    if (WEXITSTATUS(status) == TEST_SKIPPED_STATUS)
        return SKIPPED;
    return WEXITSTATUS(status) == EXIT_SUCCESS ? PASSED : FAILED;
}

int main(int argc, char **argv)
{
    static const char *const words[] = {"passed", "FAILED", "skipped"};
    const char *pattern = argc == 3 && strcmp(argv[1], "--filter") == 0 ? argv[2] : "*";
    int totals[3] = {0};
    for (int64_t i = 0; i < test_count; i++)
        if (fnmatch(pattern, tests[i].name, FNM_EXTMATCH) == 0) {
            const outcome result = run_in_child(&tests[i]);
            totals[result]++;
            printf("%-7s %s\n", words[result], tests[i].name);
        }
    printf("%d passed, %d failed, %d skipped\n", totals[PASSED], totals[FAILED], totals[SKIPPED]);
    return totals[FAILED] == 0 && totals[PASSED] > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
