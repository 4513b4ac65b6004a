/* Two axes of a view: the unit of work of the layout and serving kernels. */
#ifndef AK_CORE_GRID_H
#define AK_CORE_GRID_H

#include "core/tensor.h"

/* Sizes travel apart, since the grids of one kernel call share them. Columns count elements, which
 * for a quantised dtype are blocks. */
typedef struct {
    char *data;
    int64_t row_stride, column_stride; /* in bytes */
    int32_t dtype;
} ak_grid;

/* Rows of `columns` elements, one after the other. */
static inline ak_grid ak_packed_grid(void *data, int32_t dtype, int64_t columns)
{
    const int64_t bytes = ak_element_bytes(dtype);
    return (ak_grid){data, columns * bytes, bytes, dtype};
}

/* The rows of `t` along `row_axis`, from the one at `data` on. */
static inline ak_grid ak_grid_of(const attnkit_tensor *t, void *data, int32_t row_axis)
{
    const int64_t column_stride =
        ak_rows_are_dense(t) ? ak_element_bytes(t->dtype) : t->strides[t->rank - 1];
    return (ak_grid){data, t->shape[row_axis] > 1 ? t->strides[row_axis] : 0, column_stride,
                     t->dtype};
}

/* The part of a grid that begins at this row and column. */
static inline ak_grid ak_grid_at(const ak_grid *grid, int64_t row, int64_t column)
{
    return (ak_grid){grid->data + (row * grid->row_stride + column * grid->column_stride),
                     grid->row_stride, grid->column_stride, grid->dtype};
}

static inline bool ak_grid_is_dense(const ak_grid *grid)
{
    return grid->column_stride == ak_element_bytes(grid->dtype);
}

/* Dense, with each row of `columns` elements ending where the next begins. */
static inline bool ak_grid_is_packed(const ak_grid *grid, int64_t columns)
{
    return ak_grid_is_dense(grid) && grid->row_stride == columns * grid->column_stride;
}

#endif
