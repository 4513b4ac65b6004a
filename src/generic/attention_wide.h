/* QK and PV for wide panels. Both are outer products into a register tile of WIDE_ROWS keys (or
 * value columns) by up to WIDE_VECS vectors of query rows, which the ISA's file defines. */
#ifndef AK_GENERIC_ATTENTION_WIDE_H
#define AK_GENERIC_ATTENTION_WIDE_H

#include "core/attention_kernels.h"
#include "generic/tile_fma.h"

/* A panel of one vector takes a taller tile, to have enough sums in flight. */
enum { TALLEST_TILE = 8 };
AK_INLINE int64_t tile_height(int64_t vecs) { return vecs == 1 ? TALLEST_TILE : WIDE_ROWS; }

typedef struct {
    vec at[TALLEST_TILE][WIDE_VECS];
} wide_tile;

AK_INLINE void clear_tile(wide_tile *sums, int64_t vecs)
{
    AK_UNROLLED_FOR (row, tile_height(vecs))
        AK_UNROLLED_FOR (v, vecs)
            sums->at[row][v] = vec_zero();
}

AK_INLINE void score_key_tile(int64_t vecs, float *scores, const float *queries, const float *keys,
                              int64_t pitch, int64_t depth)
{
    const int64_t width = vecs * VEC_LANES;
    const int64_t height = tile_height(vecs);
    vec lanes[WIDE_VECS];
    wide_tile sums;
    clear_tile(&sums, vecs);

    for (const float *end = keys + (depth & -4); keys < end; keys += 4, queries += 4 * width) {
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

    AK_UNROLLED_FOR (key, height)
        AK_UNROLLED_FOR (v, vecs)
            vec_store(scores + key * width + v * VEC_LANES, sums.at[key][v]);
}

AK_INLINE void score_wide_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                             const ak_kv_block *keys)
{
    const int64_t height = tile_height(vecs);
    const int64_t lines = ak_prefetch_share(keys->upcoming_lines, ak_ceil_div(tile->keys, height));
    for (int64_t key = 0; key < tile->keys; key += height) {
        ak_prefetch_some(keys->upcoming, lines);
        score_key_tile(vecs, tile->scores + key * vecs * VEC_LANES, panel->queries,
                       keys->floats + key * keys->pitch, keys->pitch, panel->key_size);
    }
}

AK_INLINE void add_key(wide_tile *sums, int64_t vecs, const float *weights, const float *values)
{
    vec lanes[WIDE_VECS];
    load_vecs(lanes, weights, vecs);
    AK_UNROLLED_FOR (group, tile_height(vecs) / 4) {
        const vec_quad quad = tile_quad_load(0, values + 4 * group);
        AK_UNROLLED_FOR (i, 4)
            AK_UNROLLED_FOR (v, vecs)
                sums->at[4 * group + i][v] =
                    tile_fma(4 * group + i, lanes[v], quad, i, sums->at[4 * group + i][v]);
    }
}

/* A block is summed from zero and added once, which keeps the error of long contexts small. */
AK_INLINE void accumulate_column_tile(int64_t vecs, float *weighted, const float *weights,
                                      const float *values, int64_t pitch, int64_t keys,
                                      const float *rescale)
{
    const int64_t width = vecs * VEC_LANES;
    const int64_t height = tile_height(vecs);
    vec lanes[WIDE_VECS];
    wide_tile sums;
    clear_tile(&sums, vecs);

    for (; keys >= 4; keys -= 4, values += 4 * pitch, weights += 4 * width)
        AK_UNROLLED_FOR (key, 4)
            add_key(&sums, vecs, weights + key * width, values + key * pitch);
    for (; keys > 0; keys--, values += pitch, weights += width)
        add_key(&sums, vecs, weights, values);

    load_vecs(lanes, rescale, vecs);
    AK_UNROLLED_FOR (column, height)
        AK_UNROLLED_FOR (v, vecs) {
            float *total = weighted + column * width + v * VEC_LANES;
            vec_store(total, vec_fma(vec_load(total), lanes[v], sums.at[column][v]));
        }
}

AK_INLINE void accumulate_wide_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                                  const ak_kv_block *values, const float *rescale)
{
    const int64_t height = tile_height(vecs);
    const int64_t lines =
        ak_prefetch_share(values->upcoming_lines, ak_ceil_div(panel->value_size, height));
    for (int64_t column = 0; column < panel->value_size; column += height) {
        ak_prefetch_some(values->upcoming, lines);
        accumulate_column_tile(vecs, panel->weighted + column * vecs * VEC_LANES, tile->scores,
                               values->floats + column, values->pitch, tile->keys, rescale);
    }
}

_Static_assert(WIDE_VECS == 3 || WIDE_VECS == 4, "the branches below cover these");

static void score_wide(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_block *keys)
{
    if (panel->width == WIDE_VECS * VEC_LANES)
        score_wide_as(WIDE_VECS, panel, tile, keys);
    else if (WIDE_VECS > 3 && panel->width == 3 * VEC_LANES)
        score_wide_as(3, panel, tile, keys);
    else if (panel->width == 2 * VEC_LANES)
        score_wide_as(2, panel, tile, keys);
    else
        score_wide_as(1, panel, tile, keys);
}

static void accumulate_wide(const ak_panel *panel, const ak_score_tile *tile,
                            const ak_kv_block *values, const float *rescale)
{
    if (panel->width == WIDE_VECS * VEC_LANES)
        accumulate_wide_as(WIDE_VECS, panel, tile, values, rescale);
    else if (WIDE_VECS > 3 && panel->width == 3 * VEC_LANES)
        accumulate_wide_as(3, panel, tile, values, rescale);
    else if (panel->width == 2 * VEC_LANES)
        accumulate_wide_as(2, panel, tile, values, rescale);
    else
        accumulate_wide_as(1, panel, tile, values, rescale);
}

#endif
