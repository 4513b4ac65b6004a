/* The matrix form. With S the state before a chunk, and a row for each token:
 *
 *   U   = beta (V - K_start S - strictly_lower(key scores) U)   or V without the delta rule
 *   out = scale (Q_start S + lower(query scores) U)
 *   S   = diag(chunk decay) S + K_end^T U
 *
 * That is 2 multiply-adds per token and state element, or 3 with the delta rule, where the
 * sequential form takes 3 or 5 and a store. All three lines run on one strip of columns while it
 * is in L1. The triangles are never filled with zeros, so a NaN cannot reach an earlier token. */
#ifndef AK_GENERIC_LINEAR_CHUNK_H
#define AK_GENERIC_LINEAR_CHUNK_H

#include "generic/linear/decay.h"
#include "generic/linear/update.h"

/* sums += quads [LINEAR_TILE_ROWS][4] times right [4][vecs]. */
AK_INLINE void multiply_four(tile sums, const vec_quad *quads, const float *right, int64_t vecs)
{
    AK_UNROLLED_FOR (lane, 4) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, right + lane * vecs * VEC_LANES, vecs);
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            AK_UNROLLED_FOR (j, vecs)
                sums[i][j] = tile_fma(i, row[j], quads[i], lane, sums[i][j]);
    }
}

/* result = a tile of packed rows times a strip. */
AK_INLINE void read_strip_as(float *result, const float *left, const float *state, int64_t key_dim,
                             paced_lookahead *ahead, int64_t vecs)
{
    const int64_t pitch = vecs * VEC_LANES;
    const float *const channel_blocks_end = state + (key_dim & -PACKED) * pitch;
    const float *const end = state + key_dim * pitch;
    tile sums;
    AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
        AK_UNROLLED_FOR (j, vecs)
            sums[i][j] = vec_zero();
    for (; state != channel_blocks_end; left += (AK_CHUNK - 1) * PACKED) {
        prefetch_some(ahead);
        const float *const channel_block_end = left + PACKED;
#pragma GCC unroll 1
        for (; left != channel_block_end; left += 4, state += 4 * pitch) {
            vec_quad quads[LINEAR_TILE_ROWS];
            AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
                quads[i] = vec_quad_load(left + i * PACKED);
            multiply_four(sums, quads, state, vecs);
        }
    }
    for (; state != end; left++, state += pitch) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, state, vecs);
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            add_multiple(sums[i], left[i * PACKED], row, vecs);
    }
    AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
        store_vecs(result + i * pitch, sums[i], vecs);
}

static AK_OUT_OF_LINE void read_strip(float *result, const float *left, const float *state,
                                      int64_t key_dim, int64_t vecs, paced_lookahead *lookahead)
{
    paced_lookahead ahead = *lookahead;
    WITH_CONSTANT_VECS(vecs, read_strip_as, result, left, state, key_dim, &ahead);
    *lookahead = ahead;
}

/* What the tokens from `first` on read from the state and from the tiles of tokens before them.
 * `reader` counts the queries, and then the keys. */
AK_INLINE void read_past(tile sums, const ak_linear_tokens *t, int64_t reader, strip s,
                         int64_t first, int64_t vecs, paced_lookahead *ahead)
{
    _Alignas(AK_CACHE_LINE) float result[LINEAR_TILE_ROWS * LINEAR_TILE_VECS * VEC_LANES];
    read_strip(result, t->from_start + reader * packed_size(t->key_dim) + first * PACKED, s.state,
               t->key_dim, vecs, ahead);
    AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
        load_vecs(sums[i], result + i * vecs * VEC_LANES, vecs);
    if (first == 0)
        return;
    vec_quad quads[LINEAR_TILE_ROWS];
    AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
        quads[i] = vec_quad_load(t->scores + reader * AK_CHUNK_SCORES + first_score(first + i));
    multiply_four(sums, quads, s.u, vecs);
}

/* Finds u for a tile of tokens, by forward substitution. */
AK_INLINE void correct_values(const ak_linear_tokens *t, strip s, int64_t first, int64_t vecs,
                              paced_lookahead *ahead)
{
    tile sums;
    read_past(sums, t, t->queries, s, first, vecs, ahead);
    const float *scores = t->scores + t->queries * AK_CHUNK_SCORES + first;
    const float *v = row_of(&t->v, 0, first) + s.column;
    const int64_t v_pitch = t->v.pitch;
    AK_UNROLLED_FOR (token, LINEAR_TILE_ROWS) {
        const vec beta = vec_set(t->beta[first + token]);
        vec *u = sums[token];
        AK_UNROLLED_FOR (j, vecs) {
            u[j] = vec_mul(beta, vec_sub(vec_load(v + token * v_pitch + j * VEC_LANES), u[j]));
            vec_store(s.u + ((first + token) * vecs + j) * VEC_LANES, u[j]);
        }
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            if (i > token)
                add_multiple(sums[i], scores[first_score(first + i) + token], u, vecs);
    }
}

AK_INLINE void copy_values(const ak_linear_tokens *t, strip s, int64_t vecs)
{
    const ak_token_rows v = t->v;
    AK_UNROLLED_FOR (token, AK_CHUNK)
        AK_UNROLLED_FOR (j, vecs)
            vec_store(s.u + (token * vecs + j) * VEC_LANES,
                      vec_load(row_of(&v, 0, token) + s.column + j * VEC_LANES));
}

AK_INLINE void write_outputs(const ak_linear_tokens *t, strip s, int64_t query, int64_t first,
                             int64_t vecs, paced_lookahead *ahead)
{
    tile sums;
    read_past(sums, t, query, s, first, vecs, ahead);
    const float *scores = t->scores + query * AK_CHUNK_SCORES + first;
    float *out = row_of(&t->out, query, first) + s.column;
    const int64_t out_pitch = t->out.pitch;
    AK_UNROLLED_FOR (token, LINEAR_TILE_ROWS) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, s.u + (first + token) * vecs * VEC_LANES, vecs);
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            if (i >= token)
                add_multiple(sums[i], scores[first_score(first + i) + token], row, vecs);
        AK_UNROLLED_FOR (j, vecs)
            vec_store(out + token * out_pitch + j * VEC_LANES,
                      vec_mul(sums[token][j], vec_set(t->scale)));
    }
}

/* The three products, once fold_gates has succeeded. */
AK_INLINE void multiply_strip(const ak_linear_tokens *t, strip s, bool is_split,
                              paced_lookahead *ahead, int64_t vecs)
{
    if (t->is_delta)
        AK_UNROLLED_FOR (i, AK_CHUNK / LINEAR_TILE_ROWS)
            correct_values(t, s, i * LINEAR_TILE_ROWS, vecs, ahead);
    else
        copy_values(t, s, vecs);
    for (int64_t query = 0; query < t->queries; query++)
        AK_UNROLLED_FOR (i, AK_CHUNK / LINEAR_TILE_ROWS)
            write_outputs(t, s, query, i * LINEAR_TILE_ROWS, vecs, ahead);
    (is_split ? update_strip_split : update_strip)(t, s, vecs, ahead);
}

/* How often a chunk's strips call prefetch_some, or a little less. */
AK_INLINE int64_t prefetch_turns(const ak_linear_tokens *t)
{
    const int64_t reads = (t->queries + t->is_delta) * (AK_CHUNK / LINEAR_TILE_ROWS);
    return ak_ceil_div(t->columns, LINEAR_TILE_VECS * VEC_LANES) *
           (reads * (t->key_dim / PACKED) + t->key_dim / LINEAR_TILE_ROWS);
}

#endif
