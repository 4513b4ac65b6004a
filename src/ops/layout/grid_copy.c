/* The conversion kernel takes dense rows only. Any other operand passes through a stage in L1,
 * piece by piece, so that strides and dtypes multiply in neither code nor time. */
#include "ops/layout/grid_copy.h"

enum {
    STAGE_SIDE = 32,
    STAGE_ELEMENTS = STAGE_SIDE * STAGE_SIDE,
    LONG_RUN_BYTES = 1024, /* from here on, a run's two ragged lines matter little */
    ALIASING_BYTES = 1024,
    STREAM_PIECE_BYTES = 2048, /* short, so that reads and writes overlap */
    STREAM_ROW_BYTES = 256,    /* of a transposed piece */
    NARROW_COLUMNS = 8,        /* rows below this are packed end to end, to fill the vectors */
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

static void move_piece(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                       const ak_grid *bias, int64_t rows, int64_t columns)
{
    (void)bias;
    stage room;
    const ak_grid staged = dense_input(kernels, x, &room, rows, columns);
    kernels->move(out, &staged, rows, columns);
}

/* A transpose leaves a line of each output row half written. With such a stride those lines fall
 * in a few sets of the cache, and evict each other. */
static bool transpose_collides(const ak_grid *out, const ak_grid *x, int64_t rows)
{
    return !ak_grid_is_dense(x) && rows >= STAGE_SIDE && out->row_stride % ALIASING_BYTES == 0;
}

typedef void (*piece_fn)(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                         const ak_grid *bias, int64_t rows, int64_t columns);

static void in_pieces(piece_fn copy, int64_t height, int64_t width,
                      const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                      const ak_grid *bias, int64_t rows, int64_t columns)
{
    for (int64_t row = 0; row < rows; row += height)
        for (int64_t column = 0; column < columns; column += width) {
            const ak_grid to = ak_grid_at(out, row, column);
            const ak_grid from = ak_grid_at(x, row, column);
            const ak_grid added = ak_grid_at(bias ? bias : x, row, column);
            copy(kernels, &to, &from, bias ? &added : NULL, ak_min(height, rows - row),
                 ak_min(width, columns - column));
        }
}

void ak_copy_grid(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                  const ak_grid *bias, int64_t rows, int64_t columns)
{
    const bool moves = !bias && out->dtype == x->dtype;
    if (moves && transpose_collides(out, x, rows)) {
        const int64_t width = (int64_t)sizeof(stage) / STAGE_SIDE / ak_element_bytes(x->dtype);
        in_pieces(move_piece, STAGE_SIDE, width, kernels, out, x, NULL, rows, columns);
    } else if (moves) {
        kernels->move(out, x, rows, columns);
    } else if (needs_stage(out, rows, columns) || needs_stage(x, rows, columns) ||
               (bias && needs_stage(bias, rows, columns))) {
        const int64_t width = ak_min(columns, STAGE_SIDE * ak_max(STAGE_SIDE / rows, 1));
        in_pieces(convert_piece, STAGE_ELEMENTS / width, width, kernels, out, x, bias, rows,
                  columns);
    } else {
        convert_dense(kernels, out, x, bias, rows, columns);
    }
}

static void stream_piece(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                         const ak_grid *bias, int64_t rows, int64_t columns)
{
    stage room;
    const ak_grid staged = ak_packed_grid(room.values, out->dtype, columns);
    ak_copy_grid(kernels, &staged, x, bias, rows, columns);
    if (ak_grid_is_packed(out, columns))
        kernels->stream(out, &staged, 1, rows * staged.row_stride);
    else
        kernels->stream(out, &staged, rows, staged.row_stride);
}

void ak_stream_grid(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                    const ak_grid *bias, int64_t rows, int64_t columns)
{
    const int64_t bytes = ak_element_bytes(out->dtype);
    const int64_t capacity = STREAM_PIECE_BYTES / bytes;
    const int64_t width =
        ak_min(columns, ak_grid_is_dense(x) ? capacity : STREAM_ROW_BYTES / bytes);
    const bool whole_lines =
        (((uintptr_t)out->data | (uintptr_t)out->row_stride | (uintptr_t)(width * bytes)) %
         AK_CACHE_LINE) == 0;
    const int64_t run = ak_grid_is_packed(out, width) ? rows * width : width;
    if (!ak_grid_is_dense(out) || (!whole_lines && run * bytes < LONG_RUN_BYTES))
        ak_copy_grid(kernels, out, x, bias, rows, columns);
    else if (!bias && out->dtype == x->dtype && ak_grid_is_dense(x) &&
             (whole_lines || columns * bytes >= LONG_RUN_BYTES))
        kernels->stream(out, x, rows, columns * bytes);
    else
        in_pieces(stream_piece, capacity / width, width, kernels, out, x, bias, rows, columns);
}
