/* The last product of the matrix form: S = diag(chunk decay) S + K_end^T U, on one strip. */
#ifndef AK_GENERIC_LINEAR_UPDATE_H
#define AK_GENERIC_LINEAR_UPDATE_H

#include "generic/linear/lookahead.h"
#include "generic/linear/packed.h"
#include "generic/linear/strip.h"

/* Key channels that an update takes at once. More would bunch its loads and stores. */
#define UPDATE_ROWS INT64_C(4)

/* The rows of u for a strip. They stay in registers if a tile has room for a whole chunk. */
typedef struct {
    const float *rows;
    vec held[AK_CHUNK][LINEAR_TILE_VECS];
} update_values;

#define HOLDS_VALUES (LINEAR_TILE_ROWS == AK_CHUNK)

/* sums += K_end^T U for `rows` key channels, UPDATE_ROWS or one; or with `assigns`, sums = that. */
AK_INLINE void add_updates(tile sums, bool assigns, const update_values *u, const float *keys,
                           int64_t rows, int64_t vecs)
{
    AK_UNROLLED_FOR (token, AK_CHUNK) {
        vec row[LINEAR_TILE_VECS];
        AK_UNROLLED_FOR (j, vecs)
            row[j] = HOLDS_VALUES ? u->held[token][j]
                                  : vec_load(u->rows + (token * vecs + j) * VEC_LANES);
        const float *key = keys + token * PACKED;
        AK_UNROLLED_FOR (i, rows)
            AK_UNROLLED_FOR (j, vecs)
                sums[i][j] = assigns && token == 0 ? vec_mul(row[j], vec_set(key[i]))
                             : rows == 1 ? vec_accumulate(row[j], vec_set(key[0]), sums[i][j])
                                         : tile_fma(i, row[j], vec_quad_load(key), i, sums[i][j]);
    }
}

/* Updates `rows` key channels, at the given offsets of all the arrays. The old state comes in last,
 * so that a sum is rounded only once at its size. Where the FMA would round it anyway, it comes in
 * first, which lets compilers vectorise the tile. */
AK_INLINE void update_tile(float *state, const update_values *u, const float *decay,
                           const float *low_decay, const float *keys, bool is_split, int64_t rows,
                           int64_t vecs)
{
    const int64_t pitch = vecs * VEC_LANES;
    const bool state_is_last = is_split || LINEAR_FMA_IS_EXACT;
    tile sums;
    if (!state_is_last)
        AK_UNROLLED_FOR (i, rows)
            AK_UNROLLED_FOR (j, vecs)
                sums[i][j] =
                    vec_mul(vec_load(state + i * pitch + j * VEC_LANES), vec_set(decay[i]));
    add_updates(sums, state_is_last, u, keys, rows, vecs);
    AK_UNROLLED_FOR (i, rows) {
        AK_UNROLLED_FOR (j, vecs) {
            const vec old = vec_load(state + i * pitch + j * VEC_LANES);
            if (is_split)
                sums[i][j] =
                    apply_split_gate(vec_set(decay[i]), vec_set(low_decay[i]), old, sums[i][j]);
            else if (state_is_last)
                sums[i][j] = vec_fma(vec_set(decay[i]), old, sums[i][j]);
        }
        store_vecs(state + i * pitch, sums[i], vecs);
    }
}

AK_INLINE void update_strip_as(const ak_linear_tokens *t, strip s, paced_lookahead *ahead,
                               bool is_split, int64_t vecs)
{
    const int64_t pitch = vecs * VEC_LANES;
    const float *decay = t->chunk_decay;
    const ptrdiff_t to_low = t->chunk_rest - decay;
    const float *keys = t->keys_to_end;
    const float *const channel_blocks_end = decay + (t->key_dim & -PACKED);
    const float *const end = decay + t->key_dim;
    update_values u;
    u.rows = s.u;
    AK_UNROLLED_FOR (token, HOLDS_VALUES ? AK_CHUNK : 0)
        load_vecs(u.held[token], s.u + token * pitch, vecs);
    for (; decay != channel_blocks_end; keys += (AK_CHUNK - 1) * PACKED) {
        const float *const channel_block_end = decay + PACKED;
#pragma GCC unroll 1
        do {
            prefetch_some(ahead);
            AK_UNROLLED_FOR (part, LINEAR_TILE_ROWS / UPDATE_ROWS) {
                update_tile(s.state, &u, decay, decay + to_low, keys, is_split, UPDATE_ROWS, vecs);
                s.state += UPDATE_ROWS * pitch;
                decay += UPDATE_ROWS;
                keys += UPDATE_ROWS;
            }
        } while (decay != channel_block_end);
    }
    for (; decay != end; decay++, keys++, s.state += pitch)
        update_tile(s.state, &u, decay, decay + to_low, keys, is_split, 1, vecs);
}

static AK_OUT_OF_LINE void update_strip(const ak_linear_tokens *t, strip s, int64_t vecs,
                                        paced_lookahead *lookahead)
{
    paced_lookahead ahead = *lookahead;
    WITH_CONSTANT_VECS(vecs, update_strip_as, t, s, &ahead, false);
    *lookahead = ahead;
}

static AK_OUT_OF_LINE void update_strip_split(const ak_linear_tokens *t, strip s, int64_t vecs,
                                              paced_lookahead *lookahead)
{
    paced_lookahead ahead = *lookahead;
    WITH_CONSTANT_VECS(vecs, update_strip_as, t, s, &ahead, true);
    *lookahead = ahead;
}

#endif
