/* Checking tensors against references and against each other. */
#ifndef HARNESS_COMPARE_H
#define HARNESS_COMPARE_H

#include "attnkit/tensor.h"

/* The documented accuracy on unit-normal inputs, relative to max(1, largest result). */
#define TEST_TOLERANCE 3e-5

/* `actual` equals the row-major `expected` within TEST_TOLERANCE x max(1, largest finite expected
 * value), plus its dtype's rounding. NaN must meet NaN, and an infinity the same infinity. */
#define CHECK_CLOSE(actual, expected) test_close(__FILE__, __LINE__, #actual, actual, expected)

/* The same with an absolute `bound` that the test derives, plus the dtype's rounding. */
#define CHECK_WITHIN(actual, expected, bound)                                                      \
    test_within(__FILE__, __LINE__, #actual, actual, expected, bound)

/* Two views of the same shape and dtype hold the same bits. */
#define CHECK_SAME_BITS(actual, expected)                                                          \
    test_same_bits(__FILE__, __LINE__, #actual, actual, expected)

/* Every element still holds the arena's poison. */
#define CHECK_UNTOUCHED(actual) test_same_bits(__FILE__, __LINE__, #actual, actual, NULL)

/* Arena memory for a reference's result, one double for each of `t`'s values. */
double *test_doubles_like(const attnkit_tensor *t);

void test_close(const char *file, int line, const char *name, const attnkit_tensor *actual,
                const double *expected);
void test_within(const char *file, int line, const char *name, const attnkit_tensor *actual,
                 const double *expected, double bound);
void test_same_bits(const char *file, int line, const char *name, const attnkit_tensor *actual,
                    const attnkit_tensor *expected);

#endif
