/* A state in scratch, as strips of columns that are one register tile wide. */
#ifndef AK_GENERIC_LINEAR_STRIP_H
#define AK_GENERIC_LINEAR_STRIP_H

#include "generic/linear/pass.h"
#include "generic/tile_fma.h"

/* Its rows, and those of u, are `vecs` vectors long and as far apart. */
typedef struct {
    float *state, *u;
    int64_t column;
} strip;

typedef vec tile[LINEAR_TILE_ROWS][LINEAR_TILE_VECS];

/* A strip of one vector has too few sums to hide the FMA's latency, so the last two share. */
static int64_t strip_width(int64_t columns)
{
    const int64_t vecs = ak_ceil_div(columns, VEC_LANES);
    return VEC_LANES *
           (vecs == LINEAR_TILE_VECS + 1 ? (vecs + 1) / 2 : ak_min(vecs, LINEAR_TILE_VECS));
}

/* Calls `body` with a strip's vectors as a constant last argument. */
#define WITH_CONSTANT_VECS(vecs, body, ...)                                                        \
    ((vecs) == LINEAR_TILE_VECS            ? (body)(__VA_ARGS__, LINEAR_TILE_VECS)                 \
     : (vecs) == 3 && LINEAR_TILE_VECS > 3 ? (body)(__VA_ARGS__, 3)                                \
     : (vecs) == 2 && LINEAR_TILE_VECS > 2 ? (body)(__VA_ARGS__, 2)                                \
                                           : (body)(__VA_ARGS__, 1))

AK_INLINE void store_vecs(float *to, const vec *from, int64_t vecs)
{
    AK_UNROLLED_FOR (j, vecs)
        vec_store(to + j * VEC_LANES, from[j]);
}

AK_INLINE void add_multiple(vec *sums, float factor, const vec *row, int64_t vecs)
{
    AK_UNROLLED_FOR (j, vecs)
        sums[j] = vec_accumulate(row[j], vec_set(factor), sums[j]);
}

static void copy_strip(float *to, int64_t to_pitch, const float *from, int64_t from_pitch,
                       int64_t rows, int64_t width)
{
    for (int64_t i = 0; i < rows; i++, to += to_pitch, from += from_pitch)
        AK_UNROLLED_FOR (j, LINEAR_TILE_VECS)
            if (j == 0 || j * VEC_LANES < width)
                vec_store(to + j * VEC_LANES, vec_load(from + j * VEC_LANES));
}

/* One pass of the sequential form over a strip, with its sums in registers. */
AK_INLINE void pass_strip(pass_kind kind, vec *sums, float *state, const ak_linear_tokens *t,
                          int64_t token, const vec *u, const float *x, int64_t vecs)
{
    const float *gates = row_of(kind == PASS_SPLIT_UPDATE ? &t->high_gates : &t->gates, 0, token);
    const float *low_gates = row_of(&t->low_gates, 0, token);
    const float *k = row_of(&t->k, 0, token);
    const int64_t key_dim = t->key_dim;
    AK_UNROLLED_FOR (j, vecs)
        sums[j] = vec_zero();
    for (int64_t d = 0; d < key_dim; d++, state += vecs * VEC_LANES) {
        vec row[LINEAR_TILE_VECS];
        load_vecs(row, state, vecs);
        if (kind != PASS_READ)
            AK_UNROLLED_FOR (j, vecs)
                row[j] = kind == PASS_SPLIT_UPDATE
                             ? apply_split_gate(vec_set(gates[d]), vec_set(low_gates[d]), row[j],
                                                vec_mul(vec_set(k[d]), u[j]))
                             : vec_mul(row[j], vec_set(gates[d]));
        if (kind == PASS_UPDATE)
            add_multiple(row, k[d], u, vecs);
        if (updates(kind))
            store_vecs(state, row, vecs);
        add_multiple(sums, x[d], row, vecs);
    }
}

/* Takes a strip through the tokens one by one, while it is in L1. */
AK_INLINE void step_strip_as(const ak_linear_tokens *t, strip s, bool splits_gates, int64_t vecs)
{
    for (int64_t token = 0; token < t->count; token++) {
        vec u[LINEAR_TILE_VECS];
        vec sums[LINEAR_TILE_VECS];
        load_vecs(u, row_of(&t->v, 0, token) + s.column, vecs);
        if (t->is_delta) {
            pass_strip(PASS_RECALL, sums, s.state, t, token, u, row_of(&t->k, 0, token), vecs);
            AK_UNROLLED_FOR (j, vecs)
                u[j] = vec_mul(vec_set(t->beta[token]), vec_sub(u[j], sums[j]));
        }
        for (int64_t query = 0; query < t->queries; query++) {
            const float *q = row_of(&t->q, query, token);
            if (query > 0)
                pass_strip(PASS_READ, sums, s.state, t, token, u, q, vecs);
            else if (splits_gates)
                pass_strip(PASS_SPLIT_UPDATE, sums, s.state, t, token, u, q, vecs);
            else
                pass_strip(PASS_UPDATE, sums, s.state, t, token, u, q, vecs);
            AK_UNROLLED_FOR (j, vecs)
                sums[j] = vec_mul(sums[j], vec_set(t->scale));
            store_vecs(row_of(&t->out, query, token) + s.column, sums, vecs);
        }
    }
}

static AK_OUT_OF_LINE void step_strip(const ak_linear_tokens *t, strip s, bool splits_gates,
                                      int64_t vecs)
{
    WITH_CONSTANT_VECS(vecs, step_strip_as, t, s, splits_gates);
}

#endif
