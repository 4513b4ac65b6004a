/* Reading, writing and converting single values. */
#ifndef AK_CORE_DTYPE_H
#define AK_CORE_DTYPE_H

#include <string.h>

#include "core/traits.h"

enum { AK_QUANT_SCALE_BYTES = 2 }; /* the f16 that begins a block of q8_0, q4_0 or q5_0 */

/* 1.5 * 2^23. Adding it to a float below 2^22 in size leaves the nearest integer in the low bits,
 * and adding such an integer to its bits gives their sum as a float, with no conversion. */
#define AK_INTEGER_BIAS 12582912.0F
#define AK_INTEGER_BIAS_BITS UINT32_C(0x4B400000)

AK_INLINE uint32_t ak_float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* For options whose zero means a default: in the kernels' mode a subnormal compares equal to it. */
AK_INLINE bool ak_is_zero(float x) { return ak_float_bits(x) << 1 == 0; }

AK_INLINE float ak_bits_float(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The 16-bit conversions give the bits of the x86 and AArch64 instructions, whatever the
 * floating-point mode: nearest even, subnormals kept, a NaN quietened with its payload's top. */

AK_INLINE float ak_f16_to_float(uint16_t half)
{
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    const uint32_t magnitude = half & 0x7FFFU;
    if (magnitude < 0x0400)
        return ak_bits_float(sign | ak_float_bits((float)magnitude * 0x1p-24F));
    if (magnitude < 0x7C00)
        return ak_bits_float(sign | ((magnitude << 13) + ((127U - 15U) << 23)));
    return ak_bits_float(sign | (magnitude > 0x7C00 ? 0x7FC00000U : 0x7F800000U) | magnitude << 13);
}

/* bits / 2^shift, rounded to nearest even. */
AK_INLINE uint32_t ak_shift_to_even(uint32_t bits, uint32_t shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

AK_INLINE uint16_t ak_float_to_f16(float x)
{
    const uint32_t sign = ak_float_bits(x) >> 16 & 0x8000;
    const uint32_t magnitude = ak_float_bits(x) & 0x7FFFFFFF;
    const uint32_t exponent = magnitude >> 23;
    uint32_t half = 0;
    if (magnitude > 0x7F800000)
        half = 0x7E00 | (magnitude >> 13 & 0x01FF);
    else if (exponent >= 127 + 16)
        half = 0x7C00;
    else if (exponent >= 127 - 14)
        half = ak_shift_to_even(magnitude - ((127U - 15U) << 23), 13);
    else if (exponent >= 127 - 25)
        half = ak_shift_to_even(0x00800000 | (magnitude & 0x007FFFFF), 126 - exponent);
    return (uint16_t)(sign | half);
}

AK_INLINE float ak_bf16_to_float(uint16_t half) { return ak_bits_float((uint32_t)half << 16); }

AK_INLINE uint16_t ak_float_to_bf16(float x)
{
    const uint32_t bits = ak_float_bits(x);
    const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    return (uint16_t)(is_nan ? bits >> 16 | 0x0040 : ak_shift_to_even(bits, 16));
}

/* One element of a dtype in AK_FLOATS. */
AK_INLINE float ak_load_float(int32_t dtype, const void *element)
{
    if (dtype == ATTNKIT_F32)
        return *(const float *)element;
    const uint16_t half = *(const uint16_t *)element;
    return dtype == ATTNKIT_F16 ? ak_f16_to_float(half) : ak_bf16_to_float(half);
}

AK_INLINE void ak_store_float(int32_t dtype, void *element, float x)
{
    if (dtype == ATTNKIT_F32)
        *(float *)element = x;
    else
        *(uint16_t *)element = dtype == ATTNKIT_F16 ? ak_float_to_f16(x) : ak_float_to_bf16(x);
}

/* One element of a dtype in AK_INDICES. */
AK_INLINE int64_t ak_load_index(int32_t dtype, const void *element)
{
    return dtype == ATTNKIT_I32 ? *(const int32_t *)element : *(const int64_t *)element;
}

#endif
