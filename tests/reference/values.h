/* Reading and writing a view's values as doubles. Shares no code with the library, so that the
 * references are an independent oracle. */
#ifndef REFERENCE_VALUES_H
#define REFERENCE_VALUES_H

#include <stdbool.h>

#include "attnkit/tensor.h"

/* An index written in place: ref_get(&q, AT(b, h, i, d)). Axes left out at the end are 0. */
#define AT(...) ((const int64_t[ATTNKIT_MAX_RANK]){__VA_ARGS__})

/* Values in a quantised block, and 1 for any other dtype. */
int64_t ref_block_values(int32_t dtype);

/* The address of an element, which for a quantised dtype is the block that holds the value. */
char *ref_address(const attnkit_tensor *t, const int64_t *index);

/* Any dtype. */
double ref_get(const attnkit_tensor *t, const int64_t *index);

/* An i32 or i64, exactly. */
int64_t ref_get_index(const attnkit_tensor *t, const int64_t *index);

/* Any dtype but the quantised ones. Floats round to nearest even. */
void ref_set(const attnkit_tensor *t, const int64_t *index, double value);

int64_t ref_count(const attnkit_tensor *t);

/* Sets `index` to that of the value at position `flat` in row-major order, and returns it. */
int64_t *ref_unflatten(const attnkit_tensor *t, int64_t flat, int64_t index[ATTNKIT_MAX_RANK]);

/* The same as ref_get and ref_set, by row-major position. */
double ref_get_flat(const attnkit_tensor *t, int64_t flat);
void ref_set_flat(const attnkit_tensor *t, int64_t flat, double value);

/* The most that rounding `value` to a float dtype can move it. */
double ref_rounding_error(attnkit_dtype dtype, double value);

#endif
