/* Turns the fuzzer's bytes into choices. Past their end every byte is 0, which always makes the
 * ordinary choice, so most calls are valid in all but a few arguments. */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include "harness/harness.h"

void fuzz_set_input(const uint8_t *bytes, size_t count);

/* From 0 to count - 1, for a count up to 256. */
int64_t fuzz_below(int64_t count);
bool fuzz_flag(void);
bool fuzz_rarely(void);

/* From 1 to `high`, and rarely 0. */
int64_t fuzz_size(int64_t high);

/* A divisor of `size`, by default itself. */
int64_t fuzz_divisor(int64_t size);

/* `size`, or 1 as for an axis that broadcasts. */
int64_t fuzz_or_one(int64_t size);

/* A neighbour of `value`, or an extreme. */
int64_t fuzz_wild_integer(int64_t value);

/* `value`, or rarely a wild one. */
int64_t fuzz_integer(int64_t value);

/* 0, 1, -1 or 0.5, and rarely NaN or an infinity. */
float fuzz_scalar(void);

attnkit_dtype fuzz_float_dtype(void);
attnkit_dtype fuzz_cache_dtype(void);

/* An attnkit_precision, or rarely a value that is none. */
int32_t fuzz_precision(void);

/* `size`, in whole blocks if the dtype is quantised. */
int64_t fuzz_width(attnkit_dtype dtype, int64_t size);

/* One of the integers listed, by default the first. */
#define FUZZ_PICK(...)                                                                             \
    (((const int64_t[]){__VA_ARGS__})[fuzz_below(COUNT_OF(((const int64_t[]){__VA_ARGS__})))])

#endif
