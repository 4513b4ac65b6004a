/* The quantise kernel of core/serving_kernels.h.
 *
 * Besides its vec.h, an ISA defines two functions of a block's 32 values, in vectors. Both truncate
 * towards zero, and are given only values whose codes are in range:
 *   store_q8_codes(codes, x)   32 signed bytes
 *   store_q4_codes(codes, x)   16 bytes: value i in the low nibble, i + 16 in the high */
#ifndef AK_GENERIC_QUANTISE_H
#define AK_GENERIC_QUANTISE_H

#include "core/block_encoder.h"
#include "core/serving_kernels.h"
#include "generic/reduce.h"
#include "generic/storage.h"

AK_INLINE float largest_lane(vec x) { return vec_first(vec_spread_max(x)); }

/* Finds the value that sets a block's scale. False if the block is one for ak_encode_block: it has
 * a NaN or an infinity, or is so small that subnormals matter, which ARMv7's vectors flush. */
AK_INLINE bool find_largest(int32_t dtype, const vec values[VECS_PER_BLOCK], float *largest)
{
    vec high = values[0];
    vec low = values[0];
    vec_mask ordered = vec_eq(values[0], values[0]);
    for (int64_t i = 1; i < VECS_PER_BLOCK; i++) {
        high = vec_max(high, values[i]);
        low = vec_min(low, values[i]);
        ordered = vec_mask_and(ordered, vec_eq(values[i], values[i]));
    }
    const vec depth = vec_sub(vec_zero(), low);
    const float top = largest_lane(vec_max(high, depth));
    if (!vec_mask_all(ordered) || !(top >= 0x1p-100F && top <= __FLT_MAX__))
        return false;
    *largest = top;
    if (dtype == ATTNKIT_Q8_0)
        return true;

    /* The sign is a coin toss, so it must not be a branch. Both signs at once are rare. */
    const uint32_t negative = !vec_mask_all(vec_lt(depth, vec_set(top)));
    const uint32_t positive = !vec_mask_all(vec_lt(high, vec_set(top)));
    *largest = ak_bits_float(ak_float_bits(top) | negative << 31);
    return !(negative & positive);
}

/* Adding the float just below 1/2 and truncating rounds half away from zero, exactly. */
AK_INLINE vec before_truncation(int32_t dtype, vec x)
{
    if (dtype == ATTNKIT_Q4_0)
        return vec_min(vec_add(x, vec_set(8.5F)), vec_set(15.0F));
    return vec_add(x, vec_copysign(vec_set(0x1.FFFFFEp-2F), x));
}

AK_INLINE void encode_unusual_block(int32_t dtype, char *block, int32_t x_dtype, const char *x)
{
    float values[ATTNKIT_QUANT_BLOCK];
    if (x_dtype == ATTNKIT_F32)
        memcpy(values, x, sizeof values);
    else
        for (int64_t column = 0; column < ATTNKIT_QUANT_BLOCK; column += VEC_LANES)
            vec_store(values + column, vec_load_as(x_dtype, x, column));
    ak_encode_block(dtype, block, values);
}

AK_INLINE void encode_block(int32_t dtype, char *block, int32_t x_dtype, const char *x)
{
    vec values[VECS_PER_BLOCK];
    for (int64_t i = 0; i < VECS_PER_BLOCK; i++)
        values[i] = vec_load_as(x_dtype, x, i * VEC_LANES);
    float largest;
    if (__builtin_expect(!find_largest(dtype, values, &largest), false)) {
        encode_unusual_block(dtype, block, x_dtype, x);
        return;
    }
    const float d = ak_block_scale(dtype, largest);
    const vec r = vec_set(1.0F / d);
    ak_store_float(ATTNKIT_F16, block, d);
    for (int64_t i = 0; i < VECS_PER_BLOCK; i++)
        values[i] = before_truncation(dtype, vec_mul(values[i], r));
    if (dtype == ATTNKIT_Q8_0)
        store_q8_codes(block + AK_QUANT_SCALE_BYTES, values);
    else
        store_q4_codes(block + AK_QUANT_SCALE_BYTES, values);
}

AK_INLINE void encode_rows(int32_t dtype, ak_grid out, int32_t x_dtype, ak_grid x, int64_t rows,
                           int64_t blocks)
{
    const int64_t x_step = ATTNKIT_QUANT_BLOCK * ak_element_bytes(x_dtype);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t b = 0; b < blocks; b++)
            encode_block(dtype, ak_grid_at(&out, row, b).data, x_dtype,
                         x.data + (row * x.row_stride + b * x_step));
}

AK_INLINE void quantise_to(int32_t dtype, const ak_grid *out, const ak_grid *x, int64_t rows,
                           int64_t blocks)
{
    switch ((ak_float_dtype)x->dtype) {
    case AK_F32: encode_rows(dtype, *out, ATTNKIT_F32, *x, rows, blocks); break;
    case AK_F16: encode_rows(dtype, *out, ATTNKIT_F16, *x, rows, blocks); break;
    case AK_BF16: encode_rows(dtype, *out, ATTNKIT_BF16, *x, rows, blocks); break;
    }
}

static void quantise(const ak_grid *out, const ak_grid *x, int64_t rows, int64_t blocks)
{
    switch ((ak_block_cache_dtype)out->dtype) {
    case AK_Q8_0: quantise_to(ATTNKIT_Q8_0, out, x, rows, blocks); break;
    case AK_Q4_0: quantise_to(ATTNKIT_Q4_0, out, x, rows, blocks); break;
    }
}

#endif
