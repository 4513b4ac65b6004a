/* One pass over x and its squares serves most rows. A row for which that would cancel, overflow or
 * underflow is measured again, from the cache, in a frame that suits it. */
#include "ops/norm/statistics.h"

#include <float.h>
#include <math.h>

/* Squares that sum to no more than this fit f32 about any centre near the mean. */
#define MOST_SQUARES 0x1p120
/* Beside this, the squares that f32 flushes to zero are below its rounding. */
#define LEAST_VARIANCE 0x1p-96
/* The largest f32 has a square of 2^112 in the first unit, and the smallest difference between two
 * of them has one of 2^-118 in the second. */
#define UNIT_FOR_LARGE 0x1p-72F
#define UNIT_FOR_SMALL 0x1p90F
/* About a centre of this size, a deviation is 0 or has a square in range. */
#define SAFE_CENTRE 0x1p-30F

typedef struct {
    double mean, variance; /* for rms_norm, 0 and the mean square */
} moments;

static moments moments_of(const ak_norm_rule *rule, ak_norm_sums sums)
{
    const double mean = rule->subtracts_mean ? sums.sum * rule->per_value : 0;
    return (moments){mean, sums.squares * rule->per_value - mean * mean};
}

/* Whether the variance is the smaller part of the mean square, from which it was worked out. */
static bool cancels(moments m) { return m.mean * m.mean > m.variance; }

static moments measure_in(const ak_norm_rule *rule, const ak_grid *row, ak_norm_frame frame)
{
    ak_norm_sums sums;
    ak_norm_measure(rule->kernels, &sums, row, &frame, true, 1, rule->width);
    return moments_of(rule, sums);
}

/* The second move reaches the f32 that is nearest to the mean. No value is nearer than that, so the
 * variance is then the larger part. */
static moments move_to_mean(const ak_norm_rule *rule, const ak_grid *row, ak_norm_frame *frame,
                            moments m)
{
    for (int moves = 0; moves < 2 && cancels(m); moves++) {
        frame->centre = (float)(frame->centre + m.mean);
        m = measure_in(rule, row, *frame);
    }
    return m;
}

static ak_norm_map map_of(ak_norm_frame frame, double mean, float factor)
{
    return (ak_norm_map){frame, factor, (float)(-mean * factor)};
}

__attribute__((noinline)) static ak_norm_map map_with_care(const ak_norm_rule *rule,
                                                           const ak_grid *row, ak_norm_sums sums)
{
    ak_norm_frame frame = {sums.squares > MOST_SQUARES ? UNIT_FOR_LARGE : 1, 0};
    moments m = frame.unit == 1 ? moments_of(rule, sums) : measure_in(rule, row, frame);
    m = move_to_mean(rule, row, &frame, m);
    if (frame.unit == 1 && m.variance + rule->eps < LEAST_VARIANCE &&
        fabsf(frame.centre) < SAFE_CENTRE) {
        frame = (ak_norm_frame){UNIT_FOR_SMALL, frame.centre * UNIT_FOR_SMALL};
        m = move_to_mean(rule, row, &frame, measure_in(rule, row, frame));
    }
    const double variance = m.variance < 0 ? 0 : m.variance;
    const double factor = 1 / sqrt(variance + rule->eps * frame.unit * frame.unit);
    /* Only a constant row has a factor past f32's range. Its zeros stay zeros, unless eps is 0. */
    return map_of(frame, m.mean, factor > FLT_MAX && rule->eps > 0 ? FLT_MAX : (float)factor);
}

void ak_norm_find_maps(const ak_norm_rule *rule, ak_norm_map *maps, const ak_grid *x, int64_t rows)
{
    ak_norm_sums sums[AK_NORM_MAX_ROWS];
    ak_norm_measure(rule->kernels, sums, x, NULL, rule->subtracts_mean, rows, rule->width);
    for (int64_t i = 0; i < rows; i++) {
        const moments m = moments_of(rule, sums[i]);
        const double total = m.variance + rule->eps;
        if (sums[i].squares <= MOST_SQUARES && !cancels(m) && total >= LEAST_VARIANCE &&
            total <= FLT_MAX) {
            maps[i] = map_of((ak_norm_frame){1, 0}, m.mean, 1 / sqrtf((float)total));
        } else {
            const ak_grid row = ak_grid_at(x, i, 0);
            maps[i] = map_with_care(rule, &row, sums[i]);
        }
    }
}
