/* The sequential form on the caller's state, which streams from memory once, in address order. */
#ifndef AK_GENERIC_LINEAR_STEP_H
#define AK_GENERIC_LINEAR_STEP_H

#include "generic/linear/span.h"

#define STEP_COLUMNS INT64_C(8) /* rows of a transposed state whose sums are reduced together */
#define STEP_ROWS INT64_C(4)    /* of those, how many are swept together */
#define STEP_LEAD 4096          /* bytes by which prefetches to L1 lead */

/* A pass over the state, each of which sums its rows weighted by `x`. */
typedef enum {
    PASS_RECALL, /* sum x * gate * S, for the delta rule */
    PASS_UPDATE, /* S = gate * S + k u; sum x * S */
    PASS_READ,   /* sum x * S, for a further query */
} pass_kind;

typedef struct {
    const float *from;
    float *to;
    int64_t from_pitch, to_pitch;
    uintptr_t ahead, pace; /* the next line to prefetch, and the bytes to move on by for each */
    bool is_near;          /* whether those lines are needed soon enough to go to L1 */
    const float *gates, *k, *u, *x;
    float *sums;
} step_pass;

/* Applies a pass to one vector of the state, and returns what `x` weighs. */
AK_INLINE vec pass_vector(pass_kind kind, const step_pass *p, int64_t row, int64_t at,
                          int64_t count, vec gate, vec k, vec u)
{
    if (kind == PASS_READ)
        return load_span(p->to + row * p->to_pitch + at, count);
    const vec decayed = vec_mul(gate, load_span(p->from + row * p->from_pitch + at, count));
    if (kind == PASS_RECALL)
        return decayed;
    const vec updated = vec_fma(k, u, decayed);
    store_span(p->to + row * p->to_pitch + at, updated, count);
    return updated;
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
        u[j] = kind == PASS_UPDATE ? vec_load(p->u + column + j * VEC_LANES) : vec_zero();
        sums[j] = vec_load(p->sums + column + j * VEC_LANES);
    }
    for (int64_t row = first; row < end; row++) {
        prefetch_share(p, vecs);
        const vec gate = vec_set(p->gates[row]);
        const vec k = vec_set(p->k[row]);
        const vec x = vec_set(p->x[row]);
        AK_UNROLLED_FOR (j, vecs)
            sums[j] =
                vec_fma(x, pass_vector(kind, p, row, column + j * VEC_LANES, count, gate, k, u[j]),
                        sums[j]);
    }
    AK_UNROLLED_FOR (j, vecs)
        vec_store(p->sums + column + j * VEC_LANES, sums[j]);
}

