/* The sequential form on the caller's state, which streams from memory once, in address order. */
#ifndef AK_GENERIC_LINEAR_STEP_H
#define AK_GENERIC_LINEAR_STEP_H

#include "generic/linear/pass.h"

#define STEP_LEAD 4096 /* bytes by which prefetches to L1 lead */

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
AK_INLINE void step_by_channels(pass_kind update, step_pass *p, const ak_linear_tokens *t,
                                int64_t token, const float *v, int64_t columns)
{
    if (t->is_delta) {
        aim_at_key(p, t);
        pass_channels(PASS_RECALL, p, t->key_dim, columns);
        for (int64_t c = 0; c < columns; c += VEC_LANES)
            correct_value(p->sums + c, v + c, t->beta[token], VEC_LANES);
    }
    aim_at_query(p, t, token, 0);
    pass_channels(update, p, t->key_dim, columns);
    for (int64_t query = 1; query < t->queries; query++) {
        aim_at_query(p, t, token, query);
        pass_channels(PASS_READ, p, t->key_dim, columns);
    }
}

AK_INLINE void copy_column_block(const step_pass *p, int64_t first, int64_t rows, int64_t key_dim)
{
    for (int64_t row = first; row < first + rows; row++)
        for (int64_t d = 0; d < key_dim; d += VEC_LANES)
            stream_span(p->copy + row * p->copy_pitch + d, vec_load(p->to + row * p->to_pitch + d));
}

/* Columns are independent, so all passes over a column block run while it is in L1. */
AK_INLINE void step_column_block(pass_kind update, step_pass *p, const ak_linear_tokens *t,
                                 int64_t token, const float *v, int64_t first, int64_t rows)
{
    if (t->is_delta) {
        aim_at_key(p, t);
        pass_column_block(PASS_RECALL, p, first, rows, t->key_dim);
        const int64_t lanes = ak_min(rows, VEC_LANES);
        for (int64_t c = first; c < first + rows; c += lanes)
            correct_value(p->sums + c, v + c, t->beta[token], lanes);
    }
    aim_at_query(p, t, token, 0);
    pass_column_block(update, p, first, rows, t->key_dim);
    for (int64_t query = 1; query < t->queries; query++) {
        aim_at_query(p, t, token, query);
        pass_column_block(PASS_READ, p, first, rows, t->key_dim);
    }
    if (p->has_copy && !STREAMS_ROWS_TOGETHER)
        copy_column_block(p, first, rows, t->key_dim);
}

AK_INLINE void step_by_columns(pass_kind update, step_pass *p, const ak_linear_tokens *t,
                               int64_t token, const float *v, int64_t columns)
{
    int64_t first = 0;
    for (; first + STEP_COLUMNS <= columns; first += STEP_COLUMNS)
        step_column_block(update, p, t, token, v, first, STEP_COLUMNS);
    for (; first < columns; first++)
        step_column_block(update, p, t, token, v, first, 1);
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
    const int64_t passes = s->lead_tokens * (t->queries + t->is_delta);
    const bool is_near = (s->transposed ? s->lead_tokens : passes) == 1;
    return (step_pass){.from = s->from,
                       .to = s->to,
                       .from_pitch = s->from_pitch,
                       .to_pitch = s->to_pitch,
                       .copy = s->copy,
                       .copy_pitch = s->copy_pitch,
                       .ahead = is_near ? (uintptr_t)s->from + STEP_LEAD : s->next,
                       .pace = (uint32_t)AK_CACHE_LINE / (uint32_t)ak_min(passes, AK_CACHE_LINE),
                       .is_near = is_near};
}

AK_INLINE void step_state_as(pass_kind update, bool has_copy, const ak_linear_tokens *t,
                             const ak_linear_state *s)
{
    step_pass p = start_passes(t, s);
    p.has_copy = has_copy;
    for (int64_t token = 0; token < t->count; token++) {
        const float *v = row_of(&t->v, 0, token);
        p.gates = row_of(&t->gates, 0, token);
        p.high_gates = row_of(&t->high_gates, 0, token);
        p.low_gates = row_of(&t->low_gates, 0, token);
        p.k = row_of(&t->k, 0, token);
        p.u = t->is_delta ? t->sums : v;
        if (s->transposed)
            step_by_columns(update, &p, t, token, v, t->columns);
        else
            step_by_channels(update, &p, t, token, v, t->columns);
        scale_outputs(t, token);
        p.from = p.to;
        p.from_pitch = p.to_pitch;
    }
}

static AK_OUT_OF_LINE void step_state_plain(const ak_linear_tokens *t, const ak_linear_state *s)
{
    step_state_as(PASS_UPDATE, false, t, s);
}

static AK_OUT_OF_LINE void step_state_split(const ak_linear_tokens *t, const ak_linear_state *s)
{
    step_state_as(PASS_SPLIT_UPDATE, false, t, s);
}

static AK_OUT_OF_LINE void step_state_with_copy(const ak_linear_tokens *t, const ak_linear_state *s,
                                                bool splits_gates)
{
    if (splits_gates)
        step_state_as(PASS_SPLIT_UPDATE, true, t, s);
    else
        step_state_as(PASS_UPDATE, true, t, s);
}

AK_INLINE void step_state(const ak_linear_tokens *t, const ak_linear_state *s, bool splits_gates)
{
    if (CAN_STREAM && s->copy)
        step_state_with_copy(t, s, splits_gates);
    else
        (splits_gates ? step_state_split : step_state_plain)(t, s);
}

#endif
