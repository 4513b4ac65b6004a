/* The passes that adjust or hide scores while their tile is in L1. */
#ifndef AK_GENERIC_ATTENTION_SCORES_H
#define AK_GENERIC_ATTENTION_SCORES_H

#include <math.h>

#include "core/attention_kernels.h"

/* Floats from one vector of a tile to the next one that holds the same rows. */
AK_INLINE int64_t lane_period(int64_t width) { return ak_max(width, VEC_LANES); }

/* How the vectors at one offset into the period walk through a tile's keys. */
typedef struct {
    vec keys; /* the key in each lane of the first vector */
    vec step;
} key_walk;

AK_INLINE key_walk walk_keys(int64_t width)
{
    if (width >= VEC_LANES)
        return (key_walk){vec_zero(), vec_set(1.0F)};
    const int shift = __builtin_ctz((unsigned)width);
    float keys[VEC_LANES];
    for (int lane = 0; lane < VEC_LANES; lane++)
        keys[lane] = (float)(lane >> shift);
    return (key_walk){vec_load(keys), vec_set((float)(VEC_LANES >> shift))};
}

/* Combines the lanes that hold the same row, leaving the result in each of them. */
AK_INLINE vec fold_rows(vec x, int64_t width, bool is_sum)
{
    AK_UNROLLED_FOR (halvings, __builtin_ctz(VEC_LANES)) {
        const int64_t distance = VEC_LANES / 2 >> halvings;
        if (distance >= width) {
            const vec other = vec_swap_lanes(x, distance);
            x = is_sum ? vec_add(x, other) : vec_max(x, other);
        }
    }
    return x;
}

/* The entries of `per_row` that belong to the vector at `offset` into the period. */
AK_INLINE vec load_per_row(const float *per_row, int64_t width, int64_t offset)
{
    if (width >= VEC_LANES)
        return vec_load(per_row + offset);
    return fold_rows(vec_load_partial(per_row, width), width, true);
}

static void soft_cap(const ak_score_tile *tile, float cap)
{
    float *end = tile->scores + tile->keys * tile->width;
    for (float *scores = tile->scores; scores < end; scores += VEC_LANES) {
        const vec ratio = vec_div(vec_load(scores), vec_set(cap));
        const vec capped = vec_mul(vec_tanh(ratio), vec_set(cap));
        /* tanh is the identity here, and a huge cap may have flushed the ratio to zero. */
        const vec_mask tiny = vec_lt(vec_abs(ratio), vec_set(0x1p-13F));
        vec_store(scores, vec_select(tiny, vec_load(scores), capped));
    }
}

static void add_alibi(const ak_score_tile *tile, const float *slopes, const float *lefts,
                      const float *rights)
{
    const int64_t period = lane_period(tile->width);
    float *end = tile->scores + tile->keys * tile->width;
    for (int64_t offset = 0; offset < period; offset += VEC_LANES) {
        const vec slope = load_per_row(slopes, tile->width, offset);
        const vec left = load_per_row(lefts, tile->width, offset);
        const vec right = load_per_row(rights, tile->width, offset);
        key_walk walk = walk_keys(tile->width);
        for (float *scores = tile->scores + offset; scores < end; scores += period) {
            const vec distance = vec_max(vec_sub(left, walk.keys), vec_sub(walk.keys, right));
            vec_store(scores, vec_fnma(slope, distance, vec_load(scores)));
            walk.keys = vec_add(walk.keys, walk.step);
        }
    }
}

static void hide_outside(const ak_score_tile *tile, const float *begins, const float *ends)
{
    const int64_t period = lane_period(tile->width);
    float *end = tile->scores + tile->keys * tile->width;
    for (int64_t offset = 0; offset < period; offset += VEC_LANES) {
        const vec first = load_per_row(begins, tile->width, offset);
        const vec past = load_per_row(ends, tile->width, offset);
        key_walk walk = walk_keys(tile->width);
        for (float *scores = tile->scores + offset; scores < end; scores += period) {
            const vec_mask seen = vec_mask_and(vec_le(first, walk.keys), vec_lt(walk.keys, past));
            vec_store(scores, vec_select(seen, vec_load(scores), vec_set(-INFINITY)));
            walk.keys = vec_add(walk.keys, walk.step);
        }
    }
}

AK_INLINE void mask_vector(float *scores, vec mask, bool is_boolean)
{
    const vec_mask hidden = vec_eq(mask, vec_set(is_boolean ? 0.0F : -INFINITY));
    const vec kept = is_boolean ? vec_load(scores) : vec_add(vec_load(scores), mask);
    vec_store(scores, vec_select(hidden, vec_set(-INFINITY), kept));
}

AK_INLINE void mask_whole_vectors(const ak_score_tile *tile, const float *mask, bool is_boolean)
{
    const int64_t width = tile->width;
    for (int64_t row = 0; row < width; row += VEC_LANES)
        for (int64_t key = 0; key < tile->keys; key += VEC_LANES) {
            float *scores = tile->scores + key * width + row;
            vec square[VEC_LANES];
            AK_UNROLLED_FOR (i, VEC_LANES)
                square[i] = vec_load(mask + (row + i) * AK_KEY_BLOCK + key);
            vec_transpose(square);
            AK_UNROLLED_FOR (i, VEC_LANES)
                mask_vector(scores + i * width, square[i], is_boolean);
        }
}

static void mask_shared_vectors(const ak_score_tile *tile, const float *mask, bool is_boolean)
{
    const int64_t width = tile->width;
    const int64_t keys = ak_round_up(tile->keys, VEC_LANES);
    float interleaved[AK_KEY_BLOCK * ((VEC_LANES + 1) / 2)];
    for (int64_t row = 0; row < width; row++)
        for (int64_t key = 0; key < keys; key++)
            interleaved[key * width + row] = mask[row * AK_KEY_BLOCK + key];
    for (int64_t i = 0; i < keys * width; i += VEC_LANES)
        mask_vector(tile->scores + i, vec_load(interleaved + i), is_boolean);
}

static void apply_mask(const ak_score_tile *tile, const float *mask, bool is_boolean)
{
    if (VEC_LANES > 1 && tile->width < VEC_LANES)
        mask_shared_vectors(tile, mask, is_boolean);
    else if (is_boolean)
        mask_whole_vectors(tile, mask, true);
    else
        mask_whole_vectors(tile, mask, false);
}

#endif
