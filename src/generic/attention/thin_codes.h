/* The integer products for thin panels, on the codes of a q8_0 or q4_0 cache as they lie. Only the
 * queries and the weights are rounded, each with a scale for every block of the head. See codes.h
 * for what the ISA's file first defines, besides THIN_WIDTH and MAX_THIN_ROWS. */
#ifndef AK_GENERIC_ATTENTION_THIN_CODES_H
#define AK_GENERIC_ATTENTION_THIN_CODES_H

#include <float.h>

#include "generic/attention/codes.h"
#include "generic/attention/thin_panels.h"
#include "generic/attention/totals.h"

_Static_assert(CODE_STEP == ATTNKIT_QUANT_BLOCK && THIN_WIDTH <= VEC_LANES, "assumed throughout");

/* The queries are [block][width] of these. */
typedef struct {
    float codes[CODE_STEP / WORD_CODES]; /* words */
    float scale;
} query_block;

/* Combines the lanes that are a multiple of `width` apart. */
AK_INLINE vec spread_peaks(words peaks, int64_t width)
{
    AK_UNROLLED_FOR (step, __builtin_ctz(VEC_LANES))
        if (1 << step >= width)
            peaks = words_max(
                peaks, vec_as_words(vec_swap_lanes(words_as_vec(peaks), INT64_C(1) << step)));
    return words_as_vec(peaks);
}

static void round_thin_queries(const ak_panel *panel, const float *rows, int64_t pitch, float scale)
{
    query_block *to = panel->queries;
    for (int64_t d = 0; d < panel->key_size; d += CODE_STEP)
        for (int64_t row = 0; row < panel->width; row++, to++) {
            const float *values = rows + row * pitch + d;
            words peaks = least_peak();
            AK_UNROLLED_FOR (v, VECS_PER_STEP)
                peaks = words_max(peaks, magnitude_of(vec_load(values + v * VEC_LANES)));
            const vec found = vec_mul(spread_peaks(peaks, 1), vec_set(1 / LARGEST_CODE));
            words codes[VECS_PER_STEP];
            round_step(codes, values, CODE_STEP, vec_div(vec_set(1), found), 0);
            store_codes((char *)to->codes, codes);
            to->scale = vec_first(found) * scale;
        }
}

/* Rows whose blocks lie apart are copied together. */
static void list_quantised_rows(ak_kv_block *block)
{
    const int64_t bytes = ak_element_bytes(block->format.dtype);
    block->dtype = block->format.dtype;
    for (int64_t key = 0; block->format.stride != bytes && key < block->count; key++) {
        char *row = (char *)row_in_room(block, key);
        for (int64_t i = 0; i < block->format.width / CODE_STEP; i++)
            memcpy(row + i * bytes, block->rows[key] + i * block->format.stride, (size_t)bytes);
        block->rows[key] = row;
    }
    repeat_last_row(block);
}

/* The scales of the blocks at `offset` in VEC_LANES rows. */
AK_INLINE void copy_scales(uint16_t *to, const char *const *rows, int64_t offset)
{
    AK_UNROLLED_FOR (i, VEC_LANES) {
        uint16_t scale;
        memcpy(&scale, rows[i] + offset, sizeof scale);
        __asm__("" : "+r"(scale)); /* or compilers insert each into a vector, on a busy port */
        ((volatile uint16_t *)to)[i] = scale;
    }
}

/* Turns a vector for each row into the score tile's order, [key][width]. */
AK_INLINE void interleave_rows(vec *x, int64_t width)
{
    AK_UNROLLED_FOR (step, __builtin_ctz((unsigned)width)) {
        vec zipped[THIN_WIDTH];
        AK_UNROLLED_FOR (i, width / 2) {
            zipped[2 * i] = x[i];
            zipped[2 * i + 1] = x[i + width / 2];
            vec_zip(zipped + 2 * i);
        }
        AK_UNROLLED_FOR (i, width)
            x[i] = zipped[i];
    }
}

