/* The bodies of core/layout_kernels.h.
 *
 * Besides its vec.h, an ISA defines before this file:
 *   MOVE_BYTES, move_vector(out, x)   the widest copy, at any alignment
 *   F16_KEEPS_PAYLOAD                 whether f16 conversions keep a NaN's sign and payload
 *   patch_rows(bytes), patch_columns(bytes), transpose_patch(...)   see generic/zip_transpose.h */
#ifndef AK_GENERIC_LAYOUT_H
#define AK_GENERIC_LAYOUT_H

#include "core/layout_kernels.h"
#include "generic/storage.h"

/* Grids go by value into the inlined bodies, so that no store can be thought to change them. */

AK_INLINE void move_piece(int64_t piece, char *out, const char *x)
{
    if (piece == MOVE_BYTES)
        move_vector(out, x);
    else
        memcpy(out, x, (size_t)piece);
}

/* Rows of at least `piece` bytes. The last piece overlaps the one before, so there is no tail. */
AK_INLINE void move_rows_by(int64_t piece, ak_grid out, ak_grid x, int64_t rows, int64_t bytes)
{
    const int64_t last = bytes - piece;
    for (int64_t row = 0; row < rows; row++) {
        char *to = out.data + row * out.row_stride;
        const char *from = x.data + row * x.row_stride;
        if (piece < MOVE_BYTES)
            move_piece(piece, to, from);
        else
            for (int64_t offset = 0; offset < last; offset += piece)
                move_piece(piece, to + offset, from + offset);
        move_piece(piece, to + last, from + last);
    }
}

/* From this length on, the C library's aligned stores and string instructions repay the call. */
enum { LONG_ROW_BYTES = 1024 };

static void move_rows(const ak_grid *out, const ak_grid *x, int64_t rows, int64_t bytes)
{
    if (bytes >= LONG_ROW_BYTES)
        for (int64_t row = 0; row < rows; row++)
            memcpy(ak_grid_at(out, row, 0).data, ak_grid_at(x, row, 0).data, (size_t)bytes);
    else if (bytes >= MOVE_BYTES)
        move_rows_by(MOVE_BYTES, *out, *x, rows, bytes);
    else if (bytes >= 32)
        move_rows_by(32, *out, *x, rows, bytes);
    else if (bytes >= 16)
        move_rows_by(16, *out, *x, rows, bytes);
    else if (bytes >= 8)
        move_rows_by(8, *out, *x, rows, bytes);
    else if (bytes >= 4)
        move_rows_by(4, *out, *x, rows, bytes);
    else if (bytes >= 2)
        move_rows_by(2, *out, *x, rows, bytes);
    else
        move_rows_by(1, *out, *x, rows, bytes);
}

AK_INLINE ak_grid transposed(ak_grid grid)
{
    return (ak_grid){grid.data, grid.column_stride, grid.row_stride, grid.dtype};
}

/* With constant steps, the compiler makes vector code of this. */
AK_INLINE void move_stepped_row(int64_t bytes, char *restrict out, int64_t out_step,
                                const char *restrict x, int64_t x_step, int64_t count)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * out_step, x + i * x_step, (size_t)bytes);
}

AK_INLINE void move_elements(int64_t bytes, ak_grid out, ak_grid x, int64_t rows, int64_t columns)
{
    const bool dense_out = out.column_stride == bytes;
    for (int64_t row = 0; row < rows; row++) {
        char *to = out.data + row * out.row_stride;
        const char *from = x.data + row * x.row_stride;
        if (dense_out && x.column_stride == 0)
            move_stepped_row(bytes, to, bytes, from, 0, columns);
        else if (dense_out && x.column_stride == -bytes)
            move_stepped_row(bytes, to, bytes, from, -bytes, columns);
        else
            move_stepped_row(bytes, to, out.column_stride, from, x.column_stride, columns);
    }
}

/* `out` is dense along columns and `x` along rows. The last patches overlap their neighbours. */
AK_INLINE void move_patches(int64_t bytes, ak_grid out, ak_grid x, int64_t rows, int64_t columns)
{
    for (int64_t next_column = 0; next_column < columns; next_column += patch_columns(bytes)) {
        const int64_t column = ak_min(next_column, columns - patch_columns(bytes));
        for (int64_t next_row = 0; next_row < rows; next_row += patch_rows(bytes)) {
            const int64_t row = ak_min(next_row, rows - patch_rows(bytes));
            transpose_patch(bytes, out.data + (row * out.row_stride + column * bytes),
                            out.row_stride, x.data + (column * x.column_stride + row * bytes),
                            x.column_stride);
        }
    }
}

AK_INLINE bool fits_patches(int64_t bytes, ak_grid out, ak_grid x, int64_t rows, int64_t columns)
{
    return out.column_stride == bytes && x.row_stride == bytes && rows >= patch_rows(bytes) &&
           columns >= patch_columns(bytes);
}

/* A loop over fewer elements than this costs more than the elements do. */
enum { SHORT_LOOP = 16 };

