/* The integer products for wide panels, with the register tiles of wide.h. Queries, keys and values
 * are each rounded with scales of their own. A value's scale goes into its weights, which are then
 * rounded row by row, so a key that weighs 0 changes no other's codes. See codes.h for what the
 * ISA's file first defines, besides WIDE_ROWS and WIDE_VECS. */
#ifndef AK_GENERIC_ATTENTION_WIDE_CODES_H
#define AK_GENERIC_ATTENTION_WIDE_CODES_H

#include <float.h>

#include "generic/attention/totals.h"
#include "generic/attention/wide_codes_operands.h"

AK_INLINE void store_slice(int64_t vecs, float *scores, const code_tile *sums,
                           const float *key_scales, const float *row_scales, bool adds)
{
    __asm__ volatile("" : "+r"(scores)); /* or GCC keeps an address for each, and spills them */
    vec scales[WIDE_VECS];
    load_vecs(scales, row_scales, vecs);
    AK_UNROLLED_FOR (key, tile_height(vecs)) {
        const vec key_scale = vec_set(key_scales[key]);
        AK_UNROLLED_FOR (v, vecs) {
            float *score = scores + (key * vecs + v) * VEC_LANES;
            const vec x = vec_mul(words_to_vec(sums->at[key][v]), key_scale);
            vec_store(score, adds ? vec_fma(x, scales[v], vec_load(score)) : vec_mul(x, scales[v]));
        }
    }
}

AK_INLINE void score_codes_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                              const ak_kv_operand *keys)
{
    const int64_t width = vecs * VEC_LANES;
    const int64_t height = tile_height(vecs);
    const int64_t lines = ak_prefetch_share(keys->upcoming_lines, ak_ceil_div(tile->keys, height));
    const int64_t pitch = keys->block->pitch;
    const int64_t depth = key_words(panel->key_size);
    const float *first_codes = (const float *)keys->block->data + keys->first * pitch;
    const float *first_key_scales = block_scales(keys->block) + keys->first;
    const float *first_row_scales = query_scales(panel, 0);
    for (int64_t key = 0; key < tile->keys; key += height) {
        const float *codes = first_codes + key * pitch;
        const float *key_scales = first_key_scales + key;
        const float *queries = panel->queries;
        const float *row_scales = first_row_scales;
        ak_prefetch_some(keys->upcoming, lines);

        for (int64_t word = 0; word < depth; key_scales += SCALES_PITCH, row_scales += 2 * width) {
            const bool adds = word > 0;
            const int64_t end = ak_min(word + SLICE_VALUES / WORD_CODES, depth);
            code_tile sums; /* they start from the seeds that follow the rows' scales */
            AK_UNROLLED_FOR (i, height)
                AK_UNROLLED_FOR (v, vecs)
                    sums.at[i][v] = KEY_OFFSET > 0
                                        ? vec_as_words(vec_load(row_scales + width + v * VEC_LANES))
                                        : words_set(0);
            do {
                add_key_words(&sums, vecs, queries, codes, pitch);
                codes += 4;
                queries += 4 * width;
            } while ((word += 4) < end);
            order_sums(&sums, vecs);
            if (adds)
                store_slice(vecs, tile->scores + key * width, &sums, key_scales, row_scales, true);
            else
                store_slice(vecs, tile->scores + key * width, &sums, key_scales, row_scales, false);
        }
    }
}

/* The weights times their values' scales, from the word that holds the tile's first key on. */
typedef struct {
    /* [word][width] */
    _Alignas(AK_CACHE_LINE) float codes[CODE_BLOCK_KEYS / WORD_CODES * WIDE_WIDTH];
    float scales[WIDE_WIDTH];
    int64_t count; /* of words in a row; even */
} rounded_weights;

