#include "avx2/vec.h"

#include "avx2/stream_as.h"
#include "avx2/stream_lanes.h"

enum { MOVE_BYTES = 32, F16_KEEPS_PAYLOAD = true };

typedef __m256i vec_bits;

AK_INLINE void store_bits(char *out, vec_bits bits) { _mm256_storeu_si256((void *)out, bits); }

AK_INLINE void move_vector(char *out, const char *x)
{
    store_bits(out, _mm256_loadu_si256((const void *)x));
}

AK_INLINE void stream_vector(char *out, const char *x)
{
    _mm256_stream_si256((void *)out, _mm256_loadu_si256((const void *)x));
}

AK_INLINE vec_bits load_lanes(const char *x, int64_t step)
{
    return _mm256_loadu2_m128i((const void *)(x + step), (const void *)x);
}

AK_INLINE void zip(int64_t bytes, vec_bits a, vec_bits b, vec_bits pair[2])
{
    switch (bytes) {
    case 1:
        pair[0] = _mm256_unpacklo_epi8(a, b);
        pair[1] = _mm256_unpackhi_epi8(a, b);
        break;
    case 2:
        pair[0] = _mm256_unpacklo_epi16(a, b);
        pair[1] = _mm256_unpackhi_epi16(a, b);
        break;
    case 4:
        pair[0] = _mm256_unpacklo_epi32(a, b);
        pair[1] = _mm256_unpackhi_epi32(a, b);
        break;
    default:
        pair[0] = _mm256_unpacklo_epi64(a, b);
        pair[1] = _mm256_unpackhi_epi64(a, b);
        break;
    }
}

#include "generic/zip_transpose.h"

#include "generic/layout.h"
#include "generic/stream.h"

const ak_layout_kernels ak_layout_avx2 = {LAYOUT_KERNELS, STREAM_KERNELS};