AK_INLINE void pass_channels(pass_kind kind, step_pass *p, int64_t key_dim, int64_t columns)
{
    const int64_t widest = LINEAR_STEP_VECS * VEC_LANES;
    for (int64_t column = 0; column < columns; column += VEC_LANES)
        vec_store(p->sums + column, vec_zero());
    /* Tall blocks load and store the sums less often, but must not overtake the prefetches. */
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
    const vec gate = vec_load(p->gates + channel);
    const vec k = vec_load(p->k + channel);
    const vec x = vec_load(p->x + channel);
    AK_UNROLLED_FOR (i, rows) {
        const vec state = pass_vector(kind, p, first + i, channel, count, gate, k, u[i]);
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

/* Whole steps. */

/* Floats from one row of t->sums to the next. Row 0 is u, and the rest are the queries' results. */
AK_INLINE int64_t sums_pitch(const ak_linear_tokens *t) { return ak_round_up(t->columns, 16); }

AK_INLINE void aim_at_key(step_pass *p, const ak_linear_tokens *t)
{
    p->x = p->k;
    p->sums = t->sums;
}

AK_INLINE void aim_at_query(step_pass *p, const ak_linear_tokens *t, int64_t token, int64_t query)
{
    p->x = row_of(&t->q, query, token);
    p->sums = t->sums + (query + 1) * sums_pitch(t);
}

/* Turns `lanes` recalled values into u. */
AK_INLINE void correct_value(float *recalled, const float *v, float beta, int64_t lanes)
{
    const vec error = vec_sub(load_span(v, lanes), load_span(recalled, lanes));
    store_span(recalled, vec_mul(vec_set(beta), error), lanes);
}

/* The delta rule needs every row before it can update one. Its second pass finds them in cache. */
AK_INLINE void step_by_channels(step_pass *p, const ak_linear_tokens *t, int64_t token,
                                const float *v, int64_t columns)
{
    if (t->is_delta) {
        aim_at_key(p, t);
        pass_channels(PASS_RECALL, p, t->key_dim, columns);
        for (int64_t c = 0; c < columns; c += VEC_LANES)
            correct_value(p->sums + c, v + c, t->beta[token], VEC_LANES);
    }
    aim_at_query(p, t, token, 0);
    pass_channels(PASS_UPDATE, p, t->key_dim, columns);
    for (int64_t query = 1; query < t->queries; query++) {
        aim_at_query(p, t, token, query);
        pass_channels(PASS_READ, p, t->key_dim, columns);
    }
}

/* Columns are independent, so all passes over a block of them run while it is in L1. */
AK_INLINE void step_column_block(step_pass *p, const ak_linear_tokens *t, int64_t token,
                                 const float *v, int64_t first, int64_t rows)
{
    if (t->is_delta) {
        aim_at_key(p, t);
        pass_column_block(PASS_RECALL, p, first, rows, t->key_dim);
        const int64_t lanes = ak_min(rows, VEC_LANES);
        for (int64_t c = first; c < first + rows; c += lanes)
            correct_value(p->sums + c, v + c, t->beta[token], lanes);
    }
    aim_at_query(p, t, token, 0);
    pass_column_block(PASS_UPDATE, p, first, rows, t->key_dim);
    for (int64_t query = 1; query < t->queries; query++) {
        aim_at_query(p, t, token, query);
        pass_column_block(PASS_READ, p, first, rows, t->key_dim);
    }
}

AK_INLINE void step_by_columns(step_pass *p, const ak_linear_tokens *t, int64_t token,
                               const float *v, int64_t columns)
{
    int64_t first = 0;
    for (; first + STEP_COLUMNS <= columns; first += STEP_COLUMNS)
        step_column_block(p, t, token, v, first, STEP_COLUMNS);
    for (; first < columns; first++)
        step_column_block(p, t, token, v, first, 1);
}

AK_INLINE void scale_outputs(const ak_linear_tokens *t, int64_t token)
{
    const vec scale = vec_set(t->scale);
    const int64_t columns = t->columns;
    for (int64_t query = 0; query < t->queries; query++) {
        const float *sums = t->sums + (query + 1) * sums_pitch(t);
        float *out = row_of(&t->out, query, token);
        for (int64_t c = 0; c < columns; c += VEC_LANES)
            vec_store(out + c, vec_mul(vec_load(sums + c), scale));
    }
}

/* A state that is swept once is prefetched just ahead of the loads. With more sweeps, the next
 * state is prefetched over all of them, so that memory stays busy while they run in cache. */
AK_INLINE step_pass start_passes(const ak_linear_tokens *t, const ak_linear_state *s)
{
    const int64_t passes = t->count * (t->queries + t->is_delta);
    const bool is_near = (s->transposed ? t->count : passes) == 1;
    return (step_pass){.from = s->from,
                       .to = s->to,
                       .from_pitch = s->from_pitch,
                       .to_pitch = s->to_pitch,
                       .ahead = is_near ? (uintptr_t)s->from + STEP_LEAD : s->next,
                       .pace = (uint32_t)AK_CACHE_LINE / (uint32_t)ak_min(passes, AK_CACHE_LINE),
                       .is_near = is_near};
}

static void step_state(const ak_linear_tokens *t, const ak_linear_state *s)
{
    step_pass p = start_passes(t, s);
    for (int64_t token = 0; token < t->count; token++) {
        const float *v = row_of(&t->v, 0, token);
        p.gates = row_of(&t->gates, 0, token);
        p.k = row_of(&t->k, 0, token);
        p.u = t->is_delta ? t->sums : v;
        if (s->transposed)
            step_by_columns(&p, t, token, v, t->columns);
        else
            step_by_channels(&p, t, token, v, t->columns);
        scale_outputs(t, token);
        p.from = p.to;
        p.from_pitch = p.to_pitch;
    }
}

#endif
