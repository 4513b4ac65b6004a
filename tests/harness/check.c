#include "harness/check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char description[256];
const char *test_isa_label = "any ISA";

void test_describe(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(description, sizeof description, format, values);
    va_end(values);
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char reason[512];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(reason, sizeof reason, format, values);
    va_end(values);

    char report[1024];
    (void)snprintf(report, sizeof report, "%s:%d: [%s] %s: %s", file, line, test_isa_label,
                   description, reason);
#ifdef ATTNKIT_PLAIN_TESTS
    (void)fprintf(stderr, "%s\n", report);
#else
    cr_assert_fail("%s", report);
#endif
    exit(EXIT_FAILURE); /* not _Exit, so that libFuzzer saves the input */
}

void test_skip(const char *reason)
{
    /* Criterion mentions a skip only when verbose, and a logged warning would fail the run. */
    (void)fprintf(stderr, "skipped: %s\n", reason);
#ifndef ATTNKIT_PLAIN_TESTS
    cr_skip_test("%s", reason);
#endif
    _Exit(TEST_SKIPPED_STATUS);
}

void test_refused(const char *file, int line, attnkit_status actual, attnkit_status expected,
                  const char *text)
{
    if (actual != expected || !strstr(attnkit_last_error(), text))
        test_fail(file, line, "expected status %d with \"%s\", got %d with \"%s\"", expected, text,
                  actual, actual == ATTNKIT_OK ? "" : attnkit_last_error());
}

int64_t test_setting(const char *variable, int64_t fallback)
{
    const char *text = getenv(variable);
    return text && *text ? strtoll(text, NULL, 10) : fallback;
}

static int64_t effort(void) { return test_setting("ATTNKIT_TEST_EFFORT", 100); }

int64_t test_rounds(int64_t count)
{
    const int64_t rounds = count * effort() / 100;
    return rounds > 1 ? rounds : 1;
}

bool test_is_reduced(void) { return effort() < 100; }
