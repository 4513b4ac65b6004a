/* The online softmax, and with it the ISA's table of core/attention_kernels.h. */
#ifndef AK_GENERIC_ATTENTION_SOFTMAX_H
#define AK_GENERIC_ATTENTION_SOFTMAX_H

#include "generic/attention/scores.h"
#include "generic/attention/short_exp.h"
#include "generic/attention/totals.h"

/* log2 of e^(score - origin). Subtracting before the change of base keeps huge scores and masks
 * exact, and keeps them from overflowing. */
AK_INLINE vec log_weight_of(vec score, vec origin)
{
    return vec_mul(vec_sub(score, origin), vec_set(1.44269504F));
}

AK_INLINE vec weight_of(vec score, vec origin) { return vec_exp2(log_weight_of(score, origin)); }

/* A row that has seen nothing yet measures from 0, since -inf - -inf is NaN. A NaN score needs no
 * care: it gives a NaN weight from any origin. */
AK_INLINE vec origin_for(vec largest)
{
    return vec_select(vec_eq(largest, vec_set(-INFINITY)), vec_zero(), largest);
}

/* The maximum or sum of every period-th vector from `first` up to `end`. */
AK_INLINE vec reduce_keys(const float *first, const float *end, int64_t period, bool is_sum)
{
    vec parts[4];
    AK_UNROLLED_FOR (i, 4)
        parts[i] = vec_set(is_sum ? 0.0F : -INFINITY);
    for (; first + 3 * period < end; first += 4 * period)
        AK_UNROLLED_FOR (i, 4) {
            const vec x = vec_load(first + i * period);
            parts[i] = is_sum ? vec_add(x, parts[i]) : vec_max(x, parts[i]);
        }
    for (; first < end; first += period)
        parts[0] = is_sum ? vec_add(vec_load(first), parts[0]) : vec_max(vec_load(first), parts[0]);
    return is_sum ? vec_add(vec_add(parts[0], parts[1]), vec_add(parts[2], parts[3]))
                  : vec_max(vec_max(parts[0], parts[1]), vec_max(parts[2], parts[3]));
}

AK_INLINE void measure_from(vec origin, float *first, const float *end, int64_t period)
{
    for (; first + 3 * period < end; first += 4 * period)
        AK_UNROLLED_FOR (i, 4)
            vec_store(first + i * period, log_weight_of(vec_load(first + i * period), origin));
    for (; first < end; first += period)
        vec_store(first, log_weight_of(vec_load(first), origin));
}

/* Nothing else is in this loop. A call spills every live register, and is one long chain of
 * dependent instructions, so the core should have as many calls in flight as it can hold. */
AK_INLINE void exponentiate(float *first, const float *end)
{
    for (; first + 3 * VEC_LANES < end; first += 4 * VEC_LANES)
        AK_UNROLLED_FOR (i, 4)
            vec_store(first + i * VEC_LANES, vec_exp2(vec_load(first + i * VEC_LANES)));
    for (; first < end; first += VEC_LANES)
        vec_store(first, vec_exp2(vec_load(first)));
}

/* Raises the running maximum of the rows at `offset` to that of their scores from `first` up to
 * `end`. Gives `rescale` the log2 of their factor, and returns their new origin. */
AK_INLINE vec raise_largest(const ak_panel *panel, const float *first, const float *end,
                            int64_t width, int64_t offset, float *rescale)
{
    const vec before = vec_load(panel->largest + offset);
    const vec largest = vec_max(
        fold_rows(reduce_keys(first, end, lane_period(width), false), width, false), before);
    const vec origin = origin_for(largest);
    vec_store(panel->largest + offset, largest);
    vec_store(rescale + offset, log_weight_of(before, origin));
    return origin;
}

/* Rescales the running sum of the rows at `offset`, and adds the tile's weights, summed by lane. */
AK_INLINE void add_to_sum(const ak_panel *panel, vec weights, int64_t width, int64_t offset,
                          const float *rescale)
{
    const vec added = fold_rows(weights, width, true);
    vec_store(panel->sum + offset,
              vec_fma(vec_load(panel->sum + offset), vec_load(rescale + offset), added));
}

