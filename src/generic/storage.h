/* Loading and storing vectors in any dtype. With a constant `dtype`, only its own code remains.
 *
 * Like every file in generic/, this is included after the ISA's vec.h. */
#ifndef AK_GENERIC_STORAGE_H
#define AK_GENERIC_STORAGE_H

#include "core/dtype.h"

/* Floats: `row` is dense, and `column` counts values. Partial counts are 1 to VEC_LANES.
 * The loads take bools too, and give 0 for false and something else for true. */

AK_INLINE vec vec_from_half(int32_t dtype, vec_half x)
{
    return dtype == ATTNKIT_F16 ? vec_from_f16(x) : vec_from_bf16(x);
}

AK_INLINE vec_half vec_to_half(int32_t dtype, vec x)
{
    return dtype == ATTNKIT_F16 ? vec_to_f16(x) : vec_to_bf16(x);
}

AK_INLINE vec vec_load_as(int32_t dtype, const void *row, int64_t column)
{
    if (dtype == ATTNKIT_F32)
        return vec_load((const float *)row + column);
    if (dtype == ATTNKIT_BOOL)
        return vec_load_i8((const int8_t *)row + column);
    return vec_from_half(dtype, vec_half_load((const uint16_t *)row + column));
}

AK_INLINE vec vec_load_partial_as(int32_t dtype, const void *row, int64_t column, int64_t count)
{
    if (dtype == ATTNKIT_F32)
        return vec_load_partial((const float *)row + column, count);
    if (dtype == ATTNKIT_BOOL) {
        int8_t bytes[VEC_LANES] = {0};
        memcpy(bytes, (const int8_t *)row + column, (size_t)count);
        return vec_load_i8(bytes);
    }
    return vec_from_half(dtype, vec_half_load_partial((const uint16_t *)row + column, count));
}

AK_INLINE void vec_store_as(int32_t dtype, void *row, int64_t column, vec x)
{
    if (dtype == ATTNKIT_F32)
        vec_store((float *)row + column, x);
    else
        vec_half_store((uint16_t *)row + column, vec_to_half(dtype, x));
}

AK_INLINE void vec_store_partial_as(int32_t dtype, void *row, int64_t column, vec x, int64_t count)
{
    if (dtype == ATTNKIT_F32)
        vec_store_partial((float *)row + column, x, count);
    else
        vec_half_store_partial((uint16_t *)row + column, vec_to_half(dtype, x), count);
}

/* For a body that serves both whole vectors, with a constant `count`, and the tail. */

AK_INLINE vec vec_load_some_as(int32_t dtype, const void *row, int64_t column, int64_t count)
{
    return count == VEC_LANES ? vec_load_as(dtype, row, column)
                              : vec_load_partial_as(dtype, row, column, count);
}

AK_INLINE void vec_store_some_as(int32_t dtype, void *row, int64_t column, vec x, int64_t count)
{
    if (count == VEC_LANES)
        vec_store_as(dtype, row, column, x);
    else
        vec_store_partial_as(dtype, row, column, x, count);
}

/* Quantised blocks. */

#define VECS_PER_BLOCK (ATTNKIT_QUANT_BLOCK / VEC_LANES)

AK_INLINE vec vec_block_scale(const char *block) { return vec_set_f16((const uint16_t *)block); }

/* The index-th vector of a block's values. They are exact: an f16 times 8 bits fits an f32. */
AK_INLINE vec vec_dequantise(int32_t dtype, const char *block, int64_t index, vec scale)
{
    _Static_assert(AK_CACHE_DTYPES == (AK_FLOATS | 1 << ATTNKIT_Q8_0 | 1 << ATTNKIT_Q4_0),
                   "decode each cache");
    const char *codes = block + AK_QUANT_SCALE_BYTES;
    return dtype == ATTNKIT_Q8_0 ? vec_decode_q8((const int8_t *)codes, index, scale)
                                 : vec_decode_q4((const uint8_t *)codes, index, scale);
}

#endif
