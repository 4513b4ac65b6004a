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

#include "generic/serving.h"

const ak_serving_kernels ak_serving_avx2 = SERVING_KERNELS;
