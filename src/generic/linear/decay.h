/* Folding a chunk's gates into its queries and keys.
 *
 * Every decay is a running product of the gates that lie between two tokens. Nothing is divided
 * and no logarithm is taken, so zero, negative and tiny gates need no special case. */
#ifndef AK_GENERIC_LINEAR_DECAY_H
#define AK_GENERIC_LINEAR_DECAY_H

#include "generic/linear/near_one.h"
#include "generic/linear/scores.h"

/* The decay over a chunk, gathered from its last gate to its first.
 *
 * A steady gate near 1 would round its product the same way in every chunk, and the state would
 * drift over its long memory. So there the product comes from its distance to 1, which keeps more
 * bits, and what rounding takes is a debt that the next chunk pays. Logs give that distance
 * directly, without the rounding of each multiplier. */
typedef struct {
    vec kept, lost;   /* the product, and 1 less its magnitude */
    vec_mask bounded; /* whether all gates are within [-1, 1] */
} running_decay;

AK_INLINE running_decay start_decay(const float *debt)
{
    return (running_decay){vec_set(1.0F), vec_load(debt), vec_le(vec_zero(), vec_zero())};
}

AK_INLINE void add_gate(running_decay *decay, vec gate)
{
    const vec one = vec_set(1.0F);
    const vec magnitude = vec_abs(gate);
    decay->bounded = vec_mask_and(decay->bounded, vec_le(magnitude, one));
    decay->kept = vec_mul(decay->kept, gate);
    decay->lost = vec_fma(decay->lost, magnitude, vec_sub(one, magnitude));
}

/* LEAST_NEAR_ONE, over a chunk. */
AK_INLINE vec_mask keeps_most(vec decay)
{
    return vec_lt(vec_set(1 + AK_CHUNK * LEAST_NEAR_ONE), vec_abs(decay));
}

/* Sets a vector of chunk_decay, and its debt in chunk_rest. */
AK_INLINE void finish_decay(const ak_linear_tokens *t, const running_decay *decay, int64_t channel,
                            const float *old_debt)
{
    const vec one = vec_set(1.0F);
    const vec lost = t->gates_are_logs ? vec_fma(vec_load(old_debt + channel), decay->kept,
                                                 one_minus_exp(vec_load(t->log_sums + channel)))
                                       : decay->lost;
    const vec_mask is_near = keeps_most(decay->kept);
    const vec rounded = vec_sub(one, lost);
    vec_store(t->chunk_rest + channel,
              vec_select(is_near, vec_sub(lost, vec_sub(one, rounded)), vec_zero()));
    vec_store(t->chunk_decay + channel,
              vec_select(is_near, vec_copysign(rounded, decay->kept), decay->kept));
}

static AK_OUT_OF_LINE bool fold_channel_gates(const ak_linear_tokens *t, const float *debt)
{
    const ak_token_rows keys = t->k;
    const ak_token_rows gates = t->gates;
    float *const packed_keys = t->packed_keys;
    float *const packed_gates = t->packed_gates;
    float *const keys_to_end = t->keys_to_end;
    for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
        running_decay decay = start_decay(debt + d);
        AK_UNROLLED_FOR (back, AK_CHUNK) {
            const int64_t s = AK_CHUNK - 1 - back;
            const int64_t at = packed_offset(d) + s * PACKED;
            const vec gate = vec_load(row_of(&gates, 0, s) + d);
            const vec key = vec_load(row_of(&keys, 0, s) + d);
            vec_store(packed_gates + at, gate);
            vec_store(packed_keys + at, key);
            vec_store(keys_to_end + at, vec_mul(key, decay.kept));
            add_gate(&decay, gate);
        }
        if (!vec_mask_all(decay.bounded))
            return false;
        finish_decay(t, &decay, d, debt);
    }
    find_scores(t, NULL, false);
    return true;
}

