/* Folding a chunk's gates into its queries and keys.
 *
 * Every decay is a running product of the gates that lie between two tokens. Nothing is divided
 * and no logarithm is taken, so zero, negative and tiny gates need no special case. */
#ifndef AK_GENERIC_LINEAR_DECAY_H
#define AK_GENERIC_LINEAR_DECAY_H

#include "core/linear_kernels.h"

/* Decayed rows are packed in blocks of a cache line's channels, [block][token][PACKED], so that a
 * tile reaches all its tokens from one register. */
#define PACKED INT64_C(16)

AK_INLINE int64_t packed_offset(int64_t channel)
{
    return channel + (channel & -PACKED) * (AK_CHUNK - 1);
}

static bool gates_never_grow(const ak_linear_tokens *t)
{
    const vec one = vec_set(1.0F);
    vec_mask all = vec_le(one, one);
    for (int64_t d = 0; d < t->key_dim; d += VEC_LANES)
        AK_UNROLLED_FOR (s, AK_CHUNK)
            all =
                vec_mask_and(all, vec_le(vec_abs(vec_load(t->gates + s * t->key_pitch + d)), one));
    return vec_mask_all(all);
}

/* Decays each key to the chunk's end, and finds the decay over the whole chunk.
 *
 * A steady gate near 1 would round its product the same way in every chunk, and the state would
 * drift over its long memory. So there the product comes from its distance to 1, which keeps more
 * bits, and what rounding takes is owed to the next chunk. */
static void decay_keys(const ak_linear_tokens *tokens)
{
    const ak_linear_tokens t = *tokens;
    const vec one = vec_set(1.0F);
    for (int64_t d = 0; d < t.key_dim; d += VEC_LANES) {
        vec kept = one;
        vec lost = vec_load(t.decay_debt + d);
        AK_UNROLLED_FOR (i, AK_CHUNK) {
            const int64_t s = AK_CHUNK - 1 - i;
            const int64_t at = s * t.key_pitch + d;
            const vec gate = vec_load(t.gates + at);
            vec_store(t.keys_to_end + packed_offset(d) + s * PACKED,
                      vec_mul(vec_load(t.k + at), kept));
            kept = vec_mul(kept, gate);
            lost = vec_fma(lost, gate, vec_sub(one, gate));
        }
        const vec_mask near_one = vec_lt(vec_set(0.9375F), kept);
        const vec rounded = vec_sub(one, lost);
        vec_store(t.chunk_decay + d, vec_select(near_one, rounded, kept));
        vec_store(t.decay_debt + d,
                  vec_select(near_one, vec_sub(lost, vec_sub(one, rounded)), vec_zero()));
    }
}

/* Carries the row of token `last` back through the gates. On the way it meets each key s <= last,
 * which gives scores[last][s]; what arrives at the chunk's start goes to `decayed`. */
AK_INLINE void reach_back_from(const ak_linear_tokens *t, int64_t last, const float *rows,
                               float *decayed, float *scores)
{
    const float *const k = t->k;
    const float *const gates = t->gates;
    const int64_t pitch = t->key_pitch;
    const int64_t key_dim = t->key_dim;
    vec sums[AK_CHUNK];
    AK_UNROLLED_FOR (s, AK_CHUNK)
        sums[s] = vec_zero();
    for (int64_t d = 0; d < key_dim; d += VEC_LANES) {
        vec x = vec_load(rows + last * pitch + d);
        AK_UNROLLED_FOR (i, last + 1) {
            const int64_t s = last - i;
            sums[s] = vec_fma(x, vec_load(k + s * pitch + d), sums[s]);
            x = vec_mul(x, vec_load(gates + s * pitch + d));
        }
        vec_store(decayed + packed_offset(d) + last * PACKED, x);
    }
    vec_store_sums8(scores + last * AK_CHUNK, sums);
}

/* The same for all of a chunk's rows. Each call unrolls for its own token. */
static void reach_back(const ak_linear_tokens *t, const float *rows, float *decayed, float *scores)
{
    reach_back_from(t, 0, rows, decayed, scores);
    reach_back_from(t, 1, rows, decayed, scores);
    reach_back_from(t, 2, rows, decayed, scores);
    reach_back_from(t, 3, rows, decayed, scores);
    reach_back_from(t, 4, rows, decayed, scores);
    reach_back_from(t, 5, rows, decayed, scores);
    reach_back_from(t, 6, rows, decayed, scores);
    reach_back_from(t, 7, rows, decayed, scores);
}

#endif
