/* avx2/halves.h for AVX-512. */
#ifndef AK_AVX512_HALVES_H
#define AK_AVX512_HALVES_H

#include "avx512/words.h"

AK_INLINE void words_store_pairs(char *to, const words x[2])
{
    static const uint16_t sources[32] = {0,  4,  2,  6,  8,  12, 10, 14, 16, 20, 18,
                                         22, 24, 28, 26, 30, 32, 36, 34, 38, 40, 44,
                                         42, 46, 48, 52, 50, 54, 56, 60, 58, 62};
    _mm512_storeu_si512(
        to, _mm512_permutex2var_epi16((__m512i)x[0], _mm512_loadu_si512(sources), (__m512i)x[1]));
}

AK_INLINE words words_scale_halves(words x, words by)
{
    return (words)_mm512_mulhrs_epi16((__m512i)x, (__m512i)by);
}

AK_INLINE words words_subtract_halves(words x, words y)
{
    return (words)_mm512_sub_epi16((__m512i)x, (__m512i)y);
}

AK_INLINE words words_shift_halves_up(words x) { return (words)_mm512_slli_epi16((__m512i)x, 8); }

AK_INLINE vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }

#endif
