/* Carrying a chunk's queries, or its keys, back through the gates to its start. On the way, the row
 * of token t meets each key s <= t, which gives their score. */
#ifndef AK_GENERIC_LINEAR_SCORES_H
#define AK_GENERIC_LINEAR_SCORES_H

#include "generic/linear/packed.h"
#include "generic/linear/span.h"

/* Products of one gate per head, which apply to whole rows and scores. */
typedef struct {
    float from_start[AK_CHUNK];
    float between[AK_CHUNK_SCORES]; /* for each score: over the tokens after s, up to t */
} head_decays;

typedef struct {
    const float *rows;
    int64_t pitch, key_dim;
    const float *keys, *gates; /* packed */
    float *decayed, *scores;
} reach;

/* Tokens `first` to `end` together, which share their loads of keys and gates. It may overwrite the
 * scores of later tokens. */
AK_INLINE void reach_back_from(const reach *r, const head_decays *head, bool per_head,
                               int64_t first, int64_t end)
{
    const int64_t eights = ak_ceil_div(first_score(end) - first_score(first), 8);
    vec sums[24];
    AK_UNROLLED_FOR (i, 8 * eights)
        sums[i] = vec_zero();
    int64_t d = 0;
    do {
        const int64_t at = packed_offset(d);
        vec x[AK_CHUNK];
        AK_UNROLLED_FOR (i, end - first)
            x[i] = vec_load(r->rows + (first + i) * r->pitch + d);
        AK_UNROLLED_FOR (back, end) {
            const int64_t s = end - 1 - back;
            const vec key = vec_load(r->keys + at + s * PACKED);
            const vec gate = per_head ? key : vec_load(r->gates + at + s * PACKED);
            AK_UNROLLED_FOR (i, end - first) {
                if (first + i < s)
                    continue;
                vec *sum = &sums[first_score(first + i) - first_score(first) + s];
                *sum = vec_fma(x[i], key, *sum);
                if (!per_head)
                    x[i] = vec_mul(x[i], gate);
            }
        }
        AK_UNROLLED_FOR (i, end - first)
            vec_store(r->decayed + at + (first + i) * PACKED,
                      per_head ? vec_mul(x[i], vec_set(head->from_start[first + i])) : x[i]);
        d += VEC_LANES;
    } while (d < r->key_dim);
    AK_UNROLLED_FOR (i, eights)
        vec_store_sums8(r->scores + first_score(first) + 8 * i, sums + 8 * i);
}

/* As many tokens at a time as the registers hold: up to 21 sums where tiles are tall, or else 9. */
AK_INLINE void reach_back(const reach *r, const head_decays *head, bool per_head)
{
    if (LINEAR_TILE_ROWS == AK_CHUNK) {
        reach_back_from(r, head, per_head, 0, 5);
        reach_back_from(r, head, per_head, 5, 8);
    } else {
        reach_back_from(r, head, per_head, 0, 3);
        reach_back_from(r, head, per_head, 3, 5);
        reach_back_from(r, head, per_head, 5, 6);
        reach_back_from(r, head, per_head, 6, 7);
        reach_back_from(r, head, per_head, 7, 8);
    }
}

/* All the queries, and then the keys for the delta rule. */
AK_INLINE void find_scores(const ak_linear_tokens *t, const head_decays *head, bool per_head)
{
    for (int64_t i = 0; i < t->queries + t->is_delta; i++) {
        const bool is_query = i < t->queries;
        const reach r = {
            .rows = is_query ? row_of(&t->q, i, 0) : t->k.first,
            .pitch = is_query ? t->q.pitch : t->k.pitch,
            .key_dim = t->key_dim,
            .keys = t->packed_keys,
            .gates = t->packed_gates,
            .decayed = t->from_start + i * packed_size(t->key_dim),
            .scores = t->scores + i * AK_CHUNK_SCORES,
        };
        reach_back(&r, head, per_head);
    }
    for (int64_t i = 0; per_head && i < t->queries + t->is_delta; i++) {
        float *scores = t->scores + i * AK_CHUNK_SCORES;
        for (int64_t at = 0; at < first_score(AK_CHUNK); at += VEC_LANES)
            vec_store(scores + at, vec_mul(vec_load(scores + at), vec_load(head->between + at)));
    }
}

#endif
