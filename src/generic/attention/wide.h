/* The f32 products for wide panels. Both are outer products into a register tile of WIDE_ROWS keys
 * (or value columns) by up to WIDE_VECS vectors of query rows. The ISA's file first defines those,
 * WIDE_ROWS as 4 or 8, and may define the operations of generic/tile_fma.h. */
#ifndef AK_GENERIC_ATTENTION_WIDE_H
#define AK_GENERIC_ATTENTION_WIDE_H

#include "generic/attention/totals.h"
#include "generic/attention/wide_operands.h"
#include "generic/tile_fma.h"

typedef struct {
    vec at[TALLEST_TILE][WIDE_VECS];
} wide_tile;

AK_INLINE void clear_tile(wide_tile *sums, int64_t vecs)
{
    AK_UNROLLED_FOR (row, tile_height(vecs))
        AK_UNROLLED_FOR (v, vecs)
            sums->at[row][v] = vec_zero();
}

/* A tile's share of the prefetches. Many in one burst would fill the core's buffers for misses and
 * stall it, so those are `paced`, a constant: each step of the tile takes two. */
typedef struct {
    ak_prefetch_queue *queue;
    int64_t lines;
    bool paced;
} prefetch_share;

enum { LONGEST_BURST = 6 };

AK_INLINE void prefetch_in_step(prefetch_share *share)
{
    if (!share->paced || share->lines <= 0)
        return;
    AK_UNROLLED_FOR (i, 2)
        ak_prefetch_line(share->queue);
    share->lines -= 2;
}

AK_INLINE void score_key_tile(int64_t vecs, float *scores, const float *queries, const float *keys,
                              int64_t pitch, int64_t depth, prefetch_share share)
{
    const int64_t width = vecs * VEC_LANES;
    const int64_t height = tile_height(vecs);
    vec lanes[WIDE_VECS];
    wide_tile sums;
    clear_tile(&sums, vecs);

    for (const float *end = keys + (depth & -4); keys < end; keys += 4, queries += 4 * width) {
        prefetch_in_step(&share);
        vec_quad quads[TALLEST_TILE];
        AK_UNROLLED_FOR (key, height)
            quads[key] = tile_quad_load(key, keys + key * pitch);
        AK_UNROLLED_FOR (d, 4) {
            load_vecs(lanes, queries + d * width, vecs);
            AK_UNROLLED_FOR (key, height)
                AK_UNROLLED_FOR (v, vecs)
                    sums.at[key][v] = tile_fma(key, lanes[v], quads[key], d, sums.at[key][v]);
        }
    }
    for (const float *end = keys + (depth & 3); keys < end; keys++, queries += width) {
        load_vecs(lanes, queries, vecs);
        AK_UNROLLED_FOR (key, height)
            AK_UNROLLED_FOR (v, vecs)
                sums.at[key][v] =
                    vec_accumulate(lanes[v], vec_set(keys[key * pitch]), sums.at[key][v]);
    }
    ak_prefetch_some(share.queue, share.lines);

    AK_UNROLLED_FOR (key, height)
        AK_UNROLLED_FOR (v, vecs)
            vec_store(scores + key * width + v * VEC_LANES, sums.at[key][v]);
}

AK_INLINE void score_wide_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                             const ak_kv_operand *keys)
{
    const int64_t height = tile_height(vecs);
    const int64_t lines = ak_prefetch_share(keys->upcoming_lines, ak_ceil_div(tile->keys, height));
    const float *rows = first_f32_row(keys);
    const int64_t pitch = keys->block->pitch;
    for (int64_t key = 0; key < tile->keys; key += height) {
        if (lines > LONGEST_BURST)
            score_key_tile(vecs, tile->scores + key * vecs * VEC_LANES, panel->queries,
                           rows + key * pitch, pitch, panel->key_size,
                           (prefetch_share){keys->upcoming, lines, true});
        else
            score_key_tile(vecs, tile->scores + key * vecs * VEC_LANES, panel->queries,
                           rows + key * pitch, pitch, panel->key_size,
                           (prefetch_share){keys->upcoming, lines, false});
    }
}

