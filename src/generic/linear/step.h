/* The sequential form: one token, with the state streamed from memory once, in address order. */
#ifndef AK_GENERIC_LINEAR_STEP_H
#define AK_GENERIC_LINEAR_STEP_H

#include "core/linear_kernels.h"
#include "generic/linear/span.h"

#define STEP_ROWS INT64_C(4)     /* in a block: their gate, k and q take 12 registers */
#define STEP_COLUMNS INT64_C(8)  /* rows of a transposed state whose sums are reduced together */
#define STEP_AHEAD INT64_C(8192) /* bytes by which prefetches lead */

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
    int64_t ahead; /* bytes from an element that is read to one that is prefetched */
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

/* Prefetches as many bytes as `rows` vectors hold, so that a block covers its own size. Going in
 * address order, not row by row as the loads do, makes memory a third faster. */
AK_INLINE void prefetch_share(const step_pass *p, int64_t first, int64_t rows, int64_t at)
{
    const uintptr_t share = (uintptr_t)(p->from + first * p->from_pitch) +
                            (uintptr_t)(p->ahead + at * rows * (int64_t)sizeof(float));
    AK_UNROLLED_FOR (i, rows * VEC_LANES * (int64_t)sizeof(float) / AK_CACHE_LINE)
        prefetch_at(share + (uintptr_t)(i * AK_CACHE_LINE));
}

/* Rows are key channels: gates, k and x are scalars, and the sums are vectors. */

typedef struct {
    vec gates[STEP_ROWS], k[STEP_ROWS], x[STEP_ROWS];
} channel_factors;

AK_INLINE void pass_channels_at(pass_kind kind, const step_pass *p, const channel_factors *factors,
                                int64_t first, int64_t rows, int64_t column, int64_t count)
{
    const vec u = vec_load(p->u + column);
    vec sum = vec_load(p->sums + column);
    AK_UNROLLED_FOR (i, rows) {
        const vec state =
            pass_vector(kind, p, first + i, column, count, factors->gates[i], factors->k[i], u);
        sum = vec_fma(factors->x[i], state, sum);
    }
    vec_store(p->sums + column, sum);
}

AK_INLINE void pass_channel_block(pass_kind kind, const step_pass *p, int64_t first, int64_t rows,
                                  int64_t columns)
{
    channel_factors factors;
    AK_UNROLLED_FOR (i, rows) {
        factors.gates[i] = vec_set(p->gates[first + i]);
        factors.k[i] = vec_set(p->k[first + i]);
        factors.x[i] = vec_set(p->x[first + i]);
    }
    int64_t column = 0;
    for (; column + VEC_LANES <= columns; column += VEC_LANES) {
        prefetch_share(p, first, rows, column);
        pass_channels_at(kind, p, &factors, first, rows, column, VEC_LANES);
    }
    if (column < columns)
        pass_channels_at(kind, p, &factors, first, rows, column, columns - column);
}

