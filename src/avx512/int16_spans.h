/* The rest of generic/attention/codes.h's operations for AVX-512, with 16-bit codes. */
#ifndef AK_AVX512_INT16_SPANS_H
#define AK_AVX512_INT16_SPANS_H

#include "avx512/codes.h"

/* The even bytes, or the odd ones. */
AK_INLINE words widen_quad(words quad, int64_t part)
{
    return (words)(part ? _mm512_srai_epi16((__m512i)quad, 8)
                        : _mm512_maddubs_epi16(_mm512_set1_epi16(1), (__m512i)quad));
}

AK_INLINE words load_span(int32_t dtype, const char *codes, int64_t span)
{
    (void)span;
    if (dtype == ATTNKIT_Q8_0)
        return (words)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)codes));
    /* VPERMW reads five index bits, so its table holds the 16 values twice. */
    static const int16_t levels[32] = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7,
                                       -8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
    const __m512i bytes =
        _mm512_cvtepu8_epi16(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)codes)));
    return (words)_mm512_permutexvar_epi16(_mm512_mask_srli_epi32(bytes, 0xFF00, bytes, 4),
                                           _mm512_loadu_si512(levels));
}

AK_INLINE void interleave_spans(int32_t dtype, words x[2])
{
    (void)dtype;
    const __m512i first = (__m512i)x[0];
    x[0] = (words)_mm512_unpacklo_epi16(first, (__m512i)x[1]);
    x[1] = (words)_mm512_unpackhi_epi16(first, (__m512i)x[1]);
}

AK_INLINE void order_columns(words x[2])
{
    pick_words(x, (words){0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23}, 8);
}

#endif