static void weigh(const ak_panel *panel, const ak_score_tile *tile, float *rescale)
{
    const int64_t width = tile->width;
    const int64_t period = lane_period(width);
    float *end = tile->scores + tile->keys * width;
    vec_store(end, vec_set(-INFINITY)); /* the spare lanes of a last, shared vector */

    for (int64_t offset = 0; offset < period; offset += VEC_LANES) {
        float *first = tile->scores + offset;
        measure_from(raise_largest(panel, first, end, width, offset, rescale), first, end, period);
    }
    exponentiate(rescale, rescale + period);
    exponentiate(tile->scores, end);
    for (int64_t offset = 0; offset < period; offset += VEC_LANES)
        add_to_sum(panel, reduce_keys(tile->scores + offset, end, period, true), width, offset,
                   rescale);
}

AK_INLINE vec weigh_in_place(float *score, vec origin)
{
    const vec weight = short_exp(vec_sub(vec_load(score), origin));
    vec_store(score, weight);
    return weight;
}

/* Weighs every period-th vector from `score` up to `end`, and returns their sum. */
AK_INLINE vec weigh_keys(float *score, const float *end, int64_t period, vec origin)
{
    vec sums[4] = {vec_zero(), vec_zero(), vec_zero(), vec_zero()};
    for (; score + 3 * period < end; score += 4 * period)
        AK_UNROLLED_FOR (i, 4)
            sums[i] = add_weight(sums[i], weigh_in_place(score + i * period, origin));
    for (; score < end; score += period)
        sums[0] = vec_add(sums[0], weigh_in_place(score, origin));
    return vec_add(vec_add(sums[0], sums[1]), vec_add(sums[2], sums[3]));
}

/* An inline exp needs no passes of its own. Errors in `rescale` would add up, so it is exact. Each
 * step runs over all rows before the next, so that none waits for the one before it. */
static void weigh_roughly(const ak_panel *panel, const ak_score_tile *tile, float *rescale)
{
    const int64_t width = tile->width;
    const int64_t period = lane_period(width);
    float *end = tile->scores + tile->keys * width;
    vec_store(end, vec_set(-INFINITY));

    for (int64_t offset = 0; offset < period; offset += VEC_LANES)
        raise_largest(panel, tile->scores + offset, end, width, offset, rescale);
    exponentiate(rescale, rescale + period);
    for (int64_t offset = 0; offset < period; offset += VEC_LANES) {
        const vec origin = origin_for(vec_load(panel->largest + offset));
        add_to_sum(panel, weigh_keys(tile->scores + offset, end, period, origin), width, offset,
                   rescale);
    }
}

static void merge(const ak_panel *whole, const ak_panel *part, const ak_totals_kernels *totals)
{
    float whole_shares[AK_MAX_PANEL_WIDTH];
    float part_shares[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < lane_period(whole->width); i += VEC_LANES) {
        const vec largest = vec_max(vec_load(whole->largest + i), vec_load(part->largest + i));
        vec_store(whole_shares + i, weight_of(vec_load(whole->largest + i), origin_for(largest)));
        vec_store(part_shares + i, weight_of(vec_load(part->largest + i), origin_for(largest)));
        vec_store(whole->largest + i, largest);
        blend(whole->sum + i, vec_load(whole_shares + i), part->sum + i, vec_load(part_shares + i));
    }
    totals->blend(whole, whole_shares, part, part_shares);
}

/* The table's fields after `ranked`. */
#define ATTENTION_PASSES                                                                           \
    .lanes = VEC_LANES, .soft_cap = soft_cap, .add_alibi = add_alibi,                              \
    .hide_outside = hide_outside, .apply_mask = apply_mask, .weigh = weigh,                        \
    .weigh_roughly = weigh_roughly, .merge = merge, .are_finite = are_finite

#endif
