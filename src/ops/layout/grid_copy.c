/* The conversion kernel takes dense rows only. Any other operand passes through a stage in L1,
 * piece by piece, so that strides and dtypes multiply in neither code nor time. */
#include "ops/layout/grid_copy.h"

enum {
    STAGE_SIDE = 32,
    STAGE_ELEMENTS = STAGE_SIDE * STAGE_SIDE,
    NARROW_COLUMNS = 8, /* rows below this are packed end to end, to fill the vectors */
};

typedef struct {
    _Alignas(AK_CACHE_LINE) float values[STAGE_ELEMENTS];
} stage;

static bool needs_stage(const ak_grid *grid, int64_t rows, int64_t columns)
{
    return !ak_grid_is_dense(grid) ||
           (columns < NARROW_COLUMNS && rows > 1 && !ak_grid_is_packed(grid, columns));
}

static void convert_dense(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                          const ak_grid *bias, int64_t rows, int64_t columns)
{
    if (ak_grid_is_packed(out, columns) && ak_grid_is_packed(x, columns) &&
        (!bias || ak_grid_is_packed(bias, columns)))
        kernels->convert(out, x, bias, 1, rows * columns);
    else
        kernels->convert(out, x, bias, rows, columns);
}

static ak_grid dense_input(const ak_layout_kernels *kernels, const ak_grid *input, stage *room,
                           int64_t rows, int64_t columns)
{
    if (!needs_stage(input, rows, columns))
        return *input;
    const ak_grid staged = ak_packed_grid(room->values, input->dtype, columns);
    kernels->move(&staged, input, rows, columns);
    return staged;
}

static void convert_piece(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                          const ak_grid *bias, int64_t rows, int64_t columns)
{
    stage rooms[3];
    const ak_grid dense_x = dense_input(kernels, x, &rooms[0], rows, columns);
    const ak_grid dense_bias = bias ? dense_input(kernels, bias, &rooms[1], rows, columns) : *x;
    const bool staged = needs_stage(out, rows, columns);
    const ak_grid dense_out = staged ? ak_packed_grid(rooms[2].values, out->dtype, columns) : *out;
    convert_dense(kernels, &dense_out, &dense_x, bias ? &dense_bias : NULL, rows, columns);
    if (staged)
        kernels->move(out, &dense_out, rows, columns);
}

static void convert_in_pieces(const ak_layout_kernels *kernels, const ak_grid *out,
                              const ak_grid *x, const ak_grid *bias, int64_t rows, int64_t columns)
{
    const int64_t width = ak_min(columns, STAGE_SIDE * ak_max(STAGE_SIDE / rows, 1));
    const int64_t height = STAGE_ELEMENTS / width;
    for (int64_t row = 0; row < rows; row += height)
        for (int64_t column = 0; column < columns; column += width) {
            const ak_grid to = ak_grid_at(out, row, column);
            const ak_grid from = ak_grid_at(x, row, column);
            const ak_grid added = ak_grid_at(bias ? bias : x, row, column);
            convert_piece(kernels, &to, &from, bias ? &added : NULL, ak_min(height, rows - row),
                          ak_min(width, columns - column));
        }
}

void ak_copy_grid(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                  const ak_grid *bias, int64_t rows, int64_t columns)
{
    if (!bias && out->dtype == x->dtype)
        kernels->move(out, x, rows, columns);
    else if (needs_stage(out, rows, columns) || needs_stage(x, rows, columns) ||
             (bias && needs_stage(bias, rows, columns)))
        convert_in_pieces(kernels, out, x, bias, rows, columns);
    else
        convert_dense(kernels, out, x, bias, rows, columns);
}