/* A value that is not finite makes the scale so, and with it the row's totals. */
AK_INLINE void find_weight_scales(int64_t vecs, float *scales, const ak_score_tile *tile,
                                  const float *value_scales)
{
    const bool limits_sum = WEIGHT_CODES_SUM < FLT_MAX;
    const float *weights = tile->scores;
    words peaks[WIDE_VECS];
    vec sums[WIDE_VECS];
    AK_UNROLLED_FOR (v, vecs) {
        peaks[v] = vec_as_words(vec_set(FLT_MIN * 2 * LARGEST_WEIGHT_CODE));
        sums[v] = vec_zero();
    }
    AK_UNROLL_TWICE
    for (int64_t key = 0; key < tile->keys; key++, weights += vecs * VEC_LANES)
        AK_UNROLLED_FOR (v, vecs) {
            const vec x = vec_mul(vec_load(weights + v * VEC_LANES), vec_set(value_scales[key]));
            peaks[v] = words_max(peaks[v], vec_as_words(x));
            sums[v] = vec_add(sums[v], x);
        }
    AK_UNROLLED_FOR (v, vecs) {
        vec scale = vec_mul(words_as_vec(peaks[v]), vec_set(1 / LARGEST_WEIGHT_CODE));
        if (limits_sum)
            scale = vec_max(vec_mul(sums[v], vec_set(1 / WEIGHT_CODES_SUM)), scale);
        vec_store(scales + v * VEC_LANES, scale);
    }
}

/* Rounded one by one, the weights beside a dominant key could all become 0. Where that would show,
 * codes are the steps between whole numbers of a running sum, with CARRIED_WEIGHT_BITS after the
 * point, so errors do not pile up. A weight of 0 leaves the sum alone, and so gets a code of 0. */
enum { RUNNING_SUM_ROOM = 1 << (23 - CARRIED_WEIGHT_BITS) };
#define FIRST_RUNNING_SUM (RUNNING_SUM_ROOM + 0.5F) /* a block's codes leave it its exponent */

AK_INLINE words round_weight(vec weight, vec inverse, vec *running_sum)
{
    if (CARRIED_WEIGHT_BITS == 0)
        return round_to_codes(weight, inverse, 0);
    const words before = vec_as_words(*running_sum) >> CARRIED_WEIGHT_BITS;
    *running_sum = vec_fma(weight, inverse, *running_sum);
    return (vec_as_words(*running_sum) >> CARRIED_WEIGHT_BITS) - before;
}

/* The word of the tile's keys from `key` on. At an edge, some of them are outside the tile. */
AK_INLINE void round_weight_word(int64_t vecs, float *to, const ak_score_tile *tile, int64_t key,
                                 const float *value_scales, const vec *inverses, vec *running_sums,
                                 bool is_edge)
{
    words codes[WIDE_VECS][WORD_CODES];
    AK_UNROLLED_FOR (i, WORD_CODES) {
        const bool is_inside = !is_edge || (key + i >= 0 && key + i < tile->keys);
        AK_UNROLLED_FOR (v, vecs) {
            codes[v][i] = words_set(0);
            if (!is_inside)
                continue;
            const vec weight = vec_load(tile->scores + ((key + i) * vecs + v) * VEC_LANES);
            codes[v][i] = round_weight(vec_mul(weight, vec_set(value_scales[key + i])), inverses[v],
                                       &running_sums[v]);
        }
    }
    AK_UNROLLED_FOR (v, vecs)
        words_store((char *)(to + v * VEC_LANES), join_codes(codes[v]) ^ WEIGHT_OFFSETS);
}

AK_INLINE void round_weights(int64_t vecs, rounded_weights *to, const ak_score_tile *tile,
                             const ak_kv_operand *values)
{
    const float *value_scales = block_scales(values->block) + values->first;
    const int64_t before = values->first % WORD_CODES;
    vec inverses[WIDE_VECS];
    vec running_sums[WIDE_VECS];
    find_weight_scales(vecs, to->scales, tile, value_scales);
    AK_UNROLLED_FOR (v, vecs) {
        inverses[v] = vec_div(vec_set(1), vec_load(to->scales + v * VEC_LANES));
        running_sums[v] = vec_set(FIRST_RUNNING_SUM);
    }

    const ak_score_tile weights = *tile; /* the stores might alias it */
    float *word = to->codes;
    const int64_t count = to->count =
        ak_round_up(before + weights.keys, 2 * WORD_CODES) / WORD_CODES;
    for (int64_t key = -before; key < count * WORD_CODES - before;
         key += WORD_CODES, word += vecs * VEC_LANES)
        if (key >= 0 && key + WORD_CODES <= weights.keys)
            round_weight_word(vecs, word, &weights, key, value_scales, inverses, running_sums,
                              false);
        else
            round_weight_word(vecs, word, &weights, key, value_scales, inverses, running_sums,
                              true);
}

