/* Rounding a thin panel's weights, for one block of the values' columns at a time. */
#ifndef AK_GENERIC_ATTENTION_THIN_CODES_WEIGHTS_H
#define AK_GENERIC_ATTENTION_THIN_CODES_WEIGHTS_H

#include <float.h>

#include "generic/attention/thin_codes_operands.h"

/* What a pass of PV's loop takes. Weights are padded with zeros to whole passes. */
#define PASS_KEYS INT64_C(8)
#define PASS_WORDS (PASS_KEYS / WORD_CODES)

/* The weights times the scales of one block of each value. Word j of a row holds the keys j,
 * j + count and so on, so that whole vectors of the tile make words. */
typedef struct {
    _Alignas(AK_CACHE_LINE) float codes[AK_KEY_BLOCK / WORD_CODES * THIN_WIDTH + VEC_LANES];
    float scales[VEC_LANES];
    uint32_t seeds[VEC_LANES]; /* take the values' offsets off again */
    int64_t count;
} block_weights;

/* Scales the weights of VEC_LANES keys from `key` on, and returns their peaks. */
AK_INLINE words scale_weights(int64_t width, float *scaled, const float *weights,
                              const uint16_t *value_scales, int64_t key)
{
    static const uint32_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const vec scales = vec_from_f16(vec_half_load(value_scales + key));
    words peaks;
    AK_UNROLLED_FOR (i, width) {
        const words lanes = words_load((const char *)counting) + (uint32_t)(i * VEC_LANES);
        const int64_t at = key * width + i * VEC_LANES;
        const vec x = vec_mul(vec_load(weights + at), vec_pick(scales, lanes / (uint32_t)width));
        vec_store(scaled + at, x);
        peaks = i == 0 ? magnitude_of(x) : words_max(peaks, magnitude_of(x));
    }
    return peaks;
}

AK_INLINE void find_seeds(int32_t dtype, int64_t width, block_weights *weights)
{
    words excess = words_set(0);
    vec_store(weights->codes + weights->count * width, vec_zero());
    for (int64_t at = 0; at < weights->count * width; at += VEC_LANES)
        excess = add_excess(excess, words_load((const char *)(weights->codes + at)));
    AK_UNROLLED_FOR (step, __builtin_ctz(VEC_LANES))
        if (1 << step >= width)
            excess += vec_as_words(vec_swap_lanes(words_as_vec(excess), INT64_C(1) << step));
    if (dtype == ATTNKIT_Q4_0) /* whose offset is 8 */
        excess = (words)((signed_words)excess >> 4);
    words_store((char *)weights->seeds, -excess);
}

/* A scale that is not finite makes the weights' so, and with it the totals. */
AK_INLINE void round_block_weights(int32_t dtype, int64_t width, block_weights *to,
                                   const ak_score_tile *tile, const uint16_t *value_scales,
                                   lookahead *ahead)
{
    _Alignas(AK_CACHE_LINE) float scaled[(AK_KEY_BLOCK + PASS_KEYS) * THIN_WIDTH + VEC_LANES];
    const int64_t keys = tile->keys;
    const int64_t count = to->count = ak_ceil_div(keys, PASS_KEYS) * PASS_WORDS;
    const int64_t whole = keys & -ak_max(VEC_LANES, PASS_KEYS);
    words peaks = vec_as_words(vec_set(FLT_MIN * 2 * LARGEST_CODE));
    for (int64_t key = 0; key < whole; key += VEC_LANES) {
        look_ahead(ahead, VEC_LANES / 4);
        peaks = words_max(peaks, scale_weights(width, scaled, tile->scores, value_scales, key));
    }
    if (whole < keys) {
        for (int64_t key = whole; key < keys; key += VEC_LANES)
            scale_weights(width, scaled, tile->scores, value_scales, key);
        AK_UNROLLED_FOR (i, ak_ceil_div((PASS_KEYS - 1) * width, VEC_LANES))
            vec_store(scaled + keys * width + i * VEC_LANES, vec_zero());
        for (int64_t at = whole * width; at < keys * width; at += VEC_LANES)
            peaks = words_max(peaks, magnitude_of(vec_load(scaled + at)));
    }

    const vec scales = vec_mul(spread_peaks(peaks, width), vec_set(1 / LARGEST_CODE));
    const vec inverses = vec_div(vec_set(1), scales);
    vec_store(to->scales, scales);
    AK_UNROLL_TWICE
    for (int64_t at = 0; at < count * width; at += VEC_LANES) {
        words codes[WORD_CODES];
        AK_UNROLLED_FOR (i, WORD_CODES)
            codes[i] = round_to_codes(vec_load(scaled + i * count * width + at), inverses, 0);
        words_store((char *)(to->codes + at), join_codes(codes));
    }
    if (KEY_OFFSET > 0)
        find_seeds(dtype, width, to);
}

#endif