/* The pass over each block prefetches this far into the rows ahead. From their first byte to their
 * last, the passes then ask for new lines at an even rate, and miss none. */
AK_INLINE int64_t prefetch_step(int32_t dtype, int64_t size)
{
    const uint32_t blocks = (uint32_t)(size / CODE_STEP);
    return blocks > 1 ? (blocks * (uint32_t)ak_element_bytes(dtype) - 1) / (blocks - 1) : 0;
}

/* Few rows take two sums each, to have enough in flight. */
AK_INLINE int64_t sums_per_row(int64_t width) { return width <= 4 && WORD_CODES == 2 ? 2 : 1; }

/* `quad` holds each key's values from 4 * index on, as signed bytes. */
AK_INLINE void dot_key_quad(int64_t width, words *sums, words quad, const query_block *queries,
                            int64_t index)
{
    AK_UNROLLED_FOR (part, 4 / WORD_CODES) {
        const words codes = widen_quad(quad, part);
        const int64_t word = index * (4 / WORD_CODES) + part;
        AK_UNROLLED_FOR (row, width) {
            words *sum = &sums[word % sums_per_row(width) * width + row];
            *sum = dot_lane(*sum, codes, vec_quad_load(queries[row].codes + word / 4 * 4), word % 4,
                            THIN_QK);
        }
    }
}

/* Keys lie across the lanes, so a block's scales apply to whole vectors and no sum crosses them. */
AK_INLINE void score_key_block(int32_t dtype, int64_t width, vec *scores, const char *const *keys,
                               int64_t offset, const query_block *queries, const char *const *ahead,
                               int64_t ahead_offset)
{
    uint16_t halves[VEC_LANES];
    words sums[2 * THIN_WIDTH];
    copy_scales(halves, keys, offset);
    offset += AK_QUANT_SCALE_BYTES;
    __asm__ volatile("" : "+r"(keys), "+r"(offset)); /* or GCC holds every address, and spills */
    AK_UNROLLED_FOR (i, width * sums_per_row(width))
        sums[i] = words_set(0);
    const int64_t count = (ak_element_bytes(dtype) - AK_QUANT_SCALE_BYTES) / 4;
    AK_UNROLLED_FOR (part, ak_ceil_div(count, GATHERED_WORDS)) {
        const int64_t first = part * GATHERED_WORDS;
        words quads[GATHERED_WORDS];
        words_gather(quads, ak_min(count, GATHERED_WORDS), keys, offset + 4 * first);
        AK_UNROLLED_FOR (i, ak_min(count, GATHERED_WORDS)) {
            AK_UNROLLED_FOR (key, VEC_LANES)
                if (key * count / VEC_LANES == first + i)
                    __builtin_prefetch(ahead[key] + ahead_offset);
            if (dtype == ATTNKIT_Q8_0) {
                dot_key_quad(width, sums, quads[i], queries, first + i);
                continue;
            }
            /* Each nibble goes to the top of a byte, as 16 times its value. */
            const words nibbles = quads[i] ^ 0x88888888;
            dot_key_quad(width, sums, nibbles << 4 & 0xF0F0F0F0, queries, i);
            dot_key_quad(width, sums, nibbles & 0xF0F0F0F0, queries, 4 + i);
        }
    }
    vec scales = vec_from_f16(vec_half_load(halves));
    scales = vec_fma(scales, vec_zero(), scales); /* or infinity might hide its key, as -inf */
    if (dtype == ATTNKIT_Q4_0)
        scales = vec_mul(scales, vec_set(1.0F / 16));
    AK_UNROLLED_FOR (row, width) {
        const words sum = sums_per_row(width) == 2 ? sums[row] + sums[width + row] : sums[row];
        scores[row] =
            vec_fma(vec_mul(words_to_vec(sum), scales), vec_set(queries[row].scale), scores[row]);
    }
}

