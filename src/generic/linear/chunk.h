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

#include <string.h>

#include "generic/linear/decay.h"
#include "generic/linear/span.h"

typedef vec tile[LINEAR_TILE_ROWS][LINEAR_TILE_VECS];

/* What is left to prefetch: from `line` to the end of `range`, and the ranges after it. */
typedef struct {
    uintptr_t line;
    const ak_byte_range *range, *end;
    int64_t pace; /* lines at a time */
} lookahead;

/* Spreads the lines over all the times that the strips below call prefetch_some. */
static lookahead start_lookahead(const ak_linear_tokens *t, const ak_byte_range *ranges,
                                 const ak_byte_range *end)
{
    if (ranges == end)
        return (lookahead){0};
    const int64_t lines =
        (end - ranges) * ak_ceil_div((int64_t)(ranges->end - ranges->first), AK_CACHE_LINE);
    const int64_t passes = (t->queries + t->is_delta) * (AK_CHUNK / LINEAR_TILE_ROWS) + 2;
    const int64_t calls = ak_ceil_div(t->columns, LINEAR_TILE_VECS * VEC_LANES) * passes *
                          ak_ceil_div(t->key_dim, PACKED);
    return (lookahead){ranges->first, ranges, end, lines / calls + 1};
}

AK_INLINE void prefetch_some(lookahead *ahead)
{
    for (int64_t left = ahead->pace; left > 0 && ahead->range != ahead->end; left--) {
        prefetch_at(ahead->line);
        ahead->line += AK_CACHE_LINE;
        if (ahead->line >= ahead->range->end && ++ahead->range != ahead->end)
            ahead->line = ahead->range->first;
    }
}

AK_INLINE void load_vecs(vec *to, const float *from, int64_t vecs)
{
    AK_UNROLLED_FOR (j, vecs)
        to[j] = vec_load(from + j * VEC_LANES);
}

AK_INLINE void add_multiple(vec *sums, float factor, const vec *row, int64_t vecs)
{
    AK_UNROLLED_FOR (j, vecs)
        sums[j] = vec_fma(row[j], vec_set(factor), sums[j]);
}

/* sums += left [LINEAR_TILE_ROWS][4] times right [4][vecs]. */
AK_INLINE void multiply_four(tile sums, const float *left, int64_t left_pitch, const float *right,
                             int64_t right_pitch, int64_t vecs)
{
    vec_quad quads[LINEAR_TILE_ROWS];
    AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
        quads[i] = vec_quad_load(left + i * left_pitch);
    AK_UNROLLED_FOR (lane, 4) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, right + lane * right_pitch, vecs);
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            AK_UNROLLED_FOR (j, vecs)
                sums[i][j] = vec_fma_lane(row[j], quads[i], lane, sums[i][j]);
    }
}

/* What the tokens from `first` on read from the state and from the tiles of tokens before them. */
AK_INLINE void read_past(tile sums, const ak_linear_tokens *t, const float *readers,
                         const float *scores, const float *state, const float *u, int64_t first,
                         int64_t vecs, lookahead *ahead)
{
    const int64_t pitch = t->value_pitch;
    AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
        AK_UNROLLED_FOR (j, vecs)
            sums[i][j] = vec_zero();
    const float *left = readers + first * PACKED;
    for (int64_t channels = t->key_dim; channels >= 4; channels -= PACKED) {
        prefetch_some(ahead);
        const float *const end = left + ak_min(channels & -4, PACKED);
        do {
            multiply_four(sums, left, PACKED, state, pitch, vecs);
            left += 4;
            state += 4 * pitch;
        } while (left != end);
        left += (AK_CHUNK - 1) * PACKED;
    }
    for (int64_t d = t->key_dim & -4; d < t->key_dim; d++, state += pitch) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, state, vecs);
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            add_multiple(sums[i], readers[packed_offset(d) + (first + i) * PACKED], row, vecs);
    }
    if (first > 0)
        multiply_four(sums, scores + first * AK_CHUNK, AK_CHUNK, u, pitch, vecs);
}

/* Turns v into u for a tile of tokens, by forward substitution. */
AK_INLINE void correct_values(const ak_linear_tokens *t, const float *state, int64_t column,
                              int64_t first, int64_t vecs, lookahead *ahead)
{
    const float *scores = t->scores + t->queries * AK_CHUNK * AK_CHUNK;
    tile sums;
    read_past(sums, t, t->keys_from_start, scores, state + column, t->v + column, first, vecs,
              ahead);
    scores += first * AK_CHUNK + first;
    AK_UNROLLED_FOR (s, LINEAR_TILE_ROWS) {
        float *v = t->v + (first + s) * t->value_pitch + column;
        const vec beta = vec_set(t->beta[first + s]);
        AK_UNROLLED_FOR (j, vecs) {
            sums[s][j] = vec_mul(beta, vec_sub(vec_load(v + j * VEC_LANES), sums[s][j]));
            vec_store(v + j * VEC_LANES, sums[s][j]);
        }
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            if (i > s)
                add_multiple(sums[i], scores[i * AK_CHUNK + s], sums[s], vecs);
    }
}