AK_INLINE void add_key(wide_tile *sums, int64_t vecs, const float *weights, const float *values)
{
    vec lanes[WIDE_VECS];
    load_vecs(lanes, weights, vecs);
    AK_UNROLLED_FOR (four, tile_height(vecs) / 4) {
        const vec_quad quad = tile_quad_load(0, values + 4 * four);
        AK_UNROLLED_FOR (i, 4)
            AK_UNROLLED_FOR (v, vecs)
                sums->at[4 * four + i][v] =
                    tile_fma(4 * four + i, lanes[v], quad, i, sums->at[4 * four + i][v]);
    }
}

/* A block is summed from zero and added once, which keeps the error of long contexts small. */
AK_INLINE void accumulate_column_tile(int64_t vecs, float *totals, const float *weights,
                                      const float *values, int64_t pitch, int64_t keys,
                                      const float *rescale, prefetch_share share)
{
    const int64_t width = vecs * VEC_LANES;
    const int64_t height = tile_height(vecs);
    vec lanes[WIDE_VECS];
    wide_tile sums;
    clear_tile(&sums, vecs);

    for (; keys >= 4; keys -= 4, values += 4 * pitch, weights += 4 * width) {
        prefetch_in_step(&share);
        AK_UNROLLED_FOR (key, 4)
            add_key(&sums, vecs, weights + key * width, values + key * pitch);
    }
    for (; keys > 0; keys--, values += pitch, weights += width)
        add_key(&sums, vecs, weights, values);
    ak_prefetch_some(share.queue, share.lines);

    load_vecs(lanes, rescale, vecs);
    AK_UNROLLED_FOR (column, height)
        AK_UNROLLED_FOR (v, vecs) {
            float *total = totals + column * width + v * VEC_LANES;
            vec_store(total, vec_fma(vec_load(total), lanes[v], sums.at[column][v]));
        }
}

AK_INLINE void accumulate_wide_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                                  const ak_kv_operand *values, const float *rescale)
{
    const int64_t height = tile_height(vecs);
    const int64_t lines =
        ak_prefetch_share(values->upcoming_lines, ak_ceil_div(panel->value_size, height));
    const float *rows = first_f32_row(values);
    const int64_t pitch = values->block->pitch;
    for (int64_t column = 0; column < panel->value_size; column += height) {
        if (lines > LONGEST_BURST)
            accumulate_column_tile(vecs, panel->totals + column * vecs * VEC_LANES, tile->scores,
                                   rows + column, pitch, tile->keys, rescale,
                                   (prefetch_share){values->upcoming, lines, true});
        else
            accumulate_column_tile(vecs, panel->totals + column * vecs * VEC_LANES, tile->scores,
                                   rows + column, pitch, tile->keys, rescale,
                                   (prefetch_share){values->upcoming, lines, false});
    }
}

_Static_assert(WIDE_VECS == 3 || WIDE_VECS == 4, "the branches below cover these");

static void score_wide(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_operand *keys)
{
    if (panel->width == WIDE_WIDTH)
        score_wide_as(WIDE_VECS, panel, tile, keys);
    else if (WIDE_VECS > 3 && panel->width == 3 * VEC_LANES)
        score_wide_as(3, panel, tile, keys);
    else if (panel->width == 2 * VEC_LANES)
        score_wide_as(2, panel, tile, keys);
    else
        score_wide_as(1, panel, tile, keys);
}

static void accumulate_wide(const ak_panel *panel, const ak_score_tile *tile,
                            const ak_kv_operand *values, const float *rescale)
{
    if (panel->width == WIDE_WIDTH)
        accumulate_wide_as(WIDE_VECS, panel, tile, values, rescale);
    else if (WIDE_VECS > 3 && panel->width == 3 * VEC_LANES)
        accumulate_wide_as(3, panel, tile, values, rescale);
    else if (panel->width == 2 * VEC_LANES)
        accumulate_wide_as(2, panel, tile, values, rescale);
    else
        accumulate_wide_as(1, panel, tile, values, rescale);
}

/* The fields of an ak_attention_products after its head. */
#define WIDE_F32_PRODUCTS                                                                          \
    .width = WIDE_WIDTH, .block_keys = WIDE_BLOCK_KEYS, .panel_start = wide_panel_start,           \
    .pack_queries = pack_wide_queries, .keys = {borrow_f32_rows, pack_f32_rows},                   \
    .values = {borrow_f32_values, pack_f32_rows}, .erase_value = erase_f32_row,                    \
    .score = score_wide, .accumulate = accumulate_wide, .totals = &totals_by_column

#endif
