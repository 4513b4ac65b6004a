/* The bodies of core/row_kernels.h. */
#ifndef AK_GENERIC_ROW_H
#define AK_GENERIC_ROW_H

#include "core/row_kernels.h"
#include "generic/decode.h"

/* How many of the first rows, up to a vector's worth, start one element after the one before. */
AK_INLINE int64_t rows_side_by_side(int32_t dtype, const char *const *rows, int64_t count)
{
    int64_t run = 1;
    while (run < ak_min(count, VEC_LANES) &&
           (uintptr_t)rows[run] - (uintptr_t)rows[run - 1] == (uintptr_t)ak_element_bytes(dtype))
        run++;
    return run;
}

AK_INLINE void load_dense_row(int32_t dtype, float *scratch, const char *row, int64_t width)
{
    int64_t column = 0;
    for (; column + 4 * VEC_LANES <= width; column += 4 * VEC_LANES)
        AK_UNROLLED_FOR (i, 4)
            vec_store(scratch + column + i * VEC_LANES,
                      vec_load_as(dtype, row, column + i * VEC_LANES));
    for (; column + VEC_LANES <= width; column += VEC_LANES)
        vec_store(scratch + column, vec_load_as(dtype, row, column));
    if (column < width)
        vec_store(scratch + column, vec_load_partial_as(dtype, row, column, width - column));
}

AK_INLINE void load_strided_row(int32_t dtype, float *scratch, const char *row,
                                const ak_row_format *format)
{
    vec_store(scratch + (format->width - 1) / VEC_LANES * VEC_LANES, vec_zero());
    for (int64_t column = 0; column < format->width; column++) {
        const char *element = row + column * format->stride;
        scratch[column] = dtype == ATTNKIT_BOOL ? (float)*element : ak_load_float(dtype, element);
    }
}

/* Loads a vector across `run` rows that lie side by side for each column, and transposes. */
AK_INLINE void load_transposed_rows(int32_t dtype, float *scratch, int64_t pitch, const char *first,
                                    int64_t run, const ak_row_format *format)
{
    const int64_t width = format->width;
    const int64_t stride = format->stride;
    for (int64_t column = 0; column < width; column += VEC_LANES) {
        vec square[VEC_LANES];
        if (run == VEC_LANES && column + VEC_LANES <= width) {
            AK_UNROLLED_FOR (i, VEC_LANES)
                square[i] = vec_load_as(dtype, first + (column + i) * stride, 0);
            vec_transpose(square);
            AK_UNROLLED_FOR (i, VEC_LANES)
                vec_store(scratch + i * pitch + column, square[i]);
            continue;
        }
        vec edge[VEC_LANES];
        for (int64_t i = 0; i < VEC_LANES; i++)
            edge[i] = column + i < width
                          ? vec_load_partial_as(dtype, first + (column + i) * stride, 0, run)
                          : vec_zero();
        vec_transpose(edge);
        for (int64_t i = 0; i < run; i++)
            vec_store(scratch + i * pitch + column, edge[i]);
    }
}

AK_INLINE void load_float_rows(int32_t dtype, float *scratch, int64_t pitch,
                               const char *const *rows, int64_t count, const ak_row_format *format)
{
    const int64_t width = format->width;
    if (ak_row_format_is_dense(format)) {
        for (int64_t i = 0; i < count; i++)
            load_dense_row(dtype, scratch + i * pitch, rows[i], width);
        return;
    }
    for (int64_t i = 0, run; i < count; i += run) {
        run = rows_side_by_side(dtype, rows + i, count - i);
        if (run > 1)
            load_transposed_rows(dtype, scratch + i * pitch, pitch, rows[i], run, format);
        else
            load_strided_row(dtype, scratch + i * pitch, rows[i], format);
    }
}

AK_INLINE void load_block_rows(int32_t dtype, float *scratch, int64_t pitch,
                               const char *const *rows, int64_t count, const ak_row_format *format)
{
    const int64_t blocks = ak_elements(dtype, format->width);
    const int64_t stride = format->stride;
    for (int64_t i = 0; i < count; i++)
        for (int64_t b = 0; b < blocks; b++)
            decode_block(dtype, scratch + i * pitch + b * ak_element_values(dtype),
                         rows[i] + b * stride);
}

