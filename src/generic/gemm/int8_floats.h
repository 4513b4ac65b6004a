/* The int8 kernel for float weights: generic/gemm/int8.h on blocks that it rounds them to. It is
 * for ISAs whose dot product takes 8-bit codes. K is padded with zeros to whole octets. */
#ifndef AK_GENERIC_GEMM_INT8_FLOATS_H
#define AK_GENERIC_GEMM_INT8_FLOATS_H

#include "generic/gemm/int8.h"
#include "generic/gemm/rounding.h"

static ak_gemm_layout lay_out_rounded(int32_t dtype, int64_t depth)
{
    (void)dtype;
    return (ak_gemm_layout){ak_ceil_div(depth, OCTET) * block_bytes(ROUNDED),
                            AK_GEMM_SLICE / OCTET * packed_block_bytes(ROUNDED)};
}

/* `values` is [OCTET][VEC_LANES]. A value that is not finite makes its column's scale NaN. */
AK_INLINE void round_lanes(char *block, int64_t column, const float *values)
{
    vec peaks[2] = {vec_set(SMALLEST_INT8_PEAK), vec_zero()};
    vec poisons[2] = {vec_zero(), vec_zero()};
    AK_UNROLLED_FOR (k, OCTET) {
        const vec x = vec_load(values + k * VEC_LANES);
        peaks[k % 2] = vec_max(peaks[k % 2], vec_abs(x));
        poisons[k % 2] = vec_fma(x, vec_zero(), poisons[k % 2]);
    }
    /* The scale gives up two bits, so that it times AK_INTEGER_BIAS is exact. */
    const vec step = vec_mul(vec_max(peaks[0], peaks[1]), vec_set(1.0F / 127));
    const vec scale = words_as_vec(vec_as_words(step) & ~UINT32_C(3));
    const vec inverse = vec_div(vec_set(1), scale);
    AK_UNROLLED_FOR (quad, OCTET / 4) {
        words codes = words_set(0);
        AK_UNROLLED_FOR (i, 4) {
            const vec x = vec_load(values + (4 * quad + i) * VEC_LANES);
            codes |= (vec_as_words(vec_fma(x, inverse, vec_set(AK_INTEGER_BIAS))) & 0xFF)
                     << (int)(8 * i);
        }
        words_store(block + word_offset(quad, column), codes);
    }
    words_store(block + word_offset(OCTET / 4, column),
                vec_as_words(vec_add(scale, vec_add(poisons[0], poisons[1]))));
}

static void pack_rounded(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    float values[AK_GEMM_SLICE * VEC_LANES];
    const int64_t depth = ak_round_up(plain->depth, OCTET);
    for (int64_t column = 0; column < PANEL_WIDTH; column += VEC_LANES) {
        convert_lanes(values, plain, column, depth);
        for (int64_t k = 0; k < depth; k += OCTET)
            round_lanes(packed->data + k / OCTET * packed_block_bytes(ROUNDED), column,
                        values + k * VEC_LANES);
    }
}

static void unpack_rounded(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    for (int64_t j = 0; j < plain->width; j++)
        for (int64_t k = 0; k < plain->depth; k++) {
            const char *block = packed->data + k / OCTET * packed_block_bytes(ROUNDED);
            const int8_t code = (int8_t)block[word_offset(k % OCTET / 4, j) + k % 4];
            const float scale = ak_load_float(ATTNKIT_F32, block + word_offset(OCTET / 4, j));
            ak_store_float(plain->dtype, element_at(plain, k, j), (float)code * scale);
        }
}

static void round_for_floats(char *to, const float *row, int64_t depth, int32_t dtype)
{
    (void)dtype;
    const int64_t octets = ak_ceil_div(depth, OCTET);
    float padded[AK_GEMM_SLICE];
    if (depth % OCTET) {
        memset(padded + (octets - 1) * OCTET, 0, OCTET * sizeof *padded);
        row = memcpy(padded, row, (size_t)depth * sizeof *row);
    }
    round_octets((rounded_row *)to, row, octets);
    sum_codes(ROUNDED, (rounded_row *)to, octets);
}

static void multiply_rounded(const ak_gemm_product *given)
{
    ak_gemm_product p = *given;
    p.b.depth = ak_round_up(p.b.depth, OCTET);
    const char *blocks = p.b.is_packed ? p.b.data : p.scratch;
    if (!p.b.is_packed)
        pack_rounded(&(ak_gemm_source){.data = p.scratch}, &given->b);
    const lookahead ahead =
        plan_lookahead(given, int8_steps(&p), DECODED_NEAR_ROWS, lay_out_rounded);
    if (p.rows <= DECODING_ROWS)
        multiply_few_rows(ROUNDED, &p, blocks, &ahead);
    else
        multiply_strips(ROUNDED, &p, blocks, ahead);
}

static ak_gemm_route route_rounded(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return route_by_panels(multiply_rounded, rows);
}

#define GEMM_INT8_FLOATS_KERNEL                                                                    \
    GEMM_TILE_SIZES, .dtypes = AK_FLOATS, .suits = rounding_pays, .route = route_rounded,          \
                     .round_a = round_for_floats, .a_bytes = sizeof(rounded_row),                  \
                     .layout = lay_out_rounded, .pack = pack_rounded, .unpack = unpack_rounded

#endif
