/* A gate of 0 clears its row of the state, whatever that holds. Multiplying does the same unless
 * the row is NaN or infinite, so the sequential form zeroes such rows first, and a chunk that could
 * meet one takes that form. */
#ifndef AK_GENERIC_LINEAR_RESET_H
#define AK_GENERIC_LINEAR_RESET_H

#include <math.h>

#include "generic/linear/step.h"
#include "generic/linear/strip.h"

AK_INLINE bool has_zero(const float *gates, int64_t count)
{
    vec least = vec_set(1);
    int64_t d = 0;
    for (; d + VEC_LANES <= count; d += VEC_LANES)
        least = vec_select(vec_eq(vec_load(gates + d), vec_zero()), vec_zero(), least);
    bool found = !vec_mask_all(vec_lt(vec_zero(), least));
    for (; d < count; d++)
        found |= gates[d] == 0;
    return found;
}

/* For prepared tokens. */
AK_INLINE bool has_reset(const ak_linear_tokens *t)
{
    bool found = false;
    for (int64_t i = 0; i < t->count; i++)
        found |= t->gate_per_head ? t->head_gates[i] == 0
                                  : has_zero(row_of(&t->gates, 0, i), t->key_dim);
    return found;
}

/* Up to a whole vector. */
static bool are_finite(const float *x, int64_t count)
{
    vec_mask finite = vec_le(vec_zero(), vec_zero());
    for (int64_t i = 0; i < count; i += VEC_LANES)
        finite = vec_mask_and(finite, vec_lt(vec_abs(vec_load(x + i)), vec_set(INFINITY)));
    return vec_mask_all(finite);
}

static AK_OUT_OF_LINE bool chunk_is_finite(const ak_linear_tokens *t, const float *strips)
{
    bool finite = are_finite(strips, t->key_dim * ak_round_up(t->columns, VEC_LANES));
    for (int64_t i = 0; finite && i < t->count; i++)
        finite = are_finite(row_of(&t->k, 0, i), t->key_dim) &&
                 are_finite(row_of(&t->v, 0, i), t->columns) &&
                 (!t->is_delta || isfinite(t->beta[i]));
    return finite;
}

/* For a chunk whose gates are folded: whether the matrix form is sure to honour its resets. */
AK_INLINE bool multiplying_resets(const ak_linear_tokens *t, const float *strips)
{
    return !has_zero(t->chunk_decay, t->gate_per_head ? 1 : t->key_dim) || !has_reset(t) ||
           chunk_is_finite(t, strips);
}

static ak_linear_tokens one_token(const ak_linear_tokens *t, int64_t token)
{
    ak_linear_tokens one = *t;
    ak_token_rows *rows[] = {&one.q,   &one.k,          &one.gates,    &one.v,
                             &one.out, &one.high_gates, &one.low_gates};
    for (int64_t i = 0; i < AK_COUNT_OF(rows); i++)
        rows[i]->first += token * rows[i]->pitch;
    one.count = 1;
    one.beta[0] = t->is_delta ? t->beta[token] : 0;
    return one;
}

/* step_state, for tokens with a reset among them. */
static AK_OUT_OF_LINE void step_state_with_resets(const ak_linear_tokens *t, ak_linear_state s,
                                                  bool splits_gates)
{
    const int64_t rows = s.transposed ? t->columns : t->key_dim;
    const int64_t width = s.transposed ? t->key_dim : t->columns;
    for (int64_t row = 0; s.from != s.to && row < rows; row++)
        memcpy(s.to + row * s.to_pitch, s.from + row * s.from_pitch, (size_t)width * sizeof(float));
    s.from = s.to;
    s.from_pitch = s.to_pitch;
    for (int64_t token = 0; token < t->count; token++) {
        const ak_linear_tokens one = one_token(t, token);
        for (int64_t d = 0; d < t->key_dim; d++)
            for (int64_t c = 0; one.gates.first[d] == 0 && c < t->columns; c++)
                s.to[s.transposed ? c * s.to_pitch + d : d * s.to_pitch + c] = 0;
        step_state(&one, &s, splits_gates);
    }
}

/* The same for step_strip. */
static AK_OUT_OF_LINE void step_strip_with_resets(const ak_linear_tokens *t, strip s,
                                                  bool splits_gates, int64_t vecs)
{
    for (int64_t token = 0; token < t->count; token++) {
        const ak_linear_tokens one = one_token(t, token);
        for (int64_t d = 0; d < t->key_dim; d++)
            if (one.gates.first[d] == 0)
                memset(s.state + d * vecs * VEC_LANES, 0,
                       (size_t)(vecs * VEC_LANES) * sizeof(float));
        step_strip(&one, s, splits_gates, vecs);
    }
}

#endif
