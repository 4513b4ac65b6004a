/* Folding a chunk's gates into its queries and keys.
 *
 * Every decay is a running product of the gates that lie between two tokens. Nothing is divided
 * and no logarithm is taken, so zero, negative and tiny gates need no special case. */
#ifndef AK_GENERIC_LINEAR_DECAY_H
#define AK_GENERIC_LINEAR_DECAY_H

#include <string.h>

#include "generic/activations.h"
#include "generic/linear/scores.h"

/* 1 - e^x, for x from ln(15/16) to about 0. */
AK_INLINE vec one_minus_exp(vec x)
{
    static const float series[] = {-1.0F, -1.0F / 2, -1.0F / 6, -1.0F / 24, -1.0F / 120};
    return vec_mul(x, vec_polynomial(x, series, AK_COUNT_OF(series)));
}

/* The decay over a chunk, gathered from its last gate to its first.
 *
 * A steady gate near 1 would round its product the same way in every chunk, and the state would
 * drift over its long memory. So there the product comes from its distance to 1, which keeps more
 * bits, and what rounding takes is a debt that the next chunk pays. Logs give that distance
 * directly, without the rounding of each multiplier. */
typedef struct {
    vec kept, lost;
    vec_mask bounded; /* whether all gates are within [-1, 1] */
} running_decay;

AK_INLINE running_decay start_decay(const float *debt)
{
    return (running_decay){vec_set(1.0F), vec_load(debt), vec_le(vec_zero(), vec_zero())};
}

AK_INLINE void add_gate(running_decay *decay, vec gate)
{
    const vec one = vec_set(1.0F);
    decay->bounded = vec_mask_and(decay->bounded, vec_le(vec_abs(gate), one));
    decay->kept = vec_mul(decay->kept, gate);
    decay->lost = vec_fma(decay->lost, gate, vec_sub(one, gate));
}

/* `log_sums` is null unless the gates were logs. */
AK_INLINE vec finish_decay(const running_decay *decay, const float *log_sums, float *debt)
{
    const vec one = vec_set(1.0F);
    const vec lost = log_sums
                         ? vec_fma(vec_load(debt), decay->kept, one_minus_exp(vec_load(log_sums)))
                         : decay->lost;
    const vec_mask near_one = vec_lt(vec_set(0.9375F), decay->kept);
    const vec rounded = vec_sub(one, lost);
    vec_store(debt, vec_select(near_one, vec_sub(lost, vec_sub(one, rounded)), vec_zero()));
    return vec_select(near_one, rounded, decay->kept);
}

static AK_OUT_OF_LINE bool fold_channel_gates(const ak_linear_tokens *t, float *debt)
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
        vec_store(t->chunk_decay + d,
                  finish_decay(&decay, t->gates_are_logs ? t->log_sums + d : NULL, debt + d));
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

static AK_OUT_OF_LINE bool fold_head_gates(const ak_linear_tokens *t, float *debt)
{
    running_decay decay = start_decay(debt);
    vec to_end[AK_CHUNK];
    AK_UNROLLED_FOR (back, AK_CHUNK) {
        to_end[AK_CHUNK - 1 - back] = decay.kept;
        add_gate(&decay, vec_set(t->head_gates[AK_CHUNK - 1 - back]));
    }
    if (!vec_mask_all(decay.bounded))
        return false;
    const vec whole = finish_decay(&decay, t->gates_are_logs ? t->log_sums : NULL, debt);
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
    }
    find_scores(t, &head, true);
    return true;
}

/* Fills in the decayed rows, the chunk's decay and the scores. Gives up if a gate is above 1 in
 * magnitude: a product of those can overflow, or revive what has underflowed, where the state
 * itself would not. */
static bool fold_gates(const ak_linear_tokens *t, float *debt)
{
    if (t->gate_per_head ? fold_head_gates(t, debt) : fold_channel_gates(t, debt))
        return true;
    memset(debt, 0, (size_t)t->key_dim * sizeof *debt);
    return false;
}

#endif