AK_INLINE void write_outputs(const ak_linear_tokens *t, const float *state, int64_t column,
                             int64_t query, int64_t first, int64_t vecs, lookahead *ahead)
{
    const int64_t pitch = t->value_pitch;
    const float *scores = t->scores + query * AK_CHUNK * AK_CHUNK;
    const float *u = t->v + column;
    float *out = t->out + (query * AK_CHUNK + first) * pitch + column;
    tile sums;
    read_past(sums, t, t->queries_from_start + query * AK_CHUNK * t->key_pitch, scores,
              state + column, u, first, vecs, ahead);
    scores += first * AK_CHUNK + first;
    AK_UNROLLED_FOR (s, LINEAR_TILE_ROWS) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, u + (first + s) * pitch, vecs);
        AK_UNROLLED_FOR (i, LINEAR_TILE_ROWS)
            if (i >= s)
                add_multiple(sums[i], scores[i * AK_CHUNK + s], row, vecs);
        AK_UNROLLED_FOR (j, vecs)
            vec_store(out + s * pitch + j * VEC_LANES, vec_mul(sums[s][j], vec_set(t->scale)));
    }
}

/* Updates `rows` key channels, a whole tile or one, at the given offsets of all the arrays. */
AK_INLINE void update_tile(float *state, const float *u, int64_t pitch, const float *decay,
                           const float *keys, int64_t rows, int64_t vecs)
{
    tile sums;
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (j, vecs)
            sums[i][j] = vec_mul(vec_load(state + i * pitch + j * VEC_LANES), vec_set(decay[i]));
    for (int64_t s = 0; s < AK_CHUNK; s++, u += pitch, keys += PACKED) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, u, vecs);
        if (rows == 1)
            add_multiple(sums[0], keys[0], row, vecs);
        AK_UNROLLED_FOR (i, rows / 4 * 4)
            AK_UNROLLED_FOR (j, vecs)
                sums[i][j] =
                    vec_fma_lane(row[j], vec_quad_load(keys + i / 4 * 4), i % 4, sums[i][j]);
    }
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (j, vecs)
            vec_store(state + i * pitch + j * VEC_LANES, sums[i][j]);
}

AK_INLINE void update_state(const ak_linear_tokens *t, float *state, int64_t column, int64_t vecs,
                            lookahead *ahead)
{
    const int64_t key_dim = t->key_dim;
    const int64_t pitch = t->value_pitch;
    const float *const decay = t->chunk_decay;
    const float *const keys = t->keys_to_end;
    const float *const u = t->v + column;
    int64_t d = 0;
    for (state += column; d + LINEAR_TILE_ROWS <= key_dim; d += LINEAR_TILE_ROWS) {
        if (d % 8 == 0)
            prefetch_some(ahead);
        update_tile(state + d * pitch, u, pitch, decay + d, keys + packed_offset(d),
                    LINEAR_TILE_ROWS, vecs);
    }
    for (; d < key_dim; d++)
        update_tile(state + d * pitch, u, pitch, decay + d, keys + packed_offset(d), 1, vecs);
}

AK_INLINE void run_strip(const ak_linear_tokens *t, float *state, int64_t column, int64_t vecs,
                         lookahead *ahead)
{
    for (int64_t first = 0; t->is_delta && first < AK_CHUNK; first += LINEAR_TILE_ROWS)
        correct_values(t, state, column, first, vecs, ahead);
    for (int64_t query = 0; query < t->queries; query++)
        for (int64_t first = 0; first < AK_CHUNK; first += LINEAR_TILE_ROWS)
            write_outputs(t, state, column, query, first, vecs, ahead);
    update_state(t, state, column, vecs, ahead);
}

/* A strip of one vector has too few sums to hide the FMA's latency, so the last two share. */
AK_INLINE int64_t strip_vecs(int64_t vecs_left)
{
    return vecs_left == LINEAR_TILE_VECS + 1 ? (vecs_left + 1) / 2
                                             : ak_min(vecs_left, LINEAR_TILE_VECS);
}

/* Fills a chunk with tokens that change nothing. */
static void pad_chunk(ak_linear_tokens *t, int64_t count)
{
    for (int64_t s = count; s < AK_CHUNK; s++) {
        t->beta[s] = 0;
        for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
            vec_store(t->k + s * t->key_pitch + d, vec_zero());
            vec_store(t->gates + s * t->key_pitch + d, vec_set(1.0F));
        }
        memset(t->v + s * t->value_pitch, 0, (size_t)t->value_pitch * sizeof(float));
        for (int64_t query = 0; query < t->queries; query++)
            memset(t->q + (query * AK_CHUNK + s) * t->key_pitch, 0,
                   (size_t)t->key_pitch * sizeof(float));
    }
}

static bool run_chunk(ak_linear_tokens *t, int64_t count, float *state, const ak_byte_range *ranges,
                      const ak_byte_range *ranges_end)
{
    pad_chunk(t, count);
    if (!gates_never_grow(t))
        return false;
    decay_keys(t);
    for (int64_t query = 0; query < t->queries; query++) {
        const int64_t rows = query * AK_CHUNK * t->key_pitch;
        reach_back(t, t->q + rows, t->queries_from_start + rows,
                   t->scores + query * AK_CHUNK * AK_CHUNK);
    }
    if (t->is_delta)
        reach_back(t, t->k, t->keys_from_start, t->scores + t->queries * AK_CHUNK * AK_CHUNK);

    lookahead ahead = start_lookahead(t, ranges, ranges_end);
    for (int64_t column = 0, vecs; column < t->columns; column += vecs * VEC_LANES) {
        vecs = strip_vecs(ak_ceil_div(t->columns - column, VEC_LANES));
        if (vecs == LINEAR_TILE_VECS)
            run_strip(t, state, column, LINEAR_TILE_VECS, &ahead);
        else if (LINEAR_TILE_VECS > 3 && vecs == 3)
            run_strip(t, state, column, 3, &ahead);
        else if (LINEAR_TILE_VECS > 2 && vecs == 2)
            run_strip(t, state, column, 2, &ahead);
        else
            run_strip(t, state, column, 1, &ahead);
    }
    return true;
}

#endif
