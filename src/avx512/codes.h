/* The operations of generic/attention/codes.h for AVX-512. Those that depend on the size of a code
 * are with the kernels. */
#ifndef AK_AVX512_CODES_H
#define AK_AVX512_CODES_H

#include "avx512/halves.h"
#include "core/traits.h"

AK_INLINE words words_max(words a, words b)
{
    return (words)_mm512_max_epu32((__m512i)a, (__m512i)b);
}

AK_INLINE words words_join_halves(words low, words high)
{
    const __m512i up = _mm512_set4_epi32(0x0D0C0000, 0x09080000, 0x05040000, 0x01000000);
    return (words)_mm512_mask_shuffle_epi8((__m512i)low, 0xCCCCCCCCCCCCCCCC, (__m512i)high, up);
}

/* Lanes `picks` of the two vectors, then lanes `picks + step`. */
AK_INLINE void pick_words(words x[2], words picks, uint32_t step)
{
    const __m512i first = (__m512i)x[0];
    x[0] = (words)_mm512_permutex2var_epi32(first, (__m512i)picks, (__m512i)x[1]);
    x[1] = (words)_mm512_permutex2var_epi32(first, (__m512i)(picks + step), (__m512i)x[1]);
}

AK_INLINE vec vec_pick(vec x, words lanes) { return _mm512_permutexvar_ps((__m512i)lanes, x); }

/* Loads are what run short, so each takes all of a row's words. */
#define GATHERED_WORDS INT64_C(8)

AK_INLINE void words_gather(words *to, int64_t count, const char *const *rows, int64_t offset)
{
    __m512i x[8];
    if (count == 4) {
        AK_UNROLLED_FOR (i, 4) {
            x[i] = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(rows[i] + offset)));
            AK_UNROLLED_FOR (j, 3)
                x[i] = _mm512_mask_broadcast_i32x4(
                    x[i], (__mmask16)(0xF0 << 4 * j),
                    _mm_loadu_si128((const void *)(rows[i + 4 * j + 4] + offset)));
        }
        transpose_quarters(to, x);
        return;
    }
    AK_UNROLLED_FOR (i, 8) {
        const char *const *row = rows + i / 4 * 8 + i % 4;
        x[i] = _mm512_inserti64x4(
            _mm512_castsi256_si512(_mm256_loadu_si256((const void *)(row[0] + offset))),
            _mm256_loadu_si256((const void *)(row[4] + offset)), 1);
    }
    words halves[2][4];
    transpose_quarters(halves[0], x);
    transpose_quarters(halves[1], x + 4);
    AK_UNROLLED_FOR (i, 4) {
        to[i] = (words)_mm512_shuffle_i32x4((__m512i)halves[0][i], (__m512i)halves[1][i], 0x88);
        to[i + 4] = (words)_mm512_shuffle_i32x4((__m512i)halves[0][i], (__m512i)halves[1][i], 0xDD);
    }
}

#endif
