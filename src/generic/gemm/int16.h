/* The int16 kernel for float weights. Both operands are rounded with a scale for each slice of a
 * row or column. Besides its tile, an ISA defines dot_pairs(sums, b, a), which adds the two
 * products of each lane's 16-bit halves to its sum.
 *
 * A packed slice is pairs along K, [padded depth / 2][PANEL_WIDTH], and then the columns' scales.
 */
#ifndef AK_GENERIC_GEMM_INT16_H
#define AK_GENERIC_GEMM_INT16_H

#include <math.h>

#define CONVERTED_VECS 1
#include "generic/gemm/convert.h"
#include "generic/gemm/lookahead.h"
#include "generic/gemm/plain.h"
#include "generic/words.h"

/* Values of K in a pass of the tile's loop. Slices are padded with zeros to a multiple. */
#define INT16_STEP INT64_C(8)

/* Rounding unpacked weights pays from this many rows on. */
#define INT16_UNPACKED_ROWS INT64_C(48)
#define INT16_THIN_ROWS INT64_C(24)

/* Keeps each scale and its inverse normal. */
#define SMALLEST_PEAK 0x1p-110F

typedef struct {
    int16_t codes[AK_GEMM_SLICE];
    float scale;
    char padding[AK_CACHE_LINE - sizeof(float)];
} rounded_row;

/* Codes fit 16 bits, and their L2 norm stays under 2^15.5 even if all 256 round up. So by Cauchy
 * and Schwarz no slice's sum overflows, and the codes are still three times finer than a bound on
 * each product would allow. `squares` is the sum of (16 x / peak)^2. */
AK_INLINE float scale_for(float peak, float squares)
{
    const float by_norm = sqrtf(squares) * (1.0F / (16 * 46330));
    return peak * (by_norm < 1.0F / 32767 ? 1.0F / 32767 : by_norm); /* NaN stays */
}

/* In the lower half of each lane. */
AK_INLINE words round_values(vec x, vec inverse)
{
    return vec_as_words(vec_fma(x, inverse, vec_set(INTEGER_BIAS)));
}

/* Both take `count` vectors, a multiple of four. A value that is not finite makes the squares NaN.
 */
AK_INLINE vec find_peaks(const float *x, int64_t count)
{
    vec peaks[4];
    AK_UNROLLED_FOR (j, 4)
        peaks[j] = vec_set(SMALLEST_PEAK);
    for (int64_t i = 0; i < count; i += 4)
        AK_UNROLLED_FOR (j, 4)
            peaks[j] = vec_max(peaks[j], vec_abs(vec_load(x + (i + j) * VEC_LANES)));
    return vec_max(vec_max(peaks[0], peaks[1]), vec_max(peaks[2], peaks[3]));
}

AK_INLINE vec sum_squares(const float *x, int64_t count, vec peaks)
{
    const vec inverse = vec_div(vec_set(16), peaks);
    vec sums[4] = {vec_zero(), vec_zero(), vec_zero(), vec_zero()};
    for (int64_t i = 0; i < count; i += 4)
        AK_UNROLLED_FOR (j, 4) {
            const vec y = vec_mul(vec_load(x + (i + j) * VEC_LANES), inverse);
            sums[j] = vec_fma(y, y, sums[j]);
        }
    return vec_add(vec_add(sums[0], sums[1]), vec_add(sums[2], sums[3]));
}

static void round_to_int16(char *bytes, const float *row, int64_t depth, int32_t dtype)
{
    (void)dtype;
    rounded_row *to = (rounded_row *)bytes;
    const int64_t count = ak_round_up(depth, 4 * VEC_LANES) / VEC_LANES;
    float padded[AK_GEMM_SLICE];
    if (count * VEC_LANES != depth) {
        memset(padded + (count - 4) * VEC_LANES, 0, 4 * WORDS_BYTES);
        row = memcpy(padded, row, (size_t)depth * sizeof *row);
    }
    const vec peak = vec_spread_max(find_peaks(row, count));
    to->scale =
        scale_for(vec_first(peak), vec_first(vec_spread_sum(sum_squares(row, count, peak))));
    const vec inverse = vec_set(1 / to->scale);
    for (int64_t k = 0; k < count * VEC_LANES; k += 2 * VEC_LANES) {
        const words codes[2] = {round_values(vec_load(row + k), inverse),
                                round_values(vec_load(row + k + VEC_LANES), inverse)};
        words_store_low_halves((char *)(to->codes + k), codes);
    }
}

AK_INLINE int64_t pairs_in(int64_t depth) { return ak_round_up(depth, INT16_STEP) / 2; }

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
    for (int64_t i = 0; i < pairs; i++, values += 2 * VEC_LANES)
        words_store(to + i * PANEL_BYTES, (round_values(vec_load(values), inverse) & 0xFFFF) |
                                              round_values(vec_load(values + VEC_LANES), inverse)
                                                  << 16);
}

