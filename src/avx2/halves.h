/* What the int16 kernels need beside words.h: operations on each lane's two signed 16-bit halves.
 */
#ifndef AK_AVX2_HALVES_H
#define AK_AVX2_HALVES_H

#include "avx2/words.h"

/* Stores the lower half of each lane of x[0] and x[1], each four in the order 0, 2, 1, 3. */
AK_INLINE void words_store_pairs(char *to, const words x[2])
{
    const __m256i halves = _mm256_packus_epi32((__m256i)(x[0] & 0xFFFF), (__m256i)(x[1] & 0xFFFF));
    const __m256i paired = _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(halves, 0xD8), 0xD8);
    _mm256_storeu_si256((void *)to, _mm256_permute4x64_epi64(paired, 0xD8));
}

/* (x * by + 2^14) >> 15 */
AK_INLINE words words_scale_halves(words x, words by)
{
    return (words)_mm256_mulhrs_epi16((__m256i)x, (__m256i)by);
}

AK_INLINE words words_subtract_halves(words x, words y)
{
    return (words)_mm256_sub_epi16((__m256i)x, (__m256i)y);
}

/* By a byte. */
AK_INLINE words words_shift_halves_up(words x) { return (words)_mm256_slli_epi16((__m256i)x, 8); }

AK_INLINE vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }

#endif