/* Starts a tile's sums from what takes the weights' offset off again. `codes` has `count` rows of
 * words. */
AK_INLINE void seed_columns(int64_t vecs, code_tile *sums, const float *codes, int64_t pitch,
                            int64_t count)
{
    words excess[TALLEST_TILE];
    AK_UNROLLED_FOR (i, ak_ceil_div(tile_height(vecs), VEC_LANES)) {
        excess[i] = words_set(0);
        for (int64_t word = 0; WEIGHT_OFFSETS != 0 && word < count; word++)
            excess[i] = add_offset_products(
                excess[i], words_load((const char *)(codes + word * pitch + i * VEC_LANES)),
                WEIGHT_OFFSETS);
    }
    AK_UNROLLED_FOR (i, tile_height(vecs))
        AK_UNROLLED_FOR (v, vecs)
            sums->at[i][v] = words_set(-excess[i / VEC_LANES][i % VEC_LANES]);
}

AK_INLINE void accumulate_codes_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                                   const ak_kv_operand *values, const float *rescale)
{
    const int64_t width = vecs * VEC_LANES;
    const int64_t height = tile_height(vecs);
    const int64_t lines =
        ak_prefetch_share(values->upcoming_lines, ak_ceil_div(panel->value_size, height));
    const int64_t pitch = values->block->pitch;
    const float *first = (const float *)values->block->data + values->first / WORD_CODES * pitch;
    rounded_weights weights;
    round_weights(vecs, &weights, tile, values);
    arrange_words(weights.codes, weights.count, width);
    const float *end = weights.codes + weights.count * width;

    for (int64_t column = 0; column < panel->value_size; column += height) {
        const float *codes = first + column;
        const float *word = weights.codes;
        float *totals = panel->totals + column * width;
        code_tile sums;
        ak_prefetch_some(values->upcoming, lines);
        seed_columns(vecs, &sums, codes, pitch, weights.count);
        do {
            add_value_words(&sums, vecs, word, codes, pitch);
            codes += 2 * pitch;
        } while ((word += 2 * width) < end);

        order_sums(&sums, vecs);
        __asm__("" : "+r"(totals)); /* or GCC keeps an address for each, and spills them */
        AK_UNROLLED_FOR (v, vecs) {
            const vec scale = vec_load(weights.scales + v * VEC_LANES);
            const vec shrink = vec_load(rescale + v * VEC_LANES);
            AK_UNROLLED_FOR (i, height) {
                float *total = totals + i * width + v * VEC_LANES;
                const vec added = vec_mul(words_to_vec(sums.at[i][v]), scale);
                vec_store(total, vec_fma(vec_load(total), shrink, added));
            }
        }
    }
}

static void score_wide_codes(const ak_panel *panel, const ak_score_tile *tile,
                             const ak_kv_operand *keys)
{
    WITH_PANEL_VECS(score_codes_as, panel, tile, keys);
}

static void accumulate_wide_codes(const ak_panel *panel, const ak_score_tile *tile,
                                  const ak_kv_operand *values, const float *rescale)
{
    WITH_PANEL_VECS(accumulate_codes_as, panel, tile, values, rescale);
}

/* The fields of an ak_attention_products after its head. */
#define WIDE_CODES_PRODUCTS                                                                        \
    .suits = wide_codes_suit, .width = WIDE_WIDTH, .block_keys = CODE_BLOCK_KEYS,                  \
    .panel_start = wide_panel_start, .pack_queries = round_wide_queries, .keys.pack = round_keys,  \
    .values.pack = round_values, .erase_value = erase_scale, .score = score_wide_codes,            \
    .accumulate = accumulate_wide_codes, .totals = &totals_by_column

#endif