static void pack_pairs(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    float values[AK_GEMM_SLICE * VEC_LANES];
    const int64_t pairs = pairs_in(plain->depth);
    memset(values + plain->depth * VEC_LANES, 0,
           (size_t)((2 * pairs - plain->depth) * WORDS_BYTES));
    for (int64_t column = 0; column < PANEL_WIDTH; column += VEC_LANES) {
        ak_gemm_source part = *plain;
        part.data = element_at(plain, 0, ak_min(column, plain->width - 1));
        part.width = ak_clamp(plain->width - column, 1, VEC_LANES);
        convert_to_panels(values, &part);
        round_columns(packed->data + 4 * column, values, pairs);
    }
}

static void unpack_pairs(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    const int16_t *codes = (const int16_t *)packed->data;
    const float *scales = (const float *)(packed->data + pairs_in(plain->depth) * PANEL_BYTES);
    for (int64_t j = 0; j < plain->width; j++)
        for (int64_t k = 0; k < plain->depth; k++)
            ak_store_float(plain->dtype, element_at(plain, k, j),
                           (float)codes[(k / 2 * PANEL_WIDTH + j) * 2 + k % 2] * scales[j]);
}

AK_INLINE void multiply_pairs(int64_t rows, const ak_gemm_product *p, int64_t first, const char *b,
                              lookahead *ahead)
{
    const rounded_row *a = (const rounded_row *)p->a + first;
    words sums[STRIP_ROWS][PANEL_VECS];
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i][v] = words_set(0);
    for (int64_t k = 0, depth = p->b.depth; k < depth; k += INT16_STEP) {
        look_ahead(ahead);
        AK_UNROLLED_FOR (pair, INT16_STEP / 2) {
            words codes[PANEL_VECS];
            AK_UNROLLED_FOR (v, PANEL_VECS)
                codes[v] = words_load(b + v * WORDS_BYTES);
            b += PANEL_BYTES;
            AK_UNROLLED_FOR (i, rows) {
                const words both = words_broadcast((const char *)(a[i].codes + k + 2 * pair));
                AK_UNROLLED_FOR (v, PANEL_VECS)
                    sums[i][v] = dot_pairs(sums[i][v], codes[v], both);
            }
        }
    }
    vec totals[STRIP_ROWS][PANEL_VECS];
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (v, PANEL_VECS) {
            const vec scales = vec_load((const float *)b + v * VEC_LANES);
            totals[i][v] = vec_mul(vec_mul(words_to_vec(sums[i][v]), scales), vec_set(a[i].scale));
        }
    finish_tile(rows, totals, p, sums_at(p, first, 0));
}

static void multiply_int16(const ak_gemm_product *p)
{
    const char *b = p->b.is_packed ? p->b.data : p->scratch;
    if (!p->b.is_packed)
        pack_pairs(&(ak_gemm_source){.data = p->scratch}, &p->b);
    lookahead ahead =
        plan_lookahead(next_region(p, (pairs_in(p->next.depth) + 1) * PANEL_BYTES),
                       ak_ceil_div(p->rows, STRIP_ROWS) * ak_ceil_div(p->b.depth, INT16_STEP));
    for (int64_t first = 0, rows; first < p->rows; first += rows) {
        rows = next_strip(p->rows - first, STRIP_ROWS);
        warm_rows(p, first, rows, 0);
        AK_UNROLLED_FOR (spare, STRIP_ROWS)
            if (rows == STRIP_ROWS - spare)
                multiply_pairs(STRIP_ROWS - spare, p, first, b, &ahead);
    }
}

/* With a short K or a panel that is mostly padding, f32 is faster. */
static bool int16_suits(const ak_gemm_source *b, int64_t rows)
{
    return b->depth >= 32 && 2 * b->width > PANEL_WIDTH &&
           (b->is_packed || rows >= INT16_UNPACKED_ROWS);
}

static ak_gemm_route route_int16(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return (ak_gemm_route){multiply_int16,
                           rows <= INT16_THIN_ROWS ? AK_READ_STREAMED : AK_READ_CONVERTED,
                           PANEL_WIDTH, AK_GEMM_SLICE};
}

#define GEMM_INT16_KERNEL                                                                          \
    GEMM_TILE_SIZES, .dtypes = AK_FLOATS, .suits = int16_suits, .route = route_int16,              \
                     .round_a = round_to_int16, .a_bytes = sizeof(rounded_row),                    \
                     .layout = lay_out_pairs, .pack = pack_pairs, .unpack = unpack_pairs

#endif
