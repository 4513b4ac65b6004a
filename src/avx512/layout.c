#include "avx512/vec.h"

#include "avx2/stream_lanes.h"
#include "avx512/stream_as.h"

enum { MOVE_BYTES = 64, F16_KEEPS_PAYLOAD = true };

typedef __m512i vec_bits;

AK_INLINE void store_bits(char *out, vec_bits bits) { _mm512_storeu_si512((void *)out, bits); }

AK_INLINE void move_vector(char *out, const char *x)
{
    store_bits(out, _mm512_loadu_si512((const void *)x));
}

AK_INLINE void stream_vector(char *out, const char *x)
{
    _mm512_stream_si512((void *)out, _mm512_loadu_si512((const void *)x));
}

AK_INLINE vec_bits load_lanes(const char *x, int64_t step)
{
    vec_bits bits = _mm512_castsi128_si512(_mm_loadu_si128((const void *)x));
    bits = _mm512_inserti32x4(bits, _mm_loadu_si128((const void *)(x + step)), 1);
    bits = _mm512_inserti32x4(bits, _mm_loadu_si128((const void *)(x + 2 * step)), 2);
    return _mm512_inserti32x4(bits, _mm_loadu_si128((const void *)(x + 3 * step)), 3);
}

AK_INLINE void zip(int64_t bytes, vec_bits a, vec_bits b, vec_bits pair[2])
{
    switch (bytes) {
    case 1:
        pair[0] = _mm512_unpacklo_epi8(a, b);
        pair[1] = _mm512_unpackhi_epi8(a, b);
        break;
    case 2:
        pair[0] = _mm512_unpacklo_epi16(a, b);
        pair[1] = _mm512_unpackhi_epi16(a, b);
        break;
    case 4:
        pair[0] = _mm512_unpacklo_epi32(a, b);
        pair[1] = _mm512_unpackhi_epi32(a, b);
        break;
    default:
        pair[0] = _mm512_unpacklo_epi64(a, b);
        pair[1] = _mm512_unpackhi_epi64(a, b);
        break;
    }
}

#include "generic/zip_transpose.h"

#include "generic/layout.h"
#include "generic/stream.h"

const ak_layout_kernels ak_layout_avx512 = {LAYOUT_KERNELS, STREAM_KERNELS};
