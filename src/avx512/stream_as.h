/* Storing floats past the caches. generic/stream.h has the contract. */
#ifndef AK_AVX512_STREAM_AS_H
#define AK_AVX512_STREAM_AS_H

#include "generic/storage.h"

#define HAS_STREAM_AS

AK_INLINE void stream_as(int32_t dtype, char *out, vec value)
{
    if (dtype == ATTNKIT_F32)
        _mm512_stream_ps((float *)out, value);
    else
        _mm256_stream_si256((void *)out, vec_to_half(dtype, value));
}

AK_INLINE void stream_lanes_as(int32_t dtype, char *out, vec value)
{
    if (dtype == ATTNKIT_F32) {
        _mm_stream_ps((float *)out, _mm512_castps512_ps128(value));
        _mm_stream_ps((float *)out + 4, _mm512_extractf32x4_ps(value, 1));
        _mm_stream_ps((float *)out + 8, _mm512_extractf32x4_ps(value, 2));
        _mm_stream_ps((float *)out + 12, _mm512_extractf32x4_ps(value, 3));
        return;
    }
    const vec_half halves = vec_to_half(dtype, value);
    _mm_stream_si128((__m128i *)out, _mm256_castsi256_si128(halves));
    _mm_stream_si128((__m128i *)out + 1, _mm256_extracti128_si256(halves, 1));
}

#endif
