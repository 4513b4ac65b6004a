/* Gates near 1 in magnitude, under which a state remembers so many tokens that a rounding which
 * always leans the same way would add up. There are two such roundings: that of the multiplier,
 * when it comes from a log or a product, and that of multiplier * state.
 *
 * So such a gate is split, as SCRAMBLE * high + low, and the state becomes
 *
 *   SCRAMBLE * (high * S) + (low * S + k u)
 *
 * The parts hold twice a float's bits. Both roundings at the state's size follow a product with an
 * irregular factor, so they lean no way even where k u has few bits, as from bf16. */
#ifndef AK_GENERIC_LINEAR_NEAR_ONE_H
#define AK_GENERIC_LINEAR_NEAR_ONE_H

#include <math.h>

#include "generic/activations.h"
#include "generic/linear/span.h"

/* The range of |gate| - 1, or of its log, that counts as near. Below it a state remembers under 128
 * tokens, and above it overflows within 300. */
#define LEAST_NEAR_ONE (-0x1p-7F)
#define MOST_NEAR_ONE 0.35F

/* Its distance from 1 is the share of a lean that is left, and the first rounding takes every
 * direction as S moves by 1 / that distance in its last place. */
#define SCRAMBLE 1.00482839F

/* 1 - e^x, for |x| up to MOST_NEAR_ONE. */
AK_INLINE vec one_minus_exp(vec x)
{
    static const float series[] = {-1.0F,       -1.0F / 2,   -1.0F / 6,   -1.0F / 24,
                                   -1.0F / 120, -1.0F / 720, -1.0F / 5040};
    return vec_mul(x, vec_polynomial(x, series, AK_COUNT_OF(series)));
}

/* Where `is_near`, the parts make a gate of magnitude 1 - lost. Elsewhere `low` is the gate, and
 * `high` too small to matter. Both have its sign, so that an infinite state does not turn to NaN.
 */
AK_INLINE void store_split_gate(float *high, float *low, vec gate, vec lost, vec_mask is_near)
{
    const vec one = vec_set(1.0F);
    const vec most = vec_mul(vec_sub(one, lost), vec_set((1 - 0x1p-20F) / SCRAMBLE));
    const vec rest = vec_sub(vec_fma_exact(vec_set(-SCRAMBLE), most, one), lost);
    const vec_mask splits = vec_mask_and(is_near, vec_lt(vec_zero(), vec_abs(lost)));
    vec_store(high, vec_select(splits, vec_copysign(most, gate), vec_mul(gate, vec_set(0x1p-40F))));
    vec_store(low, vec_select(splits, vec_copysign(rest, gate), gate));
}

AK_INLINE vec apply_split_gate(vec high, vec low, vec state, vec update)
{
    return vec_fma_exact(vec_set(SCRAMBLE), vec_mul(high, state), vec_fma(low, state, update));
}

/* |gate| - 1 or the gate's log, for a vector of channels. */
AK_INLINE vec channel_offset(const ak_linear_tokens *t, int64_t token, int64_t channel)
{
    if (t->gates_are_logs)
        return vec_load(row_of(&t->log_gates, 0, token) + channel);
    return vec_sub(vec_abs(vec_load(row_of(&t->gates, 0, token) + channel)), vec_set(1.0F));
}

AK_INLINE float head_offset(const ak_linear_tokens *t, int64_t token)
{
    return t->gates_are_logs ? t->head_log_gates[token] : fabsf(t->head_gates[token]) - 1;
}

AK_INLINE vec_mask is_near_one(vec offset)
{
    return vec_mask_and(vec_lt(vec_set(LEAST_NEAR_ONE), offset),
                        vec_lt(offset, vec_set(MOST_NEAR_ONE)));
}

/* A gate of exactly 1 rounds nothing, and counts for neither of these. */
AK_INLINE bool has_head_gate_near_one(const ak_linear_tokens *t)
{
    for (int64_t i = 0; i < t->count; i++) {
        const float offset = head_offset(t, i);
        if (LEAST_NEAR_ONE < offset && offset < MOST_NEAR_ONE && offset != 0)
            return true;
    }
    return false;
}

AK_INLINE bool has_channel_gate_near_one(const ak_linear_tokens *t)
{
    vec offsets = vec_zero();
    for (int64_t token = 0; token < t->count; token++)
        for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
            const vec offset = channel_offset(t, token, d);
            offsets = vec_select(is_near_one(offset), vec_add(offsets, vec_abs(offset)), offsets);
        }
    return !vec_mask_all(vec_eq(offsets, vec_zero()));
}

static AK_OUT_OF_LINE void split_every_gate(const ak_linear_tokens *t)
{
    for (int64_t token = 0; token < t->count; token++)
        for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
            const vec offset =
                t->gate_per_head ? vec_set(head_offset(t, token)) : channel_offset(t, token, d);
            const vec lost =
                t->gates_are_logs ? one_minus_exp(offset) : vec_sub(vec_zero(), offset);
            store_split_gate(row_of(&t->high_gates, 0, token) + d,
                             row_of(&t->low_gates, 0, token) + d,
                             vec_load(row_of(&t->gates, 0, token) + d), lost, is_near_one(offset));
        }
}

/* For the sequential form: splits every token's gates if any needs it, and says whether it did. */
AK_INLINE bool split_token_gates(const ak_linear_tokens *t)
{
    const bool splits = t->gate_per_head ? has_head_gate_near_one(t) : has_channel_gate_near_one(t);
    if (splits)
        split_every_gate(t);
    return splits;
}

#endif
