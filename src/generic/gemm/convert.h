/* Turning a part of `b`, in any float dtype and layout, into f32 panels [depth][CONVERTED_WIDTH],
 * padded with zeros. */
#ifndef AK_GENERIC_GEMM_CONVERT_H
#define AK_GENERIC_GEMM_CONVERT_H

#include <stdlib.h>

#include "generic/gemm/strips.h"

#ifndef CONVERTED_VECS
#define CONVERTED_VECS PANEL_VECS
#endif
#define CONVERTED_WIDTH (CONVERTED_VECS * VEC_LANES)

/* `count` may be anything: no value is read if it is 0 or less. */
AK_INLINE vec load_up_to(int32_t dtype, const char *row, int64_t column, int64_t count)
{
    if (count >= VEC_LANES)
        return vec_load_as(dtype, row, column);
    return count > 0 ? vec_load_partial_as(dtype, row, column, count) : vec_zero();
}

/* One vector's worth of a last panel that is not full. Every row has the same count of values. */
AK_INLINE void convert_edge(int32_t dtype, float *to, ak_gemm_source b, int64_t column)
{
    for (int64_t k = 0; k < b.depth; k++)
        vec_store(to + k * CONVERTED_WIDTH,
                  load_up_to(dtype, b.data + k * b.k_stride, column, b.width - column));
}

AK_INLINE void convert_dense_rows(int32_t dtype, float *panels, ak_gemm_source b)
{
    const int64_t whole = b.width / CONVERTED_WIDTH * CONVERTED_WIDTH;
    for (int64_t k = 0; whole > 0 && k < b.depth; k++) {
        const char *row = b.data + k * b.k_stride;
        for (int64_t column = 0; column < whole; column += CONVERTED_WIDTH) {
            float *to = panels + column * b.depth + k * CONVERTED_WIDTH;
            AK_UNROLLED_FOR (v, CONVERTED_VECS)
                vec_store(to + v * VEC_LANES, vec_load_as(dtype, row, column + v * VEC_LANES));
        }
    }
    for (int64_t j = 0; whole < b.width && j < CONVERTED_WIDTH; j += VEC_LANES)
        convert_edge(dtype, panels + whole * b.depth + j, b, whole + j);
}

/* One vector's worth of columns that are each dense along K. */
AK_INLINE void convert_dense_columns(int32_t dtype, float *to, ak_gemm_source b, int64_t column)
{
    const int64_t size = ak_element_bytes(dtype);
    const int64_t columns = ak_min(VEC_LANES, b.width - column);
    const char *first = b.data + ak_min(column, b.width - 1) * b.n_stride;
    int64_t k = 0;
    for (; columns == VEC_LANES && k + VEC_LANES <= b.depth; k += VEC_LANES) {
        vec square[VEC_LANES];
        AK_UNROLLED_FOR (j, VEC_LANES)
            square[j] = vec_load_as(dtype, first + j * b.n_stride + k * size, 0);
        vec_transpose(square);
        AK_UNROLLED_FOR (i, VEC_LANES)
            vec_store(to + (k + i) * CONVERTED_WIDTH, square[i]);
    }
    for (; k < b.depth; k += VEC_LANES) {
        vec edge[VEC_LANES];
        for (int64_t j = 0; j < VEC_LANES; j++)
            edge[j] = j < columns ? load_up_to(dtype, first + j * b.n_stride, k, b.depth - k)
                                  : vec_zero();
        vec_transpose(edge);
        for (int64_t i = 0; i < ak_min(VEC_LANES, b.depth - k); i++)
            vec_store(to + (k + i) * CONVERTED_WIDTH, edge[i]);
    }
}

/* One panel of a view that is dense along neither axis, read along its shorter stride. */
AK_INLINE void convert_scattered(int32_t dtype, float *panel, ak_gemm_source b, int64_t column)
{
    const int64_t columns = ak_min(CONVERTED_WIDTH, b.width - column);
    const char *first = b.data + column * b.n_stride;
    if (columns < CONVERTED_WIDTH)
        memset(panel, 0, (size_t)(b.depth * CONVERTED_WIDTH) * sizeof *panel);
    if (llabs(b.n_stride) <= llabs(b.k_stride)) {
        for (int64_t k = 0; k < b.depth; k++)
            for (int64_t j = 0; j < columns; j++)
                panel[k * CONVERTED_WIDTH + j] =
                    ak_load_float(dtype, first + k * b.k_stride + j * b.n_stride);
    } else {
        for (int64_t j = 0; j < columns; j++)
            for (int64_t k = 0; k < b.depth; k++)
                panel[k * CONVERTED_WIDTH + j] =
                    ak_load_float(dtype, first + k * b.k_stride + j * b.n_stride);
    }
}

AK_INLINE void convert_panels(int32_t dtype, float *panels, ak_gemm_source b)
{
    if (b.n_stride == ak_element_bytes(dtype)) {
        convert_dense_rows(dtype, panels, b);
        return;
    }
    for (int64_t column = 0; column < b.width; column += CONVERTED_WIDTH) {
        float *panel = panels + column * b.depth;
        if (b.k_stride != ak_element_bytes(dtype))
            convert_scattered(dtype, panel, b, column);
        else
            for (int64_t j = 0; j < CONVERTED_WIDTH; j += VEC_LANES)
                convert_dense_columns(dtype, panel + j, b, column + j);
    }
}

static void convert_to_panels(float *panels, const ak_gemm_source *b)
{
    switch ((ak_float_dtype)b->dtype) {
    case AK_F32: convert_panels(ATTNKIT_F32, panels, *b); break;
    case AK_F16: convert_panels(ATTNKIT_F16, panels, *b); break;
    case AK_BF16: convert_panels(ATTNKIT_BF16, panels, *b); break;
    }
}

#endif
