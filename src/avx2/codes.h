/* The operations of generic/attention/codes.h for AVX2. Spans are of 16-bit codes. */
#ifndef AK_AVX2_CODES_H
#define AK_AVX2_CODES_H

#include "avx2/halves.h"
#include "core/traits.h"

AK_INLINE words words_max(words a, words b)
{
    return (words)_mm256_max_epu32((__m256i)a, (__m256i)b);
}

AK_INLINE words words_join_halves(words low, words high)
{
    return (words)_mm256_blend_epi16((__m256i)low, (__m256i)(high << 16), 0xAA);
}

AK_INLINE void order_columns(words x[2])
{
    const __m256i first = (__m256i)x[0];
    x[0] = (words)_mm256_permute2x128_si256(first, (__m256i)x[1], 0x20);
    x[1] = (words)_mm256_permute2x128_si256(first, (__m256i)x[1], 0x31);
}

AK_INLINE vec vec_pick(vec x, words lanes) { return _mm256_permutevar8x32_ps(x, (__m256i)lanes); }

#define GATHERED_WORDS INT64_C(4)

AK_INLINE void words_gather(words *quartet, int64_t count, const char *const *rows, int64_t offset)
{
    (void)count;
    vec x[4];
    AK_UNROLLED_FOR (i, 4)
        x[i] = (vec)_mm256_loadu2_m128i((const void *)(rows[i + 4] + offset),
                                        (const void *)(rows[i] + offset));
    transpose_halves(quartet, x);
}

/* The even bytes, or the odd ones. */
AK_INLINE words widen_quad(words quad, int64_t part)
{
    return (words)(part ? _mm256_srai_epi16((__m256i)quad, 8)
                        : _mm256_maddubs_epi16(_mm256_set1_epi16(1), (__m256i)quad));
}

AK_INLINE words load_span(int32_t dtype, const char *codes, int64_t span)
{
    if (dtype == ATTNKIT_Q8_0)
        return (words)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(codes + 16 * span)));
    const words bytes = (words)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)codes));
    const words nibbles = span ? (words)_mm256_srli_epi16((__m256i)bytes, 4) : bytes & 0x000F000F;
    return words_subtract_halves(nibbles, (words)_mm256_set1_epi16(8));
}

AK_INLINE void interleave_spans(int32_t dtype, words x[2])
{
    (void)dtype;
    const __m256i first = (__m256i)x[0];
    x[0] = (words)_mm256_unpacklo_epi16(first, (__m256i)x[1]);
    x[1] = (words)_mm256_unpackhi_epi16(first, (__m256i)x[1]);
}

#endif
