/* Tensors in the arena. New ones are full of poison (NaN), gaps included. */
#ifndef HARNESS_TENSORS_H
#define HARNESS_TENSORS_H

#include <stddef.h>

#include "attnkit/tensor.h"
#include "harness/check.h"
#include "harness/random.h"

/* Expands to the two arguments `rank, shape`: test_tensor(ATTNKIT_F32, SHAPE(2, 3)). */
#define SHAPE(...)                                                                                 \
    (int32_t) COUNT_OF(((const int64_t[]){__VA_ARGS__})), ((const int64_t[]){__VA_ARGS__})

/* Expands to the two arguments `count, values`. */
#define VALUES(...) COUNT_OF(((const double[]){__VA_ARGS__})), ((const double[]){__VA_ARGS__})

/* Contiguous, and ending at a guard page. */
attnkit_tensor test_tensor(attnkit_dtype dtype, int32_t rank, const int64_t *shape);

/* In a random layout, as users bring them: permuted, padded, stepped or reversed axes, with a guard
 * page right at one end. Elements never overlap, so it can be an output. */
attnkit_tensor test_tensor_any_layout(rng *r, attnkit_dtype dtype, int32_t rank,
                                      const int64_t *shape);

/* Unit-normal values; for a quantised dtype, random codes with a scale that gives about that. */
void test_fill_normal(rng *r, const attnkit_tensor *t);
void test_fill(const attnkit_tensor *t, double value);

/* Fills in row-major order, starting the list again when it runs out. */
void test_fill_values(const attnkit_tensor *t, int64_t count, const double *values);

/* Returns each element to poison. */
void test_poison(const attnkit_tensor *t);

/* A read-only unit-normal tensor in a random layout. */
attnkit_tensor test_input(rng *r, attnkit_dtype dtype, int32_t rank, const int64_t *shape);

/* A contiguous rank-1 tensor: test_list(ATTNKIT_I32, VALUES(0, 3, 4)). */
attnkit_tensor test_list(attnkit_dtype dtype, int64_t count, const double *values);

/* A contiguous copy of the bits. */
attnkit_tensor test_clone(const attnkit_tensor *t);

/* Copies the bits between views of the same shape and dtype. */
void test_copy_bits(const attnkit_tensor *to, const attnkit_tensor *from);

/* Calls visit(index, state) for each element, which for a quantised dtype is a block. */
void test_each_element(const attnkit_tensor *t, void (*visit)(const int64_t *index, void *state),
                       void *state);

/* Values and bytes in an element or block. */
int64_t test_element_values(int32_t dtype);
size_t test_element_bytes(int32_t dtype);

#endif
