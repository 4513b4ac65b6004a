/* Seeded random numbers, the same on every platform. */
#ifndef HARNESS_RANDOM_H
#define HARNESS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#include "attnkit/tensor.h"

typedef struct {
    uint64_t state;
} rng;

/* The generator for one round of a test. Failure messages name its seed, and ATTNKIT_TEST_SEED set
 * to that seed makes it round 0. */
rng rng_for_round(int64_t round);

uint64_t rng_bits(rng *r);
int64_t rng_int(rng *r, int64_t low, int64_t high); /* both included */
bool rng_one_in(rng *r, int64_t n);
double rng_uniform(rng *r, double low, double high);
double rng_normal(rng *r); /* mean 0 and variance 1, with tails cut at 3.5 */

attnkit_dtype rng_float_dtype(rng *r);
attnkit_dtype rng_index_dtype(rng *r);

/* One of the integers listed. */
#define RNG_PICK(r, ...)                                                                           \
    (((const int64_t[]){                                                                           \
        __VA_ARGS__})[rng_int(r, 0, COUNT_OF(((const int64_t[]){__VA_ARGS__})) - 1)])

#endif
