/* The int16 kernel for float weights, which packs them as the tile reads them. */
#ifndef AK_GENERIC_GEMM_INT16_FLOATS_H
#define AK_GENERIC_GEMM_INT16_FLOATS_H

#include <float.h>

#include "generic/gemm/int16_tile.h"
#include "generic/gemm/rounding.h"

/* The value of K in the lower half of a pair. The upper half has the one two further on. */
AK_INLINE int64_t first_in_pair(int64_t pair) { return (pair & ~INT64_C(1)) + pair; }

static ak_gemm_layout lay_out_pairs(int32_t dtype, int64_t depth)
{
    (void)dtype;
    return (ak_gemm_layout){4 * (pairs_in(depth) + ak_ceil_div(depth, AK_GEMM_SLICE)),
                            (AK_GEMM_SLICE / 2 + 1) * PANEL_BYTES};
}

/* `values` is [2 * pairs][VEC_LANES]. */
AK_INLINE void round_columns(char *to, const float *values, int64_t pairs)
{
    float peaks[VEC_LANES];
    float squares[VEC_LANES];
    float *scales = (float *)(to + pairs * PANEL_BYTES);
    vec_store(peaks, find_peaks(values, 2 * pairs));
    vec_store(squares, sum_squares(values, 2 * pairs, vec_load(peaks)));
    for (int64_t j = 0; j < VEC_LANES; j++)
        scales[j] = scale_for(peaks[j], squares[j]);
    const vec inverse = vec_div(vec_set(1), vec_load(scales));
    for (int64_t i = 0; i < pairs; i++) {
        const float *first = values + first_in_pair(i) * VEC_LANES;
        const words low = round_values(vec_load(first), inverse);
        const words high = round_values(vec_load(first + 2 * VEC_LANES), inverse);
        words_store(to + i * PANEL_BYTES, (low & 0xFFFF) | high << 16);
    }
}

static void pack_pairs(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    float values[AK_GEMM_SLICE * VEC_LANES];
    const int64_t pairs = pairs_in(plain->depth);
    for (int64_t column = 0; column < PANEL_WIDTH; column += VEC_LANES) {
        convert_lanes(values, plain, column, 2 * pairs);
        round_columns(packed->data + 4 * column, values, pairs);
    }
}

static void unpack_pairs(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    const int16_t *codes = (const int16_t *)packed->data;
    const float *scales = (const float *)(packed->data + pairs_in(plain->depth) * PANEL_BYTES);
    for (int64_t j = 0; j < plain->width; j++)
        for (int64_t k = 0; k < plain->depth; k++) {
            const int64_t pair = k / 4 * 2 + k % 2;
            const int16_t code = codes[(pair * PANEL_WIDTH + j) * 2 + k / 2 % 2];
            const float value = (float)code * scales[j]; /* which may have rounded past FLT_MAX */
            ak_store_float(plain->dtype, element_at(plain, k, j),
                           isinf(value) ? copysignf(FLT_MAX, value) : value);
        }
}

static void multiply_int16(const ak_gemm_product *p)
{
    const char *b = p->b.is_packed ? p->b.data : p->scratch;
    if (!p->b.is_packed)
        pack_pairs(&(ak_gemm_source){.data = p->scratch}, &p->b);
    enum { NEAR_ROWS = 8 };
    multiply_pair_strips(p, b, plan_lookahead(p, pair_steps(p), NEAR_ROWS, lay_out_pairs));
}

static ak_gemm_route route_int16(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return route_by_panels(multiply_int16, rows);
}

#define GEMM_INT16_FLOATS_KERNEL                                                                   \
    GEMM_TILE_SIZES, GEMM_INT16_ROWS, .dtypes = AK_FLOATS, .suits = rounding_pays,                 \
                                      .route = route_int16, .layout = lay_out_pairs,               \
                                      .pack = pack_pairs, .unpack = unpack_pairs

#endif