AK_INLINE void move_strided(int64_t bytes, ak_grid out, ak_grid x, int64_t rows, int64_t columns)
{
    if (!fits_patches(bytes, out, x, rows, columns) &&
        (fits_patches(bytes, transposed(out), transposed(x), columns, rows) ||
         (columns < SHORT_LOOP && rows > columns))) {
        const int64_t old_rows = rows;
        out = transposed(out);
        x = transposed(x);
        rows = columns;
        columns = old_rows;
    }
    if (fits_patches(bytes, out, x, rows, columns))
        move_patches(bytes, out, x, rows, columns);
    else
        move_elements(bytes, out, x, rows, columns);
}

/* Each quantised block is a short dense row. */
static void move_blocks(const ak_grid *out, const ak_grid *x, int64_t rows, int64_t columns)
{
    for (int64_t row = 0; row < rows; row++) {
        const ak_grid to = transposed(ak_grid_at(out, row, 0));
        const ak_grid from = transposed(ak_grid_at(x, row, 0));
        move_rows(&to, &from, columns, ak_element_bytes(x->dtype));
    }
}

static void move_grid(const ak_grid *out, const ak_grid *x, int64_t rows, int64_t columns)
{
    const int64_t bytes = ak_element_bytes(x->dtype);
    if (out->column_stride == bytes && x->column_stride == bytes) {
        move_rows(out, x, rows, columns * bytes);
        return;
    }
    switch (bytes) {
    case 1: move_strided(1, *out, *x, rows, columns); break;
    case 2: move_strided(2, *out, *x, rows, columns); break;
    case 4: move_strided(4, *out, *x, rows, columns); break;
    case 8: move_strided(8, *out, *x, rows, columns); break;
    default: move_blocks(out, x, rows, columns); break;
    }
}

/* The dtypes of a conversion, as constants. ATTNKIT_NONE stands for no bias. */
typedef struct {
    int32_t out, x, bias;
} conversion;

AK_INLINE vec load_sum(conversion types, const char *x, const char *bias, int64_t column,
                       int64_t count)
{
    const vec value = vec_load_some_as(types.x, x, column, count);
    if (types.bias == ATTNKIT_NONE)
        return value;
    return vec_add(value, vec_load_some_as(types.bias, bias, column, count));
}

AK_INLINE void convert_vector(conversion types, char *out, const char *x, const char *bias,
                              int64_t column, int64_t count)
{
    const vec value = load_sum(types, x, bias, column, count);
    vec_store_some_as(types.out, out, column, value, count);
    if (!F16_KEEPS_PAYLOAD && types.bias == ATTNKIT_NONE && !vec_mask_all(vec_eq(value, value)))
        for (int64_t i = column; i < column + count; i++)
            ak_store_float(types.out, out + i * ak_element_bytes(types.out),
                           ak_load_float(types.x, x + i * ak_element_bytes(types.x)));
}

AK_INLINE void convert_rows(conversion types, ak_grid out, ak_grid x, ak_grid bias, int64_t rows,
                            int64_t columns)
{
    for (int64_t row = 0; row < rows; row++) {
        char *to = out.data + row * out.row_stride;
        const char *from = x.data + row * x.row_stride;
        const char *added = bias.data + row * bias.row_stride;
        int64_t column = 0;
        for (; column + 2 * VEC_LANES <= columns; column += 2 * VEC_LANES)
            AK_UNROLLED_FOR (i, 2)
                convert_vector(types, to, from, added, column + i * VEC_LANES, VEC_LANES);
        if (column + VEC_LANES <= columns) {
            convert_vector(types, to, from, added, column, VEC_LANES);
            column += VEC_LANES;
        }
        if (column < columns)
            convert_vector(types, to, from, added, column, columns % VEC_LANES);
    }
}

/* Runs the statement that follows once, in a copy where `name` is a constant equal to `dtype`,
 * which is a float dtype or ATTNKIT_NONE, and at least `lowest`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator.
#define WITH_CONSTANT(name, dtype, lowest)                                                         \
    AK_UNROLL_FULLY for (int32_t name = (lowest); name <= ATTNKIT_BF16; name++) if (name == (dtype))
// NOLINTEND(bugprone-macro-parentheses)

static void convert_grid(const ak_grid *out, const ak_grid *x, const ak_grid *bias, int64_t rows,
                         int64_t columns)
{
    const conversion types = {out->dtype, x->dtype, bias ? bias->dtype : ATTNKIT_NONE};
    const ak_grid *addend = bias ? bias : x;
    // clang-format off
    WITH_CONSTANT(to, types.out, ATTNKIT_F32)
        WITH_CONSTANT(from, types.x, ATTNKIT_F32)
            WITH_CONSTANT(added, types.bias, ATTNKIT_NONE)
                convert_rows((conversion){to, from, added}, *out, *x, *addend, rows, columns);
    // clang-format on
}

#define LAYOUT_KERNELS .move = move_grid, .convert = convert_grid

#endif