static void load_rows(float *scratch, int64_t pitch, const char *const *rows, int64_t count,
                      const ak_row_format *format)
{
    switch ((attnkit_dtype)format->dtype) {
    case ATTNKIT_F32: load_float_rows(ATTNKIT_F32, scratch, pitch, rows, count, format); break;
    case ATTNKIT_F16: load_float_rows(ATTNKIT_F16, scratch, pitch, rows, count, format); break;
    case ATTNKIT_BF16: load_float_rows(ATTNKIT_BF16, scratch, pitch, rows, count, format); break;
    case ATTNKIT_BOOL: load_float_rows(ATTNKIT_BOOL, scratch, pitch, rows, count, format); break;
    case ATTNKIT_Q8_0: load_block_rows(ATTNKIT_Q8_0, scratch, pitch, rows, count, format); break;
    case ATTNKIT_Q4_0: load_block_rows(ATTNKIT_Q4_0, scratch, pitch, rows, count, format); break;
    case ATTNKIT_Q5_0: load_block_rows(ATTNKIT_Q5_0, scratch, pitch, rows, count, format); break;
    case ATTNKIT_Q4_K: load_block_rows(ATTNKIT_Q4_K, scratch, pitch, rows, count, format); break;
    case ATTNKIT_Q5_K: load_block_rows(ATTNKIT_Q5_K, scratch, pitch, rows, count, format); break;
    case ATTNKIT_Q6_K: load_block_rows(ATTNKIT_Q6_K, scratch, pitch, rows, count, format); break;
    case ATTNKIT_NONE:
    case ATTNKIT_I32:
    case ATTNKIT_I64: break;
    }
}

AK_INLINE void store_dense_row(int32_t dtype, char *row, const float *scratch, int64_t width)
{
    int64_t column = 0;
    for (; column + VEC_LANES <= width; column += VEC_LANES)
        vec_store_as(dtype, row, column, vec_load(scratch + column));
    if (column < width)
        vec_store_partial_as(dtype, row, column, vec_load(scratch + column), width - column);
}

AK_INLINE void store_transposed_rows(int32_t dtype, char *first, int64_t run,
                                     const ak_row_format *format, const float *scratch,
                                     int64_t pitch)
{
    for (int64_t column = 0; column < format->width; column += VEC_LANES) {
        vec square[VEC_LANES];
        AK_UNROLLED_FOR (i, VEC_LANES)
            square[i] = vec_load(scratch + ak_min(i, run - 1) * pitch + column);
        vec_transpose(square);
        for (int64_t i = 0; i < ak_min(VEC_LANES, format->width - column); i++)
            vec_store_partial_as(dtype, first + (column + i) * format->stride, 0, square[i], run);
    }
}

AK_INLINE void store_float_rows(int32_t dtype, char *const *rows, int64_t count,
                                const ak_row_format *format, const float *scratch, int64_t pitch)
{
    const int64_t width = format->width;
    if (ak_row_format_is_dense(format)) {
        for (int64_t i = 0; i < count; i++)
            store_dense_row(dtype, rows[i], scratch + i * pitch, width);
        return;
    }
    for (int64_t i = 0, run; i < count; i += run) {
        run = rows_side_by_side(dtype, (const char *const *)rows + i, count - i);
        if (run > 1)
            store_transposed_rows(dtype, rows[i], run, format, scratch + i * pitch, pitch);
        else
            for (int64_t column = 0; column < width; column++)
                ak_store_float(dtype, rows[i] + column * format->stride,
                               scratch[i * pitch + column]);
    }
}

static void store_rows(char *const *rows, int64_t count, const ak_row_format *format,
                       const float *scratch, int64_t pitch)
{
    switch ((ak_float_dtype)format->dtype) {
    case AK_F32: store_float_rows(ATTNKIT_F32, rows, count, format, scratch, pitch); break;
    case AK_F16: store_float_rows(ATTNKIT_F16, rows, count, format, scratch, pitch); break;
    case AK_BF16: store_float_rows(ATTNKIT_BF16, rows, count, format, scratch, pitch); break;
    }
}

#define ROW_KERNELS                                                                                \
    {                                                                                              \
        .lanes = VEC_LANES, .load = load_rows, .store = store_rows                                 \
    }

#endif
