/* Storing floats past the caches. generic/stream.h has the contract. */
#ifndef AK_AVX2_STREAM_AS_H
#define AK_AVX2_STREAM_AS_H

#include "generic/storage.h"

#define HAS_STREAM_AS

AK_INLINE void stream_as(int32_t dtype, char *out, vec value)
{
    if (dtype == ATTNKIT_F32)
        _mm256_stream_ps((float *)out, value);
    else
        _mm_stream_si128((void *)out, vec_to_half(dtype, value));
}

AK_INLINE void stream_lanes_as(int32_t dtype, char *out, vec value)
{
    if (dtype == ATTNKIT_F32) {
        _mm_stream_ps((float *)out, _mm256_castps256_ps128(value));
        _mm_stream_ps((float *)out + 4, _mm256_extractf128_ps(value, 1));
        return;
    }
    _mm_stream_si128((__m128i *)out, vec_to_half(dtype, value));
}

#endif
