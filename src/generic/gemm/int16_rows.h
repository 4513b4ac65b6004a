/* Rounding to 16 bits, with an f32 scale for each slice of a row or a column. */
#ifndef AK_GENERIC_GEMM_INT16_ROWS_H
#define AK_GENERIC_GEMM_INT16_ROWS_H

#include <math.h>

#include "core/gemm_kernels.h"
#include "generic/words.h"

/* The most L2 norm of a slice's codes before they are rounded, which adds at most 24 to it. */
#define MOST_NORM 46310.0F

/* Keeps each scale and its inverse normal. */
#define SMALLEST_PEAK 0x1p-110F

typedef struct {
    int16_t codes[AK_GEMM_SLICE]; /* each four in the order 0, 2, 1, 3 */
    float scale;
    char padding[AK_CACHE_LINE - sizeof(float)];
} rounded_row;

/* Codes fit 16 bits, and their L2 norm stays under 2^15.5. So by Cauchy
 * and Schwarz no slice's sum overflows, and the codes are still three times finer than a bound on
 * each product would allow. `squares` is the sum of (16 x / peak)^2. */
AK_INLINE float scale_for(float peak, float squares)
{
    const float by_norm = sqrtf(squares) * (1.0F / (16 * MOST_NORM));
    return peak * (by_norm < 1.0F / 32767 ? 1.0F / 32767 : by_norm); /* NaN stays */
}

/* In the lower half of each lane. */
AK_INLINE words round_values(vec x, vec inverse)
{
    return vec_as_words(vec_fma(x, inverse, vec_set(AK_INTEGER_BIAS)));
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
        words_store_pairs((char *)(to->codes + k), codes);
    }
}

#endif
