/* Views that are rarely wrong in one way, but never reach outside a buffer of their own.
 *
 * The faults are another dtype, rank or size, a size past the limits, any strides, misalignment,
 * null data and absence. Each buffer is a heap block, so AddressSanitizer guards its ends. */
#ifndef FUZZ_VIEWS_H
#define FUZZ_VIEWS_H

#include "fuzz/input.h"

/* Values are low + (high - low) * i / 8, for i from 0 to 8, so short sums of products are exact. */
attnkit_tensor fuzz_between(double low, double high, attnkit_dtype dtype, int32_t rank,
                            const int64_t *shape);

/* Between -1 and 1. */
attnkit_tensor fuzz_input(attnkit_dtype dtype, int32_t rank, const int64_t *shape);

/* Blocks of a quantised dtype: as fuzz_input makes them, or arbitrary bytes, which may be NaN. */
attnkit_tensor fuzz_blocks(attnkit_dtype dtype, int32_t rank, const int64_t *shape);

/* Full of poison. */
attnkit_tensor fuzz_output(attnkit_dtype dtype, int32_t rank, const int64_t *shape);

/* Indices from `low` to `high`. Here and in the next three, one entry is rarely any integer. */
attnkit_tensor fuzz_indices(int64_t low, int64_t high, int32_t rank, const int64_t *shape);

/* `count` different indices below `limit`, if there are that many. */
attnkit_tensor fuzz_distinct(int64_t count, int64_t limit);

/* Indices below `limit` that are negative or different. */
attnkit_tensor fuzz_some_distinct(int64_t limit, int32_t rank, const int64_t *shape);

/* The starts of `count` sequences that share out `rows`. */
attnkit_tensor fuzz_starts(int64_t count, int64_t rows);

#define FUZZ_INPUT(...) fuzz_input(fuzz_float_dtype(), SHAPE(__VA_ARGS__))
#define FUZZ_OUTPUT(...) fuzz_output(fuzz_float_dtype(), SHAPE(__VA_ARGS__))

/* Lets views claim axes just past ATTNKIT_MAX_LENGTH, for an operator that must refuse those. */
void fuzz_allow_long_axes(void);

/* A copy of `size` bytes, or poison if `bytes` is null, that lasts until fuzz_free_buffers. */
void *fuzz_memory(const void *bytes, size_t size);

/* Whether the buffer of every view is as it was made. */
bool fuzz_buffers_are_unchanged(void);

/* Exchanges each buffer's contents with those that it is compared against. */
void fuzz_swap_buffers(void);

void fuzz_free_buffers(void);

#endif
