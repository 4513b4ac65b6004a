#include "harness/random.h"

#include <inttypes.h>

#include "harness/check.h"

rng rng_for_round(int64_t round)
{
    const int64_t seed = test_setting("ATTNKIT_TEST_SEED", 0) + round;
    test_describe("seed %" PRId64, seed);
    rng r = {(uint64_t)seed};
    r.state = rng_bits(&r);
    return r;
}

/* SplitMix64. */
uint64_t rng_bits(rng *r)
{
    r->state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t bits = r->state;
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

int64_t rng_int(rng *r, int64_t low, int64_t high)
{
    return low + (int64_t)(rng_bits(r) % (uint64_t)(high - low + 1));
}

bool rng_one_in(rng *r, int64_t n) { return rng_int(r, 1, n) == 1; }

double rng_uniform(rng *r, double low, double high)
{
    return low + (high - low) * (double)(rng_bits(r) >> 11) * 0x1p-53;
}

/* A sum of four uniform numbers: emulators are slow at logarithms and cosines. */
double rng_normal(rng *r)
{
    const uint64_t bits = rng_bits(r);
    int32_t sum = -2 * 0xFFFF;
    for (int shift = 0; shift < 64; shift += 16)
        sum += (int32_t)(bits >> shift & 0xFFFF);
    return sum * (1.7320508075688772 / 65536);
}

attnkit_dtype rng_float_dtype(rng *r)
{
    return (attnkit_dtype)RNG_PICK(r, ATTNKIT_F32, ATTNKIT_F32, ATTNKIT_F16, ATTNKIT_BF16);
}

attnkit_dtype rng_index_dtype(rng *r) { return rng_one_in(r, 2) ? ATTNKIT_I32 : ATTNKIT_I64; }