AK_INLINE void multiply_head_gates(head_decays *decays, const float *gates)
{
    float products[AK_CHUNK];
    float from_start = 1.0F;
    AK_UNROLLED_FOR (token, AK_CHUNK) {
        AK_UNROLLED_FOR (s, token + 1) {
            products[s] = s < token ? products[s] * gates[token] : 1.0F;
            decays->between[first_score(token) + s] = products[s];
        }
        from_start *= gates[token];
        decays->from_start[token] = from_start;
    }
    for (int64_t i = first_score(AK_CHUNK); i < AK_CHUNK_SCORES; i++)
        decays->between[i] = 0;
}

static AK_OUT_OF_LINE bool fold_head_gates(const ak_linear_tokens *t, const float *debt)
{
    running_decay decay = start_decay(debt);
    vec to_end[AK_CHUNK];
    AK_UNROLLED_FOR (back, AK_CHUNK) {
        to_end[AK_CHUNK - 1 - back] = decay.kept;
        add_gate(&decay, vec_set(t->head_gates[AK_CHUNK - 1 - back]));
    }
    if (!vec_mask_all(decay.bounded))
        return false;
    finish_decay(t, &decay, 0, debt);
    const vec whole = vec_load(t->chunk_decay);
    const vec rest = vec_load(t->chunk_rest);
    head_decays head;
    multiply_head_gates(&head, t->head_gates);

    const ak_token_rows keys = t->k;
    float *const packed_keys = t->packed_keys;
    float *const keys_to_end = t->keys_to_end;
    for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
        AK_UNROLLED_FOR (s, AK_CHUNK) {
            const int64_t at = packed_offset(d) + s * PACKED;
            const vec key = vec_load(row_of(&keys, 0, s) + d);
            vec_store(packed_keys + at, key);
            vec_store(keys_to_end + at, vec_mul(key, to_end[s]));
        }
        vec_store(t->chunk_decay + d, whole);
        vec_store(t->chunk_rest + d, rest);
    }
    find_scores(t, &head, true);
    return true;
}

/* Fills in the decayed rows, the chunk's decay and the scores. Gives up if a gate is above 1 in
 * magnitude: a product of those can overflow, or revive what has underflowed, where the state
 * itself would not. */
static bool fold_gates(const ak_linear_tokens *t, const float *debt)
{
    return t->gate_per_head ? fold_head_gates(t, debt) : fold_channel_gates(t, debt);
}

/* Leaves the chunk's debt to the next, if there is one to pay it. Returns whether the update needs
 * a split gate, to settle the debt or to keep an FMA from rounding a product with a decay near 1.
 */
AK_INLINE bool carry_debt(const ak_linear_tokens *t, const ak_linear_strips *state)
{
    const vec zero = vec_zero();
    vec_mask is_plain = vec_eq(zero, zero);
    for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
        const vec debt = vec_load(t->chunk_rest + d);
        vec_store(state->decay_debt + d, state->settles_debt ? zero : debt);
        if (state->settles_debt)
            is_plain = vec_mask_and(is_plain, vec_eq(debt, zero));
        if (!LINEAR_FMA_IS_EXACT) {
            const vec one = vec_set(1.0F);
            const vec decay = vec_abs(vec_load(t->chunk_decay + d));
            is_plain =
                vec_mask_and(is_plain, vec_eq(vec_select(keeps_most(decay), decay, one), one));
        }
    }
    return !vec_mask_all(is_plain);
}

/* Turns chunk_decay and chunk_rest into the parts of a split gate. */
static AK_OUT_OF_LINE void split_chunk_decay(const ak_linear_tokens *t, bool settles_debt)
{
    for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
        const vec decay = vec_load(t->chunk_decay + d);
        const vec debt = settles_debt ? vec_load(t->chunk_rest + d) : vec_zero();
        const vec lost = vec_add(vec_sub(vec_set(1.0F), vec_abs(decay)), debt);
        store_split_gate(t->chunk_decay + d, t->chunk_rest + d, decay, lost, keeps_most(decay));
    }
}

#endif