AK_INLINE void score_thin_codes_as(int32_t dtype, int64_t width, const ak_panel *panel,
                                   const ak_score_tile *tile, const ak_kv_operand *keys)
{
    const int64_t blocks = panel->key_size / CODE_STEP;
    const int64_t step = prefetch_step(dtype, panel->key_size);
    for (int64_t key = 0; key < tile->keys; key += VEC_LANES) {
        const char *const *rows = keys->block->rows + keys->first + key;
        const char *const *ahead = keys->ahead + key;
        const query_block *queries = panel->queries;
        vec scores[THIN_WIDTH];
        AK_UNROLLED_FOR (row, width)
            scores[row] = vec_zero();
        for (int64_t block = 0; block < blocks; block++, queries += width) {
            __asm__ volatile("" : "+r"(rows), "+r"(ahead)); /* or GCC copies both to the stack */
            score_key_block(dtype, width, scores, rows, block * ak_element_bytes(dtype), queries,
                            ahead, block * step);
        }
        interleave_rows(scores, width);
        AK_UNROLLED_FOR (i, width)
            vec_store(tile->scores + key * width + i * VEC_LANES, scores[i]);
    }
}

/* What a pass of PV's loop takes. Weights are padded with zeros to whole passes. */
#define PASS_KEYS INT64_C(8)
#define PASS_WORDS (PASS_KEYS / WORD_CODES)

/* The weights times the scales of one block of each value. Word j of a row holds the keys j,
 * j + count and so on, so that whole vectors of the tile make words. */
