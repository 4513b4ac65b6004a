/* One pass of the sequential form over the caller's state, in address order. */
#ifndef AK_GENERIC_LINEAR_PASS_H
#define AK_GENERIC_LINEAR_PASS_H

#include "generic/linear/near_one.h"

#define STEP_COLUMNS INT64_C(8) /* rows of a transposed state whose sums are reduced together */
#define STEP_ROWS INT64_C(4)    /* of those, how many are swept together */

/* Streaming parts of lines to several rows in turn takes twice as long as copying them afterwards.
 */
#define STREAMS_ROWS_TOGETHER (VEC_LANES * (int64_t)sizeof(float) == AK_CACHE_LINE)

/* A pass over the state, each of which sums its rows weighted by `x`. */
typedef enum {
    PASS_RECALL,       /* sum x * gate * S, for the delta rule */
    PASS_UPDATE,       /* S = gate * S + k u; sum x * S */
    PASS_SPLIT_UPDATE, /* the same, with gates that are split */
    PASS_READ,         /* sum x * S, for a further query */
} pass_kind;

typedef struct {
    const float *from;
    float *to;
    int64_t from_pitch, to_pitch;
    uintptr_t ahead, pace; /* the next line to prefetch, and the bytes to move on by for each */
    bool is_near;          /* whether those lines are needed soon enough to go to L1 */
    const float *gates, *high_gates, *low_gates, *k, *u, *x;
    float *sums;
    float *copy; /* see ak_linear_state */
    int64_t copy_pitch;
    bool has_copy; /* a constant */
} step_pass;

AK_INLINE bool updates(pass_kind kind) { return kind == PASS_UPDATE || kind == PASS_SPLIT_UPDATE; }

/* What a pass takes from one key channel, or from a vector of them. */
typedef struct {
    vec gate, low_gate, k;
} channel_terms;

AK_INLINE channel_terms terms_at(pass_kind kind, const step_pass *p, int64_t channel, bool is_one)
{
    const bool is_split = kind == PASS_SPLIT_UPDATE;
    const float *gate = (is_split ? p->high_gates : p->gates) + channel;
    const float *low_gate = is_split ? p->low_gates + channel : gate;
    const float *k = p->k + channel;
    return is_one ? (channel_terms){vec_set(*gate), vec_set(*low_gate), vec_set(*k)}
                  : (channel_terms){vec_load(gate), vec_load(low_gate), vec_load(k)};
}

/* Applies a pass to one vector of the state, and returns what `x` weighs. */
AK_INLINE vec pass_vector(pass_kind kind, const step_pass *p, int64_t row, int64_t at,
                          int64_t count, const channel_terms *c, vec u)
{
    if (kind == PASS_READ)
        return load_span(p->to + row * p->to_pitch + at, count);
    const vec state = load_span(p->from + row * p->from_pitch + at, count);
    if (kind == PASS_RECALL)
        return vec_mul(c->gate, state);
    const vec updated = kind == PASS_UPDATE
                            ? vec_fma(c->k, u, vec_mul(c->gate, state))
                            : apply_split_gate(c->gate, c->low_gate, state, vec_mul(c->k, u));
    store_span(p->to + row * p->to_pitch + at, updated, count);
    return updated;
}

AK_INLINE void copy_vector(pass_kind kind, const step_pass *p, int64_t row, int64_t at, vec state)
{
    if (p->has_copy && updates(kind))
        stream_span(p->copy + row * p->copy_pitch + at, state);
}

/* Prefetches as many bytes as `vecs` vectors hold, or this pass's part of them. Going in address
 * order, whatever the order of the loads, makes memory a third faster. */
AK_INLINE void prefetch_share(step_pass *p, int64_t vecs)
{
    const int64_t bytes = vecs * VEC_LANES * (int64_t)sizeof(float);
    const int64_t lines = (bytes + AK_CACHE_LINE / 2) / AK_CACHE_LINE;
    if (p->is_near)
        AK_UNROLLED_FOR (i, lines)
            ak_prefetch(p->ahead + (uintptr_t)(i * AK_CACHE_LINE));
    else /* two passes or more share the work */
        AK_UNROLLED_FOR (i, (lines + 1) / 2)
            ak_prefetch_far(p->ahead + (uintptr_t)(i * AK_CACHE_LINE));
    p->ahead += (uintptr_t)bytes * p->pace / AK_CACHE_LINE;
}

/* Rows are key channels: gates, k and x are scalars, and the sums are vectors. */

