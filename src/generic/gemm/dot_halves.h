/* generic/gemm/int8_runs.h's operations for x86 without VNNI, where a run is summed in the 16-bit
 * halves of each lane. The ISA defines:
 *
 *   multiply_bytes(b, a), multiply_halves(x, y)   VPMADDUBSW and VPMADDWD
 *   and the operations of avx2/in_order.h
 *
 * 8-bit codes would saturate. Moving their signs to `a` cures that, but is slower than int16. */
#ifndef AK_GENERIC_GEMM_DOT_HALVES_H
#define AK_GENERIC_GEMM_DOT_HALVES_H

#include "generic/words.h"

#define INT8_DTYPES (AK_BLOCK_DTYPES & ~(1 << ATTNKIT_Q8_0))

typedef words dot_sums;

AK_INLINE words dot_codes(int64_t bits, words quad)
{
    (void)bits;
    return quad;
}

/* A half adds up 16 products of 4-bit codes as they are. Those of 5 bits, and the 8 products of 6
 * bits, fit only if they count from the middle, so each half starts from its own correction and
 * may wrap on the way. */
AK_INLINE uint32_t dot_seed(int64_t bits, int32_t first, int32_t last)
{
    if (bits > 4)
        return (-(uint32_t)first << (bits - 1) & 0xFFFF) | -(uint32_t)last << (bits + 15);
    return AK_INTEGER_BIAS_BITS - 8 * (uint32_t)(first + last);
}

AK_INLINE dot_sums dot_next(int64_t bits, dot_sums sums, words codes, const char *a, int64_t quad)
{
    (void)bits;
    return add_halves(sums, multiply_bytes(codes, words_broadcast(a + 4 * quad)));
}

AK_INLINE dot_sums dot_first(int64_t bits, words codes, const char *a, const uint32_t *seed)
{
    return bits == 4 ? multiply_bytes(codes, words_broadcast(a))
                     : dot_next(bits, words_set(*seed), codes, a, 0);
}

AK_INLINE words dot_total(int64_t bits, dot_sums sums, const uint32_t *seed)
{
    return bits == 4 ? widen_halves(sums) + *seed : add_integer_bias(widen_halves(sums));
}

#define HAS_DOT_SCALED
AK_INLINE words dot_scaled(dot_sums sums, words scale) { return multiply_halves(sums, scale); }

#endif
