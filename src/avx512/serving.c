#include "avx512/vec.h"

AK_INLINE void store_q8_codes(char *codes, const vec x[2])
{
    AK_UNROLLED_FOR (i, 2)
        _mm_storeu_si128((void *)(codes + 16 * i), _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(x[i])));
}

AK_INLINE void store_q4_codes(char *codes, const vec x[2])
{
    const __m512i high = _mm512_slli_epi32(_mm512_cvttps_epi32(x[1]), 4);
    _mm_storeu_si128((void *)codes,
                     _mm512_cvtepi32_epi8(_mm512_or_si512(_mm512_cvttps_epi32(x[0]), high)));
}

#include "generic/serving.h"

const ak_serving_kernels ak_serving_avx512 = SERVING_KERNELS;