/* Rows `first` to `end`, by `vecs` vectors of `count` floats each. */
AK_INLINE void pass_channel_block(pass_kind kind, step_pass *p, int64_t first, int64_t end,
                                  int64_t column, int64_t vecs, int64_t count)
{
    vec u[LINEAR_STEP_VECS];
    vec sums[LINEAR_STEP_VECS];
    AK_UNROLLED_FOR (j, vecs) {
        u[j] = updates(kind) ? vec_load(p->u + column + j * VEC_LANES) : vec_zero();
        sums[j] = vec_load(p->sums + column + j * VEC_LANES);
    }
    for (int64_t row = first; row < end; row++) {
        prefetch_share(p, vecs);
        const channel_terms terms = terms_at(kind, p, row, true);
        const vec x = vec_set(p->x[row]);
        AK_UNROLLED_FOR (j, vecs) {
            const int64_t at = column + j * VEC_LANES;
            const vec state = pass_vector(kind, p, row, at, count, &terms, u[j]);
            copy_vector(kind, p, row, at, state);
            sums[j] = vec_fma(x, state, sums[j]);
        }
    }
    AK_UNROLLED_FOR (j, vecs)
        vec_store(p->sums + column + j * VEC_LANES, sums[j]);
}

AK_INLINE void pass_channels(pass_kind kind, step_pass *p, int64_t key_dim, int64_t columns)
{
    const int64_t widest = LINEAR_STEP_VECS * VEC_LANES;
    for (int64_t column = 0; column < columns; column += VEC_LANES)
        vec_store(p->sums + column, vec_zero());
    /* Tall channel blocks load and store the sums less often, but must not overtake the prefetches.
     */
    const int64_t rows = p->is_near && columns > widest ? 8 : 32;
    for (int64_t first = 0; first < key_dim; first += rows) {
        const int64_t end = ak_min(first + rows, key_dim);
        int64_t column = 0;
        for (; column + widest <= columns; column += widest)
            pass_channel_block(kind, p, first, end, column, LINEAR_STEP_VECS, VEC_LANES);
        AK_UNROLLED_FOR (halvings, __builtin_ctzll(LINEAR_STEP_VECS)) {
            const int64_t vecs = LINEAR_STEP_VECS / 2 >> halvings;
            if (column + vecs * VEC_LANES <= columns) {
                pass_channel_block(kind, p, first, end, column, vecs, VEC_LANES);
                column += vecs * VEC_LANES;
            }
        }
        if (column < columns)
            pass_channel_block(kind, p, first, end, column, 1, columns - column);
    }
}

/* Rows are value columns: u is a scalar, and the sums are dot products. */

AK_INLINE void pass_columns_at(pass_kind kind, const step_pass *p, const vec *u, vec *sums,
                               int64_t first, int64_t rows, int64_t channel, int64_t count)
{
    const channel_terms terms = terms_at(kind, p, channel, false);
    const vec x = vec_load(p->x + channel);
    AK_UNROLLED_FOR (i, rows) {
        const vec state = pass_vector(kind, p, first + i, channel, count, &terms, u[i]);
        if (STREAMS_ROWS_TOGETHER)
            copy_vector(kind, p, first + i, channel, state);
        /* An infinite u or gate makes NaN in the lanes past the row's end. */
        sums[i] = vec_fma(x, count < VEC_LANES ? keep_span(state, count) : state, sums[i]);
    }
}

AK_INLINE void pass_few_columns(pass_kind kind, step_pass *p, vec *sums, int64_t first,
                                int64_t rows, int64_t key_dim)
{
    vec u[STEP_ROWS];
    AK_UNROLLED_FOR (i, rows)
        u[i] = vec_set(p->u[first + i]);
    int64_t channel = 0;
    for (; channel + VEC_LANES <= key_dim; channel += VEC_LANES) {
        prefetch_share(p, rows);
        pass_columns_at(kind, p, u, sums, first, rows, channel, VEC_LANES);
    }
    if (channel < key_dim) {
        prefetch_share(p, rows);
        pass_columns_at(kind, p, u, sums, first, rows, channel, key_dim - channel);
    }
}

AK_INLINE void pass_column_block(pass_kind kind, step_pass *p, int64_t first, int64_t rows,
                                 int64_t key_dim)
{
    vec sums[STEP_COLUMNS];
    AK_UNROLLED_FOR (i, STEP_COLUMNS)
        sums[i] = vec_zero();
    pass_few_columns(kind, p, sums, first, rows == 1 ? 1 : STEP_ROWS, key_dim);
    if (rows == STEP_COLUMNS)
        pass_few_columns(kind, p, sums + STEP_ROWS, first + STEP_ROWS, STEP_ROWS, key_dim);
    /* A lone row is summed like the rest, so that bits do not depend on the range of columns. */
    float totals[STEP_COLUMNS];
    vec_store_sums8(totals, sums);
    AK_UNROLLED_FOR (i, rows)
        p->sums[first + i] = totals[i];
}

#endif
