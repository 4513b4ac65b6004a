/* The bodies of core/serving_kernels.h. An ISA first defines what generic/quantise.h asks for. */
#ifndef AK_GENERIC_SERVING_H
#define AK_GENERIC_SERVING_H

#include "generic/quantise.h"

/* One row of a rotation. */
typedef struct {
    char *out;
    const char *x;
    const float *cos, *sin;
    int64_t partner;
} rotated_row;

/* Rotates `count` pairs, up to a vector's worth, from pair `first` on. */
AK_INLINE void rotate_vector(int32_t dtype, bool interleaved, rotated_row row, int64_t first,
                             int64_t count)
{
    const int64_t low = interleaved ? 2 * first : first;
    const int64_t high = low + (interleaved ? VEC_LANES : row.partner);
    const int64_t low_count = interleaved ? ak_min(2 * count, VEC_LANES) : count;
    const int64_t high_count = 2 * count - low_count;

    vec pair[2] = {vec_load_some_as(dtype, row.x, low, low_count),
                   high_count ? vec_load_some_as(dtype, row.x, high, high_count) : vec_zero()};
    if (interleaved)
        vec_unzip(pair);
    const vec cosine = vec_load_some_as(ATTNKIT_F32, row.cos, first, count);
    const vec sine = vec_load_some_as(ATTNKIT_F32, row.sin, first, count);
    vec turned[2] = {vec_fnma(pair[1], sine, vec_mul(pair[0], cosine)),
                     vec_fma(pair[0], sine, vec_mul(pair[1], cosine))};
    if (interleaved)
        vec_zip(turned);
    vec_store_some_as(dtype, row.out, low, turned[0], low_count);
    if (high_count)
        vec_store_some_as(dtype, row.out, high, turned[1], high_count);
}

AK_INLINE void rotate_rows(int32_t dtype, bool interleaved, ak_grid out, ak_grid x,
                           ak_rotation rotation, int64_t rows)
{
    enum { ROWS_AHEAD = 4 };
    for (int64_t i = 0; i < rows; i++) {
        const rotated_row row = {ak_grid_at(&out, i, 0).data, ak_grid_at(&x, i, 0).data,
                                 (const float *)ak_grid_at(&rotation.cos, i, 0).data,
                                 (const float *)ak_grid_at(&rotation.sin, i, 0).data,
                                 rotation.partner};
        int64_t first = 0;
        /* A row's two halves are read in turns, which a CPU's prefetcher follows only at times. */
        if (!interleaved) {
            const uintptr_t ahead = (uintptr_t)row.x + (uintptr_t)(ROWS_AHEAD * x.row_stride);
            ak_prefetch(ahead);
            ak_prefetch(ahead + (uintptr_t)(rotation.partner * ak_element_bytes(dtype)));
        }
        for (; first + VEC_LANES <= rotation.pairs; first += VEC_LANES)
            rotate_vector(dtype, interleaved, row, first, VEC_LANES);
        if (first < rotation.pairs)
            rotate_vector(dtype, interleaved, row, first, rotation.pairs - first);
    }
}

AK_INLINE void rotate_as(int32_t dtype, const ak_grid *out, const ak_grid *x,
                         const ak_rotation *rotation, int64_t rows)
{
    if (rotation->interleaved)
        rotate_rows(dtype, true, *out, *x, *rotation, rows);
    else
        rotate_rows(dtype, false, *out, *x, *rotation, rows);
}

static void rotate(const ak_grid *out, const ak_grid *x, const ak_rotation *rotation, int64_t rows)
{
    switch ((ak_float_dtype)x->dtype) {
    case AK_F32: rotate_as(ATTNKIT_F32, out, x, rotation, rows); break;
    case AK_F16: rotate_as(ATTNKIT_F16, out, x, rotation, rows); break;
    case AK_BF16: rotate_as(ATTNKIT_BF16, out, x, rotation, rows); break;
    }
}

/* With `adds`, sums += weight * row; otherwise row = weight * sums. `dtype` is the row's. */
AK_INLINE void weigh_vector(int32_t dtype, bool adds, char *row, char *sums, vec weight,
                            int64_t column, int64_t count)
{
    const vec sum = vec_load_some_as(ATTNKIT_F32, sums, column, count);
    if (adds)
        vec_store_some_as(ATTNKIT_F32, sums, column,
                          vec_fma(weight, vec_load_some_as(dtype, row, column, count), sum), count);
    else
        vec_store_some_as(dtype, row, column, vec_mul(weight, sum), count);
}

AK_INLINE void weigh_rows(int32_t dtype, bool adds, ak_grid stored, ak_grid sums,
                          const float *weights, int64_t rows, int64_t columns)
{
    for (int64_t i = 0; i < rows; i++) {
        if (adds && weights[i] < 0.0F)
            continue;
        char *row = ak_grid_at(&stored, i, 0).data;
        char *sum = ak_grid_at(&sums, i, 0).data;
        const vec weight = vec_set(weights[i]);
        int64_t column = 0;
        for (; column + VEC_LANES <= columns; column += VEC_LANES)
            weigh_vector(dtype, adds, row, sum, weight, column, VEC_LANES);
        if (column < columns)
            weigh_vector(dtype, adds, row, sum, weight, column, columns - column);
    }
}

AK_INLINE void weigh(bool adds, const ak_grid *stored, const ak_grid *sums, const float *weights,
                     int64_t rows, int64_t columns)
{
    switch ((ak_float_dtype)stored->dtype) {
    case AK_F32: weigh_rows(ATTNKIT_F32, adds, *stored, *sums, weights, rows, columns); break;
    case AK_F16: weigh_rows(ATTNKIT_F16, adds, *stored, *sums, weights, rows, columns); break;
    case AK_BF16: weigh_rows(ATTNKIT_BF16, adds, *stored, *sums, weights, rows, columns); break;
    }
}

static void add_weighted(const ak_grid *sums, const ak_grid *x, const float *weights, int64_t rows,
                         int64_t columns)
{
    weigh(true, x, sums, weights, rows, columns);
}

static void store_weighted(const ak_grid *out, const ak_grid *sums, const float *weights,
                           int64_t rows, int64_t columns)
{
    weigh(false, out, sums, weights, rows, columns);
}

#define SERVING_KERNELS                                                                            \
    {                                                                                              \
        .quantise = quantise, .rotate = rotate, .add_weighted = add_weighted,                      \
        .store_weighted = store_weighted                                                           \
    }

#endif
