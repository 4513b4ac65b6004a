/* The two orders in which products keep a panel's totals, as ak_totals_kernels:
 *   totals_by_row     [width][padded value_size], with columns across the lanes
 *   totals_by_column  [padded value_size][width], with rows across the lanes */
#ifndef AK_GENERIC_ATTENTION_TOTALS_H
#define AK_GENERIC_ATTENTION_TOTALS_H

#include "core/attention_products.h"

/* Zero times x is zero if x is finite, and otherwise NaN. */
static bool are_finite(const float *values, int64_t count)
{
    const float *end = values + count;
    vec zeros[4];
    AK_UNROLLED_FOR (i, 4)
        zeros[i] = vec_zero();
    for (; end - values >= 4 * VEC_LANES; values += 4 * VEC_LANES)
        AK_UNROLLED_FOR (i, 4)
            zeros[i] = vec_fma(vec_load(values + i * VEC_LANES), vec_zero(), zeros[i]);
    for (; values < end; values += VEC_LANES)
        zeros[0] = vec_fma(vec_load(values), vec_zero(), zeros[0]);
    const vec all = vec_add(vec_add(zeros[0], zeros[1]), vec_add(zeros[2], zeros[3]));
    return vec_mask_all(vec_eq(all, vec_zero()));
}

AK_INLINE void blend(float *whole, vec whole_share, const float *part, vec part_share)
{
    vec_store(whole, vec_fma(vec_load(whole), whole_share, vec_mul(vec_load(part), part_share)));
}

/* Adding 0 drops the sign of a total of zero, which a hidden value may have set. */
AK_INLINE vec divide_by_sum(const float *totals, vec sum, vec reciprocal)
{
    return vec_select(vec_eq(sum, vec_zero()), vec_zero(),
                      vec_fma(vec_load(totals), reciprocal, vec_zero()));
}

static void blend_rows(const ak_panel *whole, const float *whole_shares, const ak_panel *part,
                       const float *part_shares)
{
    const int64_t size = ak_padded_size(whole->value_size);
    for (int64_t row = 0; row < whole->width; row++)
        for (int64_t i = row * size; i < (row + 1) * size; i += VEC_LANES)
            blend(whole->totals + i, vec_set(whole_shares[row]), part->totals + i,
                  vec_set(part_shares[row]));
}

static void settle_rows(const ak_panel *panel, double *restrict settled, const double *shares)
{
    const int64_t size = ak_padded_size(panel->value_size);
    for (int64_t row = 0; row < panel->width; row++)
        for (int64_t i = row * size; i < (row + 1) * size; i++)
            settled[i] = settled[i] * shares[row] + panel->totals[i];
}

static void add_value_to_rows(const ak_panel *panel, const float *weights, const float *value)
{
    for (int64_t row = 0; row < panel->width; row++) {
        if (weights[row] < 0)
            continue;
        float *totals = panel->totals + row * ak_padded_size(panel->value_size);
        for (int64_t i = 0; i < panel->value_size; i += VEC_LANES)
            vec_store(totals + i,
                      vec_fma(vec_load(value + i), vec_set(weights[row]), vec_load(totals + i)));
    }
}

static bool rows_are_finite(const ak_panel *panel)
{
    return are_finite(panel->totals, panel->width * ak_padded_size(panel->value_size));
}

static void normalise_rows(const ak_panel *panel, float *rows, int64_t pitch)
{
    const int64_t size = panel->value_size;
    for (int64_t row = 0; row < panel->width; row++) {
        const float *totals = panel->totals + row * ak_padded_size(size);
        const vec sum = vec_set(panel->sum[row]);
        const vec reciprocal = vec_div(vec_set(1.0F), sum);
        for (int64_t column = 0; column < size; column += VEC_LANES)
            vec_store(rows + row * pitch + column, divide_by_sum(totals + column, sum, reciprocal));
    }
}

static const ak_totals_kernels totals_by_row = {blend_rows,      settle_rows,    add_value_to_rows,
                                                rows_are_finite, normalise_rows, false};

static void blend_columns(const ak_panel *whole, const float *whole_shares, const ak_panel *part,
                          const float *part_shares)
{
    const int64_t width = whole->width;
    const int64_t count = whole->value_size * width;
    float *const totals = whole->totals;
    const float *const others = part->totals;
    for (int64_t first = 0; first < count; first += width)
        for (int64_t row = 0; row < width; row += VEC_LANES)
            blend(totals + first + row, vec_load(whole_shares + row), others + first + row,
                  vec_load(part_shares + row));
}

static void settle_columns(const ak_panel *panel, double *restrict settled, const double *shares)
{
    const int64_t width = panel->width;
    for (int64_t first = 0; first < panel->value_size * width; first += width)
        for (int64_t row = 0; row < width; row++)
            settled[first + row] = settled[first + row] * shares[row] + panel->totals[first + row];
}

static void add_value_to_columns(const ak_panel *panel, const float *weights, const float *value)
{
    const int64_t width = panel->width;
    for (int64_t row = 0; row < width; row += VEC_LANES) {
        const vec weight = vec_load(weights + row);
        const vec_mask skipped = vec_lt(weight, vec_zero());
        for (int64_t column = 0; column < panel->value_size; column++) {
            float *total = panel->totals + column * width + row;
            const vec added = vec_fma(vec_set(value[column]), weight, vec_load(total));
            vec_store(total, vec_select(skipped, vec_load(total), added));
        }
    }
}

static bool columns_are_finite(const ak_panel *panel)
{
    return are_finite(panel->totals, panel->value_size * panel->width);
}

static void normalise_columns(const ak_panel *panel, float *rows, int64_t pitch)
{
    const int64_t width = panel->width;
    const int64_t size = panel->value_size;
    const float *totals = panel->totals;
    for (int64_t row = 0; row < width; row += VEC_LANES) {
        const vec sum = vec_load(panel->sum + row);
        const vec reciprocal = vec_div(vec_set(1.0F), sum);
        for (int64_t column = 0; column < size; column += VEC_LANES) {
            vec square[VEC_LANES];
            AK_UNROLLED_FOR (i, VEC_LANES)
                square[i] = divide_by_sum(totals + (column + i) * width + row, sum, reciprocal);
            vec_transpose(square);
            AK_UNROLLED_FOR (i, VEC_LANES)
                vec_store(rows + (row + i) * pitch + column, square[i]);
        }
    }
}

static const ak_totals_kernels totals_by_column = {blend_columns,        settle_columns,
                                                   add_value_to_columns, columns_are_finite,
                                                   normalise_columns,    true};

#endif
