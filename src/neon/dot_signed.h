/* What NEON's forms of generic/gemm/int8_runs.h's operations share. They multiply signed bytes,
 * which every format's codes are as they lie. */
#ifndef AK_NEON_DOT_SIGNED_H
#define AK_NEON_DOT_SIGNED_H

#include "neon/words.h"

#include "generic/words.h"

/* Volatile keeps the order written. Otherwise GCC's scheduler spills the sums. Clang would load `a`
 * again after each statement. */
#ifdef __clang__
#define ASM_IN_ORDER __asm__
#else
#define ASM_IN_ORDER __asm__ volatile
#endif

AK_INLINE words dot_codes(int64_t bits, words quad)
{
    (void)bits;
    return quad;
}

AK_INLINE uint32_t dot_seed(int64_t bits, int32_t first, int32_t last)
{
    return AK_INTEGER_BIAS_BITS - (bits == 8 ? 0 : (uint32_t)(first + last) << (bits - 1));
}

#endif