AK_INLINE void pass_channels(pass_kind kind, const step_pass *p, int64_t key_dim, int64_t columns)
{
    for (int64_t column = 0; column < columns; column += VEC_LANES)
        vec_store(p->sums + column, vec_zero());
    int64_t first = 0;
    for (; first + STEP_ROWS <= key_dim; first += STEP_ROWS)
        pass_channel_block(kind, p, first, STEP_ROWS, columns);
    for (; first < key_dim; first++)
        pass_channel_block(kind, p, first, 1, columns);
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

AK_INLINE void pass_few_columns(pass_kind kind, const step_pass *p, vec *sums, int64_t first,
                                int64_t rows, int64_t key_dim)
{
    vec u[STEP_ROWS];
    AK_UNROLLED_FOR (i, rows)
        u[i] = vec_set(p->u[first + i]);
    int64_t channel = 0;
    for (; channel + VEC_LANES <= key_dim; channel += VEC_LANES) {
        if (kind == PASS_UPDATE)
            prefetch_share(p, first, rows, channel);
        pass_columns_at(kind, p, u, sums, first, rows, channel, VEC_LANES);
    }
    if (channel < key_dim)
        pass_columns_at(kind, p, u, sums, first, rows, channel, key_dim - channel);
}

AK_INLINE void pass_column_block(pass_kind kind, const step_pass *p, int64_t first, int64_t rows,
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

/* The whole step. */

AK_INLINE step_pass start_pass(const ak_linear_tokens *t, int64_t token, const ak_linear_state *s)
{
    return (step_pass){.from = s->from,
                       .to = s->to,
                       .from_pitch = s->from_pitch,
                       .to_pitch = s->to_pitch,
                       .ahead = STEP_AHEAD,
                       .gates = t->gates + token * t->key_pitch,
                       .k = t->k + token * t->key_pitch,
                       .u = t->v + token * t->value_pitch,
                       .x = t->k + token * t->key_pitch,
                       .sums = t->out + token * t->value_pitch};
}

AK_INLINE void aim_at_query(step_pass *p, const ak_linear_tokens *t, int64_t token, int64_t query)
{
    p->x = t->q + (query * AK_CHUNK + token) * t->key_pitch;
    p->sums = t->out + (query * AK_CHUNK + token) * t->value_pitch;
}

/* The delta rule needs every row before it can update one. Its second pass finds the state in
 * cache, and so fetches the next one meanwhile. */
static void step_by_channels(const ak_linear_tokens *t, int64_t token, const ak_linear_state *s)
{
    step_pass p = start_pass(t, token, s);
    if (t->is_delta) {
        pass_channels(PASS_RECALL, &p, t->key_dim, t->columns);
        float *v = t->v + token * t->value_pitch;
        const vec beta = vec_set(t->beta[token]);
        for (int64_t c = 0; c < t->columns; c += VEC_LANES)
            vec_store(v + c, vec_mul(beta, vec_sub(vec_load(v + c), vec_load(p.sums + c))));
        p.ahead = s->next;
    }
    aim_at_query(&p, t, token, 0);
    pass_channels(PASS_UPDATE, &p, t->key_dim, t->columns);
    for (int64_t query = 1; query < t->queries; query++) {
        aim_at_query(&p, t, token, query);
        pass_channels(PASS_READ, &p, t->key_dim, t->columns);
    }
}

/* Columns are independent, so all passes over a block of them run while it is in L1. */
AK_INLINE void step_column_block(const ak_linear_tokens *t, int64_t token, const ak_linear_state *s,
                                 int64_t first, int64_t rows)
{
    step_pass p = start_pass(t, token, s);
    if (t->is_delta) {
        pass_column_block(PASS_RECALL, &p, first, rows, t->key_dim);
        float *v = t->v + token * t->value_pitch + first;
        const float beta = t->beta[token];
        const int64_t lanes = ak_min(rows, VEC_LANES);
        for (int64_t c = 0; c < rows; c += lanes) {
            const vec error =
                vec_sub(load_span(v + c, lanes), load_span(p.sums + first + c, lanes));
            store_span(v + c, vec_mul(vec_set(beta), error), lanes);
        }
    }
    aim_at_query(&p, t, token, 0);
    pass_column_block(PASS_UPDATE, &p, first, rows, t->key_dim);
    for (int64_t query = 1; query < t->queries; query++) {
        aim_at_query(&p, t, token, query);
        pass_column_block(PASS_READ, &p, first, rows, t->key_dim);
    }
}

static void step_by_columns(const ak_linear_tokens *t, int64_t token, const ak_linear_state *s)
{
    int64_t first = 0;
    for (; first + STEP_COLUMNS <= t->columns; first += STEP_COLUMNS)
        step_column_block(t, token, s, first, STEP_COLUMNS);
    for (; first < t->columns; first++)
        step_column_block(t, token, s, first, 1);
}

static void run_step(const ak_linear_tokens *t, int64_t token, const ak_linear_state *state)
{
    if (state->transposed)
        step_by_columns(t, token, state);
    else
        step_by_channels(t, token, state);
    const vec scale = vec_set(t->scale);
    const int64_t columns = t->columns;
    for (int64_t query = 0; query < t->queries; query++) {
        float *out = t->out + (query * AK_CHUNK + token) * t->value_pitch;
        for (int64_t c = 0; c < columns; c += VEC_LANES)
            vec_store(out + c, vec_mul(vec_load(out + c), scale));
    }
}

#endif