typedef struct {
    _Alignas(AK_CACHE_LINE) float codes[AK_KEY_BLOCK / WORD_CODES * THIN_WIDTH + VEC_LANES];
    float scales[VEC_LANES];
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

/* A scale that is not finite makes the weights' so, and with it the totals. */
AK_INLINE void round_block_weights(int64_t width, block_weights *to, const ak_score_tile *tile,
                                   const uint16_t *value_scales)
{
    _Alignas(AK_CACHE_LINE) float scaled[(AK_KEY_BLOCK + PASS_KEYS) * THIN_WIDTH + VEC_LANES];
    const int64_t keys = tile->keys;
    const int64_t count = to->count = ak_ceil_div(keys, PASS_KEYS) * PASS_WORDS;
    const int64_t whole = keys & -VEC_LANES;
    words peaks = vec_as_words(vec_set(FLT_MIN * 2 * LARGEST_CODE));
    for (int64_t key = 0; key < whole; key += VEC_LANES)
        peaks = words_max(peaks, scale_weights(width, scaled, tile->scores, value_scales, key));
    if (whole < keys) {
        scale_weights(width, scaled, tile->scores, value_scales, whole);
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
}

#define SPAN_COLUMNS (WORD_CODES * VEC_LANES)

/* Adds one span of a block to the totals that start at its first column. */
AK_INLINE void accumulate_code_span(int32_t dtype, int64_t width, float *totals, int64_t pitch,
                                    const block_weights *weights, const ak_kv_operand *values,
                                    int64_t block, int64_t span, const float *rescale)
{
    const int64_t count = weights->count;
    const char *const *rows = values->block->rows + values->first;
    const char *const *ahead = values->ahead;
    const int64_t ahead_offset = block * prefetch_step(dtype, pitch);
    int64_t offset = block * ak_element_bytes(dtype) + AK_QUANT_SCALE_BYTES;
    __asm__("" : "+r"(offset)); /* or GCC adds it to each row's address apart */
    words sums[THIN_WIDTH][WORD_CODES];
    AK_UNROLLED_FOR (row, width)
        AK_UNROLLED_FOR (v, WORD_CODES)
            sums[row][v] = words_set(0);
    const float *word = weights->codes;
    const char *const *end = rows + count;
    do {
        AK_UNROLLED_FOR (j, PASS_WORDS) {
            words codes[WORD_CODES];
            AK_UNROLLED_FOR (i, WORD_CODES) {
                codes[i] = load_span(dtype, rows[i * count + j] + offset, span);
                if (span == 0)
                    __builtin_prefetch(ahead[j * WORD_CODES + i] + ahead_offset);
            }
            interleave_spans(codes);
            AK_UNROLLED_FOR (row, width) {
                const vec_quad quad = vec_quad_load(word + j * width + row / 4 * 4);
                AK_UNROLLED_FOR (v, WORD_CODES)
                    sums[row][v] = dot_lane(sums[row][v], codes[v], quad, row % 4, THIN_PV);
            }
        }
        word += PASS_WORDS * width;
        ahead += PASS_KEYS;
    } while ((rows += PASS_WORDS) < end);

    AK_UNROLLED_FOR (row, width) {
        order_columns(sums[row]);
        AK_UNROLLED_FOR (v, WORD_CODES) {
            float *total = totals + row * pitch + v * VEC_LANES;
            const vec added = vec_mul(words_to_vec(sums[row][v]), vec_set(weights->scales[row]));
            vec_store(total, vec_fma(vec_load(total), vec_set(rescale[row]), added));
        }
    }
}

AK_INLINE void accumulate_thin_codes_as(int32_t dtype, int64_t width, const ak_panel *panel,
                                        const ak_score_tile *tile, const ak_kv_operand *values,
                                        const float *rescale)
{
    const int64_t size = panel->value_size;
    for (int64_t block = 0; block < size / CODE_STEP; block++) {
        const int64_t column = block * CODE_STEP;
        const int64_t offset = block * ak_element_bytes(dtype);
        uint16_t scales[AK_KEY_BLOCK];
        block_weights weights;
        for (int64_t key = 0; key < tile->keys; key += VEC_LANES)
            copy_scales(scales + key, values->block->rows + values->first + key, offset);
        round_block_weights(width, &weights, tile, scales);
        AK_UNROLLED_FOR (span, CODE_STEP / SPAN_COLUMNS)
            accumulate_code_span(dtype, width, panel->totals + column + span * SPAN_COLUMNS, size,
                                 &weights, values, block, span, rescale);
    }
}

static void score_thin_codes(const ak_panel *panel, const ak_score_tile *tile,
                             const ak_kv_operand *keys)
{
    AK_UNROLLED_FOR (shift, __builtin_ctz(THIN_WIDTH) + 1) {
        if (panel->width != 1 << shift)
            continue;
        if (keys->block->dtype == ATTNKIT_Q8_0)
            score_thin_codes_as(ATTNKIT_Q8_0, 1 << shift, panel, tile, keys);
        else
            score_thin_codes_as(ATTNKIT_Q4_0, 1 << shift, panel, tile, keys);
    }
}

static void accumulate_thin_codes(const ak_panel *panel, const ak_score_tile *tile,
                                  const ak_kv_operand *values, const float *rescale)
{
    AK_UNROLLED_FOR (shift, __builtin_ctz(THIN_WIDTH) + 1) {
        if (panel->width != 1 << shift)
            continue;
        if (values->block->dtype == ATTNKIT_Q8_0)
            accumulate_thin_codes_as(ATTNKIT_Q8_0, 1 << shift, panel, tile, values, rescale);
        else
            accumulate_thin_codes_as(ATTNKIT_Q4_0, 1 << shift, panel, tile, values, rescale);
    }
}

static bool thin_codes_suit(const ak_attention_shape *shape)
{
    return shape->rows <= MAX_THIN_ROWS && ak_is_quantised(shape->key_dtype) &&
           ak_is_quantised(shape->value_dtype);
}

/* The fields of an ak_attention_products after its head. */
#define THIN_CODES_PRODUCTS                                                                        \
    .suits = thin_codes_suit, .is_thin = true, .width = THIN_WIDTH, .block_keys = AK_KEY_BLOCK,    \
    .panel_start = thin_panel_start, .pack_queries = round_thin_queries,                           \
    .keys.pack = list_quantised_rows, .values.pack = list_quantised_rows,                          \
    .erase_value = erase_listed_row, .score = score_thin_codes,                                    \
    .accumulate = accumulate_thin_codes, .totals = &totals_by_row

#endif
