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

/* pair[0] gets the lanes that `first` numbers, and pair[1] those `distance` further on. */
AK_INLINE void pick_lanes(vec pair[2], __m512i first, int32_t distance)
{
    const __m512i second = _mm512_add_epi32(first, _mm512_set1_epi32(distance));
    const vec picked = _mm512_permutex2var_ps(pair[0], first, pair[1]);
    pair[1] = _mm512_permutex2var_ps(pair[0], second, pair[1]);
    pair[0] = picked;
}

AK_INLINE void unzip(vec pair[2])
{
    pick_lanes(pair, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30),
               1);
}

AK_INLINE void zip(vec pair[2])
{
    pick_lanes(pair, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), 8);
}

#include "generic/serving.h"

const ak_serving_kernels ak_serving_avx512 = SERVING_KERNELS;
