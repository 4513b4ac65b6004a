/* The register tile of the wide integer products. An ISA whose instruction takes several words of
 * each row defines HAS_CODE_TILE, and after this file its own:
 *
 *   arrange_words(x, count, width)     reorders [count][width] words in place; `count` is even
 *   add_key_words(sums, vecs, queries, keys, pitch)      four words of each of the tile's keys
 *   add_value_words(sums, vecs, weights, values, pitch)  two rows of words of its columns
 *   order_sums(sums, vecs)             puts the tile's rows across the lanes */
#ifndef AK_GENERIC_ATTENTION_CODE_TILE_H
#define AK_GENERIC_ATTENTION_CODE_TILE_H

#include "generic/attention/codes.h"
#include "generic/attention/wide_panels.h"
#include "generic/tile_fma.h"

typedef struct {
    words at[TALLEST_TILE][WIDE_VECS];
} code_tile;

/* Enough rows must share the rounding of each block. The packed forms of shorter heads would not
 * fit their room, either. */
static inline bool wide_codes_suit(const ak_attention_shape *shape)
{
    return shape->rows >= MIN_ROUNDING_ROWS && shape->key_size > 16 && shape->value_size > 16;
}

/* Calls body(vecs, panel, ...) with the panel's width in vectors as a constant. */
#define WITH_PANEL_VECS(body, panel, ...)                                                          \
    do {                                                                                           \
        AK_UNROLLED_FOR (spare, WIDE_VECS)                                                         \
            if ((panel)->width == WIDE_WIDTH - spare * VEC_LANES)                                  \
                body(WIDE_VECS - spare, panel, __VA_ARGS__);                                       \
    } while (0)

#ifndef HAS_CODE_TILE
/* An ISA with too few registers for all of a tile's vectors of rows defines how many it holds, and
 * a dot_lane that reads the others from memory. */
#ifndef HELD_VECS
#define HELD_VECS WIDE_VECS
AK_INLINE words dot_lane_from(words sums, const float *lanes, vec_quad quad, int64_t lane,
                              dot_role role)
{
    return dot_lane(sums, words_load((const char *)lanes), quad, lane, role);
}
#endif

/* QK has a quad for each key, and takes word `lane` of each. PV has one for each four columns. */
AK_INLINE void add_words_to_tile(code_tile *sums, int64_t vecs, const float *from,
                                 const vec_quad *quads, int64_t lane, dot_role role)
{
    vec lanes[WIDE_VECS];
    load_vecs(lanes, from, ak_min(vecs, HELD_VECS));
    AK_UNROLLED_FOR (row, tile_height(vecs)) {
        const vec_quad quad = quads[role == WIDE_QK ? row : row / 4];
        const int64_t word = role == WIDE_QK ? lane : row % 4;
        AK_UNROLLED_FOR (v, vecs) {
            words *sum = &sums->at[row][v];
            *sum = v < HELD_VECS ? dot_lane(*sum, vec_as_words(lanes[v]), quad, word, role)
                                 : dot_lane_from(*sum, from + v * VEC_LANES, quad, word, role);
        }
    }
}

AK_INLINE void add_key_words(code_tile *sums, int64_t vecs, const float *queries, const float *keys,
                             int64_t pitch)
{
    vec_quad quads[TALLEST_TILE];
    AK_UNROLLED_FOR (i, tile_height(vecs))
        quads[i] = tile_quad_load(i, keys + i * pitch);
    AK_UNROLLED_FOR (lane, 4)
        add_words_to_tile(sums, vecs, queries + lane * vecs * VEC_LANES, quads, lane, WIDE_QK);
}

AK_INLINE void add_value_words(code_tile *sums, int64_t vecs, const float *weights,
                               const float *values, int64_t pitch)
{
    AK_UNROLLED_FOR (step, 2) {
        vec_quad quads[TALLEST_TILE / 4];
        AK_UNROLLED_FOR (i, tile_height(vecs) / 4)
            quads[i] = tile_quad_load(0, values + step * pitch + 4 * i);
        add_words_to_tile(sums, vecs, weights + step * vecs * VEC_LANES, quads, 0, WIDE_PV);
    }
}

AK_INLINE void arrange_words(const float *x, int64_t count, int64_t width)
{
    (void)x, (void)count, (void)width;
}

AK_INLINE void order_sums(const code_tile *sums, int64_t vecs) { (void)sums, (void)vecs; }
#endif

#endif
