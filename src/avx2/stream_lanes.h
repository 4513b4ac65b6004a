/* What generic/stream.h needs that is the same at every x86 vector width. */
#ifndef AK_AVX2_STREAM_LANES_H
#define AK_AVX2_STREAM_LANES_H

#include <immintrin.h>

#include "core/base.h"

AK_INLINE void stream_lane(char *out, const char *x)
{
    _mm_stream_si128((void *)out, _mm_loadu_si128((const void *)x));
}

static void fence_stores(void) { _mm_sfence(); }

#endif
