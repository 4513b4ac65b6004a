#include "harness/compare.h"

#include <math.h>
#include <string.h>

#include "core/tensor.h"
#include "harness/arena.h"
#include "harness/tensors.h"
#include "reference/values.h"

typedef struct {
    const char *file;
    int line;
    const char *name;
    const attnkit_tensor *actual, *twin;
    const double *expected;
    double bound;
} comparison;

static _Noreturn void report(const comparison *c, const int64_t *index, double expected,
                             double allowed)
{
    test_fail(c->file, c->line, "%s %s%s at %s is %.9g; expected %.9g within %.3g", c->name,
              attnkit_dtype_name(c->actual->dtype),
              ak_format_shape(c->actual->rank, c->actual->shape).text,
              ak_format_shape(c->actual->rank, index).text, ref_get(c->actual, index), expected,
              allowed);
}

static void compare_value(const int64_t *index, void *state)
{
    comparison *c = state;
    const double actual = ref_get(c->actual, index);
    const double expected = *c->expected++;
    if (actual == expected || fabs(actual - expected) <= c->bound ||
        (isnan(actual) && isnan(expected)))
        return;
    const double allowed =
        c->bound + ref_rounding_error(c->actual->dtype, fabs(expected) + c->bound);
    if (!(fabs(actual - expected) <= allowed))
        report(c, index, expected, allowed);
}

void test_within(const char *file, int line, const char *name, const attnkit_tensor *actual,
                 const double *expected, double bound)
{
    comparison c = {file, line, name, actual, NULL, expected, bound};
    test_each_element(actual, compare_value, &c);
}

void test_close(const char *file, int line, const char *name, const attnkit_tensor *actual,
                const double *expected)
{
    double largest = 1;
    for (int64_t i = ref_count(actual) - 1; i >= 0; i--)
        if (isfinite(expected[i]) && fabs(expected[i]) > largest)
            largest = fabs(expected[i]);
    test_within(file, line, name, actual, expected, TEST_TOLERANCE * largest);
}

static void compare_bits(const int64_t *index, void *state)
{
    const comparison *c = state;
    char poison[256];
    memset(poison, ARENA_POISON, sizeof poison);
    const char *expected = c->twin ? ref_address(c->twin, index) : poison;
    if (memcmp(ref_address(c->actual, index), expected, test_element_bytes(c->actual->dtype)) != 0)
        report(c, index, c->twin ? ref_get(c->twin, index) : NAN, 0);
}

void test_same_bits(const char *file, int line, const char *name, const attnkit_tensor *actual,
                    const attnkit_tensor *expected)
{
    if (expected && (expected->dtype != actual->dtype || expected->rank != actual->rank ||
                     memcmp(expected->shape, actual->shape, sizeof(int64_t) * actual->rank) != 0))
        test_fail(file, line, "%s differs in dtype or shape", name);
    comparison c = {file, line, name, actual, expected, NULL, 0};
    test_each_element(actual, compare_bits, &c);
}

double *test_doubles_like(const attnkit_tensor *t)
{
    return arena_alloc(ref_count(t) * (int64_t)sizeof(double));
}
