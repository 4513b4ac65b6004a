/* The integer products for thin panels, on the codes of a q8_0 or q4_0 cache as they lie. Only the
 * queries and the weights are rounded, each with a scale for every block of the head. See codes.h
 * for what the ISA's file first defines, besides THIN_WIDTH and MAX_THIN_ROWS. */
#ifndef AK_GENERIC_ATTENTION_THIN_CODES_H
#define AK_GENERIC_ATTENTION_THIN_CODES_H

#include "generic/attention/thin_codes_weights.h"
#include "generic/attention/totals.h"

_Static_assert(AK_CACHE_DTYPES == (AK_FLOATS | 1 << ATTNKIT_Q8_0 | 1 << ATTNKIT_Q4_0),
               "these products, and each ISA's spans, take a cache that is not q8_0 for q4_0");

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
                               int64_t offset, const query_block *queries, lookahead *ahead)
{
    uint16_t halves[VEC_LANES];
    words sums[2 * THIN_WIDTH];
    look_ahead(ahead, VEC_LANES / 2);
    copy_scales(halves, keys, offset);
    offset += AK_QUANT_SCALE_BYTES;
    __asm__ volatile("" : "+r"(keys), "+r"(offset)); /* or GCC holds every address, and spills */
    AK_UNROLLED_FOR (i, width * sums_per_row(width))
        sums[i] = words_set(KEY_OFFSET > 0 && i < width ? queries[i].seed : 0);
    const int64_t count = (ak_element_bytes(dtype) - AK_QUANT_SCALE_BYTES) / 4;
    AK_UNROLLED_FOR (part, ak_ceil_div(count, GATHERED_WORDS)) {
        const int64_t first = part * GATHERED_WORDS;
        words quads[GATHERED_WORDS];
        words_gather(quads, ak_min(count, GATHERED_WORDS), keys, offset + 4 * first);
        AK_UNROLLED_FOR (i, ak_min(count, GATHERED_WORDS)) {
            if (first + i == count / 2)
                look_ahead(ahead, VEC_LANES / 2);
            if (dtype == ATTNKIT_Q8_0) {
                dot_key_quad(width, sums, quads[i] ^ BYTE_OFFSETS, queries, first + i);
                continue;
            }
            /* Each nibble goes to the top of a byte, as 16 times its value. */
            const words nibbles = quads[i] ^ (KEY_OFFSET > 0 ? 0 : 0x88888888);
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
    lookahead ahead = start_lookahead(dtype, panel->key_size, keys);
    for (int64_t key = 0; key < tile->keys; key += VEC_LANES) {
        const char *const *rows = keys->block->rows + keys->first + key;
        const query_block *queries = panel->queries;
        vec scores[THIN_WIDTH];
        AK_UNROLLED_FOR (row, width)
            scores[row] = vec_zero();
        for (int64_t block = 0; block < blocks; block++, queries += width) {
            __asm__ volatile("" : "+r"(rows)); /* or GCC copies the list to the stack */
            score_key_block(dtype, width, scores, rows, block * ak_element_bytes(dtype), queries,
                            &ahead);
        }
        interleave_rows(scores, width);
        AK_UNROLLED_FOR (i, width)
            vec_store(tile->scores + key * width + i * VEC_LANES, scores[i]);
    }
}

enum { SPAN_VECS = WORD_CODES <= VECS_PER_STEP ? WORD_CODES : VECS_PER_STEP };
#define SPAN_COLUMNS (SPAN_VECS * VEC_LANES)

/* Adds one span of a block to the totals that start at its first column. */
AK_INLINE void accumulate_code_span(int32_t dtype, int64_t width, float *totals, int64_t pitch,
                                    const block_weights *weights, const ak_kv_operand *values,
                                    int64_t block, int64_t span, const float *rescale,
                                    lookahead *ahead)
{
    const int64_t count = weights->count;
    const char *const *rows = values->block->rows + values->first;
    int64_t offset = block * ak_element_bytes(dtype) + AK_QUANT_SCALE_BYTES;
    __asm__("" : "+r"(offset)); /* or GCC adds it to each row's address apart */
    words sums[THIN_WIDTH][SPAN_VECS];
    AK_UNROLLED_FOR (row, width)
        AK_UNROLLED_FOR (v, SPAN_VECS)
            sums[row][v] = words_set(KEY_OFFSET > 0 ? weights->seeds[row] : 0);
    const float *word = weights->codes;
    const char *const *end = rows + count;
    do {
        AK_UNROLLED_FOR (j, PASS_WORDS) {
            words codes[WORD_CODES];
            AK_UNROLLED_FOR (i, WORD_CODES)
                codes[i] = load_span(dtype, rows[i * count + j] + offset, span);
            interleave_spans(dtype, codes);
            AK_UNROLLED_FOR (row, width) {
                const vec_quad quad = vec_quad_load(word + j * width + row / 4 * 4);
                AK_UNROLLED_FOR (v, SPAN_VECS)
                    sums[row][v] = dot_lane(sums[row][v], codes[v], quad, row % 4, THIN_PV);
            }
        }
        word += PASS_WORDS * width;
        if (ahead)
            look_ahead(ahead, PASS_KEYS / 2 * SPAN_COLUMNS / CODE_STEP);
    } while ((rows += PASS_WORDS) < end);

    AK_UNROLLED_FOR (row, width) {
        order_columns(sums[row]);
        AK_UNROLLED_FOR (v, SPAN_VECS) {
            float *total = totals + row * pitch + v * VEC_LANES;
            const vec added = vec_mul(words_to_vec(sums[row][v]), vec_set(weights->scales[row]));
            vec_store(total, vec_fma(vec_load(total), vec_set(rescale[row]), added));
        }
    }
}

/* Half of the prefetches go with the products, and half with the weights, which take as long. */
AK_INLINE void accumulate_thin_codes_as(int32_t dtype, int64_t width, const ak_panel *panel,
                                        const ak_score_tile *tile, const ak_kv_operand *values,
                                        const float *rescale)
{
    const int64_t size = panel->value_size;
    lookahead ahead = start_lookahead(dtype, size, values);
    for (int64_t block = 0; block < size / CODE_STEP; block++) {
        const int64_t column = block * CODE_STEP;
        const int64_t offset = block * ak_element_bytes(dtype);
        uint16_t scales[AK_KEY_BLOCK];
        block_weights planes[2];
        for (int64_t key = 0; key < tile->keys; key += VEC_LANES) {
            look_ahead(&ahead, VEC_LANES / 4);
            copy_scales(scales + key, values->block->rows + values->first + key, offset);
        }
        const int64_t count = round_block_weights(dtype, width, planes, tile, scales, &ahead);
        AK_UNROLLED_FOR (span, CODE_STEP / SPAN_COLUMNS)
            accumulate_code_span(dtype, width, panel->totals + column + span * SPAN_COLUMNS, size,
                                 planes, values, block, span, rescale, &ahead);
        if (count == 1)
            continue;
        static const float ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
        AK_UNROLLED_FOR (span, CODE_STEP / SPAN_COLUMNS)
            accumulate_code_span(dtype, width, panel->totals + column + span * SPAN_COLUMNS, size,
                                 planes + 1, values, block, span, ones, NULL);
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

/* One or two rows wait for memory, which f32 products can read in a better order: a block's weights
 * are rounded together here, so it cannot be taken in parts. */
static bool thin_codes_suit(const ak_attention_shape *shape)
{
    return shape->rows > 2 && shape->rows <= MAX_THIN_ROWS && ak_is_quantised(shape->key_dtype) &&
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
