#include "avx2/vec.h"

/* Packing works within 128-bit halves, so the codes come out with their groups of 4 shuffled. */
AK_INLINE __m256i pack_codes(const vec x[4])
{
    const __m256i low = _mm256_packs_epi32(_mm256_cvttps_epi32(x[0]), _mm256_cvttps_epi32(x[1]));
    const __m256i high = _mm256_packs_epi32(_mm256_cvttps_epi32(x[2]), _mm256_cvttps_epi32(x[3]));
    return _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high),
                                       _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

AK_INLINE void store_q8_codes(char *codes, const vec x[4])
{
    _mm256_storeu_si256((void *)codes, pack_codes(x));
}

AK_INLINE void store_q4_codes(char *codes, const vec x[4])
{
    const __m256i bytes = pack_codes(x);
    const __m128i high = _mm_slli_epi16(_mm256_extracti128_si256(bytes, 1), 4);
    _mm_storeu_si128((void *)codes, _mm_or_si128(_mm256_castsi256_si128(bytes), high));
}

AK_INLINE vec swap_middle_quarters(vec x)
{
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(x), 0xD8));
}

AK_INLINE void unzip(vec pair[2])
{
    const vec even = _mm256_shuffle_ps(pair[0], pair[1], 0x88);
    const vec odd = _mm256_shuffle_ps(pair[0], pair[1], 0xDD);
    pair[0] = swap_middle_quarters(even);
    pair[1] = swap_middle_quarters(odd);
}

AK_INLINE void zip(vec pair[2])
{
    const vec even = swap_middle_quarters(pair[0]);
    const vec odd = swap_middle_quarters(pair[1]);
    pair[0] = _mm256_unpacklo_ps(even, odd);
    pair[1] = _mm256_unpackhi_ps(even, odd);
}

#include "generic/serving.h"

const ak_serving_kernels ak_serving_avx2 = SERVING_KERNELS;
