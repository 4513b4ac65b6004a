#include "core/block_encoder.h"

#include <math.h>

enum { F16_NAN = 0x7E00, HALF_BLOCK = ATTNKIT_QUANT_BLOCK / 2 };

static int32_t magnitude_bits(float x) { return (int32_t)(ak_float_bits(x) & 0x7FFFFFFF); }

/* NaN counts as largest, and a block of zeros gives +0. */
static float first_largest(const float *values)
{
    int32_t top = 0;
    for (int32_t i = 0; i < ATTNKIT_QUANT_BLOCK; i++)
        top = magnitude_bits(values[i]) > top ? magnitude_bits(values[i]) : top;
    if (top == 0)
        return 0.0F;
    while (magnitude_bits(*values) != top)
        values++;
    return *values;
}

/* Halves round away from zero. Not by roundf: MinGW's takes 0.49999997 to 1. */
static int32_t q8_code(float x) { return isfinite(x) ? (int32_t)(x + copysign(0.5, x)) : 0; }
static int32_t q4_code(float x)
{
    return isfinite(x) ? (int32_t)ak_min(15, (int32_t)(x + 8.5F)) : 0;
}

void ak_encode_block(int32_t dtype, char *block, const float values[ATTNKIT_QUANT_BLOCK])
{
    const float largest = first_largest(values);
    const float d = ak_block_scale(dtype, largest);
    const float r = d != 0.0F ? 1.0F / d : 0.0F;
    *(uint16_t *)block = isnan(d) ? F16_NAN : ak_float_to_f16(d);

    uint8_t *codes = (uint8_t *)block + AK_QUANT_SCALE_BYTES;
    switch ((ak_block_cache_dtype)dtype) {
    case AK_Q8_0:
        if (d == 0.0F) /* padding is often zeros, so they take a short cut */
            memset(codes, 0, ATTNKIT_QUANT_BLOCK);
        else
            for (int32_t i = 0; i < ATTNKIT_QUANT_BLOCK; i++)
                codes[i] = (uint8_t)q8_code(values[i] * r);
        break;
    case AK_Q4_0:
        if (d == 0.0F)
            memset(codes, 0x88, HALF_BLOCK);
        else
            for (int32_t i = 0; i < HALF_BLOCK; i++)
                codes[i] =
                    (uint8_t)(q4_code(values[i] * r) | q4_code(values[i + HALF_BLOCK] * r) << 4);
        break;
    }
}
