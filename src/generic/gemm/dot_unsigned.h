/* generic/gemm/int8_runs.h's operations for an instruction that adds the four products of unsigned
 * weights and signed values of `a` to a 32-bit sum. The ISA defines it, as dot_quads(sums, b, a).
 */
#ifndef AK_GENERIC_GEMM_DOT_UNSIGNED_H
#define AK_GENERIC_GEMM_DOT_UNSIGNED_H

#include "generic/words.h"

typedef words dot_sums;

AK_INLINE words dot_codes(int64_t bits, words quad)
{
    return bits == 8 ? quad ^ UINT32_C(0x80808080) : quad;
}

AK_INLINE uint32_t dot_seed(int64_t bits, int32_t first, int32_t last)
{
    return AK_INTEGER_BIAS_BITS - ((uint32_t)(first + last) << (bits - 1));
}

AK_INLINE dot_sums dot_next(int64_t bits, dot_sums sums, words codes, const char *a, int64_t quad)
{
    (void)bits;
    return dot_quads(sums, codes, words_broadcast(a + 4 * quad));
}

AK_INLINE dot_sums dot_first(int64_t bits, words codes, const char *a, const uint32_t *seed)
{
    return dot_next(bits, words_set(*seed), codes, a, 0);
}

AK_INLINE words dot_total(int64_t bits, dot_sums sums, const uint32_t *seed)
{
    (void)bits;
    (void)seed;
    return sums;
}

#endif
