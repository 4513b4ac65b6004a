#include "ops/norm/passes.h"

#include "core/divide.h"
#include "core/layout_kernels.h"

enum {
    STAGE_ELEMENTS = AK_NORM_PIECE,
    LONG_ROW_BYTES = 2048, /* from here on, a row's two ragged lines matter little */
};

/* A part of a grid that fits the stage. */
typedef struct {
    int64_t row, column, rows, columns;
} part;

/* Moves on to the next part, from one that is all zeros to the first. False after the last. */
static bool next_part(part *p, int64_t most_columns, int64_t rows, int64_t columns)
{
    p->row += p->rows;
    if (p->row == rows) {
        p->row = 0;
        p->column += p->columns;
    }
    if (p->column == columns)
        return false;
    p->columns = ak_min(most_columns, columns - p->column);
    p->rows = ak_min(ak_quotient(STAGE_ELEMENTS, p->columns), rows - p->row);
    return true;
}

static bool needs_stage(const ak_grid *grid)
{
    return grid->dtype != ATTNKIT_NONE && !ak_grid_is_dense(grid);
}

static ak_grid dense_part(const ak_kernels *kernels, const ak_grid *grid, const part *p,
                          float *room)
{
    if (grid->dtype == ATTNKIT_NONE)
        return *grid;
    const ak_grid stored = ak_grid_at(grid, p->row, p->column);
    if (ak_grid_is_dense(grid))
        return stored;
    const ak_grid staged = ak_packed_grid(room, grid->dtype, p->columns);
    kernels->layout->move(&staged, &stored, p->rows, p->columns);
    return staged;
}

/* Not inlined, here and below, so that dense calls do not pay for the stage's stack. */
__attribute__((noinline)) static void measure_staged(const ak_kernels *kernels, ak_norm_sums *sums,
                                                     const ak_grid *x, const ak_norm_frame *frame,
                                                     bool needs_sum, int64_t rows, int64_t columns)
{
    _Alignas(AK_CACHE_LINE) float room[STAGE_ELEMENTS];
    for (part p = {0}; next_part(&p, AK_NORM_PIECE, rows, columns);) {
        const ak_grid staged = dense_part(kernels, x, &p, room);
        kernels->norm->measure(sums + p.row, &staged, frame, needs_sum, p.rows, p.columns);
    }
}

void ak_norm_measure(const ak_kernels *kernels, ak_norm_sums *sums, const ak_grid *x,
                     const ak_norm_frame *frame, bool needs_sum, int64_t rows, int64_t columns)
{
    memset(sums, 0, (size_t)rows * sizeof *sums);
    if (needs_stage(x))
        measure_staged(kernels, sums, x, frame, needs_sum, rows, columns);
    else
        kernels->norm->measure(sums, x, frame, needs_sum, rows, columns);
}

__attribute__((noinline)) static void write_staged(const ak_kernels *kernels,
                                                   const ak_norm_pass *pass,
                                                   const ak_norm_map *maps, int64_t rows,
                                                   int64_t columns)
{
    _Alignas(AK_CACHE_LINE) float rooms[4][STAGE_ELEMENTS];
    /* Many short rows, which a transposed grid moves in squares. */
    const int64_t most_columns = ak_round_up(ak_quotient(STAGE_ELEMENTS, rows), 16);
    ak_norm_pass staged = {0};
    for (part p = {0}; next_part(&p, most_columns, rows, columns);) {
        if (p.row == 0) {
            const part one_row = {0, p.column, 1, p.columns};
            staged.weight = dense_part(kernels, &pass->weight, &one_row, rooms[2]);
            staged.bias = dense_part(kernels, &pass->bias, &one_row, rooms[3]);
        }
        const ak_grid out = ak_grid_at(&pass->out, p.row, p.column);
        staged.x = dense_part(kernels, &pass->x, &p, rooms[0]);
        staged.out = needs_stage(&out) ? ak_packed_grid(rooms[1], out.dtype, p.columns) : out;
        kernels->norm->write(&staged, maps + p.row, p.rows, p.columns);
        if (needs_stage(&out))
            kernels->layout->move(&out, &staged.out, p.rows, p.columns);
    }
}

static void write_columns(const ak_kernels *kernels, ak_norm_pass pass, const ak_norm_map *map,
                          int64_t row, int64_t first, int64_t stop, bool streams)
{
    ak_grid *grids[] = {&pass.out, &pass.x, &pass.weight, &pass.bias};
    for (int64_t i = 0; i < AK_COUNT_OF(grids); i++)
        if (grids[i]->dtype != ATTNKIT_NONE)
            *grids[i] = ak_grid_at(grids[i], row, first);
    for (ak_norm_hint *hint = pass.ahead; hint < pass.ahead + pass.ahead_count; hint++)
        hint->address += (uintptr_t)(row * hint->row_stride + first * hint->column_stride);
    pass.streams = streams;
    if (first < stop)
        kernels->norm->write(&pass, map, 1, stop - first);
}

/* Streaming part of a line is slow, so a row's ragged ends take ordinary stores. */
static void stream_whole_lines(const ak_kernels *kernels, const ak_norm_pass *pass,
                               const ak_norm_map *maps, int64_t rows, int64_t columns)
{
    const int64_t bytes = pass->out.column_stride;
    for (int64_t row = 0; row < rows; row++) {
        char *out = ak_grid_at(&pass->out, row, 0).data;
        const int64_t first = ak_quotient(ak_align_to_line(out) - out, bytes);
        const int64_t stop = first + ak_quotient((columns - first) * bytes & -AK_CACHE_LINE, bytes);
        ak_prefetch((uintptr_t)(out + stop * bytes));
        write_columns(kernels, *pass, &maps[row], row, 0, first, false);
        write_columns(kernels, *pass, &maps[row], row, first, stop, true);
        write_columns(kernels, *pass, &maps[row], row, stop, columns, false);
    }
}

static bool streams_whole_rows(const ak_grid *out, int64_t columns)
{
    return (uintptr_t)out->data % AK_STREAM_ALIGNMENT == 0 && columns % AK_STREAM_COLUMNS == 0 &&
           ak_grid_is_packed(out, columns);
}

bool ak_norm_can_stream(const ak_grid *out, int64_t columns)
{
    return streams_whole_rows(out, columns) || columns * out->column_stride >= LONG_ROW_BYTES;
}

void ak_norm_write(const ak_kernels *kernels, const ak_norm_pass *pass, const ak_norm_map *maps,
                   int64_t rows, int64_t columns)
{
    if (needs_stage(&pass->out) || needs_stage(&pass->x) || needs_stage(&pass->weight) ||
        needs_stage(&pass->bias))
        write_staged(kernels, pass, maps, rows, columns);
    else if (pass->streams && !streams_whole_rows(&pass->out, columns))
        stream_whole_lines(kernels, pass, maps, rows, columns);
    else
        kernels->norm->write(pass, maps, rows, columns);
}
