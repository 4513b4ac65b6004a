/* The conversion kernel takes dense rows only. Any other operand passes through a stage in L1,
 * piece by piece, so that strides and dtypes multiply in neither code nor time. */
#include "ops/layout/grid_copy.h"

#include "core/divide.h"

enum {
    STAGE_SIDE = 32,
    STAGE_ELEMENTS = STAGE_SIDE * STAGE_SIDE,
    LONG_RUN_BYTES = 1024, /* from here on, a run's two ragged lines matter little */
    ALIASING_BYTES = 1024,
    STREAM_PIECE_BYTES = 2048, /* short, so that reads and writes overlap */
    STREAM_ROW_BYTES = 256,    /* of a piece of a strided x */
    FEW_COLUMNS = 8,           /* rows below this are packed end to end, to fill the vectors */
};

typedef struct {
    _Alignas(AK_CACHE_LINE) float values[STAGE_ELEMENTS];
} stage;

static bool needs_stage(const ak_grid *grid, int64_t rows, int64_t columns)
{
    return !ak_grid_is_dense(grid) ||
           (columns < FEW_COLUMNS && rows > 1 && !ak_grid_is_packed(grid, columns));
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
    return !ak_grid_is_dense(x) && !ak_is_quantised(x->dtype) && rows >= STAGE_SIDE &&
           out->row_stride % ALIASING_BYTES == 0;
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

/* Rows of `width` elements that fill a piece. */
static int64_t piece_height(const ak_grid *out, int64_t width)
{
    return ak_quotient(STREAM_PIECE_BYTES, width * out->column_stride);
}

static void stream_strip(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                         const ak_grid *bias, int64_t rows, int64_t columns)
{
    in_pieces(stream_piece, piece_height(out, columns), columns, kernels, out, x, bias, rows,
              columns);
}

static bool is_aligned(const ak_grid *grid, int64_t alignment)
{
    return (((uintptr_t)grid->data | (uintptr_t)grid->row_stride) & (uintptr_t)(alignment - 1)) ==
           0;
}

/* Whether writing rows of `width` elements leaves few lines half written. */
static bool fills_lines(const ak_grid *out, int64_t rows, int64_t width)
{
    const int64_t bytes = width * out->column_stride;
    return (is_aligned(out, AK_CACHE_LINE) && bytes % AK_CACHE_LINE == 0) ||
           (ak_grid_is_packed(out, width) ? rows * bytes : bytes) >= LONG_RUN_BYTES;
}

static void stream_through_stage(const ak_layout_kernels *kernels, const ak_grid *out,
                                 const ak_grid *x, const ak_grid *bias, int64_t rows,
                                 int64_t columns)
{
    /* A transpose goes down strips one line of `out` wide. Each column of a strip is a run of x,
     * and the CPU's prefetcher follows no more than 16 to 32 of those. */
    const bool in_strips = !ak_grid_is_dense(x) && x->row_stride == ak_element_bytes(x->dtype) &&
                           is_aligned(out, AK_CACHE_LINE);
    const int64_t row_bytes = in_strips             ? AK_CACHE_LINE
                              : ak_grid_is_dense(x) ? STREAM_PIECE_BYTES
                                                    : STREAM_ROW_BYTES;
    const int64_t width = ak_clamp(ak_quotient(row_bytes, out->column_stride), 1, columns);
    if (!fills_lines(out, rows, width))
        ak_copy_grid(kernels, out, x, bias, rows, columns);
    else if (in_strips)
        in_pieces(stream_strip, rows, width, kernels, out, x, bias, rows, columns);
    else
        in_pieces(stream_piece, piece_height(out, width), width, kernels, out, x, bias, rows,
                  columns);
}

void ak_stream_grid(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                    const ak_grid *bias, int64_t rows, int64_t columns)
{
    const bool is_dense = ak_grid_is_dense(x) && (!bias || ak_grid_is_dense(bias));
    const int64_t bytes = columns * out->column_stride;
    if (!ak_grid_is_dense(out) || !fills_lines(out, rows, columns))
        ak_copy_grid(kernels, out, x, bias, rows, columns);
    else if (is_dense && columns % AK_STREAM_COLUMNS == 0 && is_aligned(out, AK_STREAM_ALIGNMENT))
        kernels->stream_grid(out, x, bias, rows, columns);
    else if (is_dense && !bias && out->dtype == x->dtype && bytes >= LONG_RUN_BYTES)
        kernels->stream(out, x, rows, bytes);
    else
        stream_through_stage(kernels, out, x, bias, rows, columns);
}
