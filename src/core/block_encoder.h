/* The definition of a quantised block's bytes, for any values at all. */
#ifndef AK_CORE_BLOCK_ENCODER_H
#define AK_CORE_BLOCK_ENCODER_H

#include "core/dtype.h"

/* Encodes as ggml's reference encoders do, provided that subnormals are not being flushed.
 *
 * Theirs are undefined where x / d is not finite: for a NaN or an infinity, and when 1 / d
 * overflows. The code is 0 then. A NaN also makes the scale NaN, so that attention sees it. */
void ak_encode_block(int32_t dtype, char *block, const float values[ATTNKIT_QUANT_BLOCK]);

/* The block's scale d, from its first value of largest magnitude. */
AK_INLINE float ak_block_scale(int32_t dtype, float largest)
{
    switch ((ak_block_cache_dtype)dtype) {
    case AK_Q8_0: return __builtin_fabsf(largest) / 127.0F;
    case AK_Q4_0: return largest / -8.0F;
    }
    __builtin_unreachable();
}

#endif
