/* Declaring tests and failing them, under Criterion or, where it cannot run, a plain main. */
#ifndef HARNESS_CHECK_H
#define HARNESS_CHECK_H

#include <stdbool.h>
#include <stdint.h>

#include "attnkit/status.h"

#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

/* TEST(suite, name) { ... } runs in a process of its own. */
#ifdef ATTNKIT_PLAIN_TESTS
#define TEST(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    __attribute__((constructor)) static void register_##suite##_##name(void)                       \
    {                                                                                              \
        test_register(#suite "/" #name, suite##_##name);                                           \
    }                                                                                              \
    static void suite##_##name(void)
#else
#include <criterion/criterion.h>
#define TEST(suite, name) Test(suite, name)
#endif

/* Ends the test as failed unless `condition` holds. A printf format and its values follow. */
#define CHECK(condition, ...) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))

#define CHECK_OK(call) CHECK((call) == ATTNKIT_OK, "refused: %s", attnkit_last_error())

/* `call` fails with `status` and a message that contains `text`. */
#define CHECK_REFUSED(call, status, text) test_refused(__FILE__, __LINE__, call, status, text)

/* Names the case that is running, for failure messages. */
__attribute__((format(printf, 1, 2))) void test_describe(const char *format, ...);

_Noreturn void test_skip(const char *reason);

/* `count` cut down by ATTNKIT_TEST_EFFORT, but at least 1. */
int64_t test_rounds(int64_t count);

/* Whether the effort is below 100, so that a test should also pick smaller sizes. */
bool test_is_reduced(void);

/* For the macros and the rest of the harness. */
__attribute__((format(printf, 3, 4))) _Noreturn void test_fail(const char *file, int line,
                                                               const char *format, ...);
void test_refused(const char *file, int line, attnkit_status actual, attnkit_status expected,
                  const char *text);
int64_t test_setting(const char *variable, int64_t fallback);
void test_register(const char *name, void (*body)(void));
extern const char *test_isa_label;

/* The exit status by which a test tells the plain main that it was skipped. */
enum { TEST_SKIPPED_STATUS = 77 };

#endif
