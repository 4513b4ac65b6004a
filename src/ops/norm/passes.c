#include "ops/norm/passes.h"

#include "core/divide.h"
#include "core/layout_kernels.h"

enum { STAGE_ELEMENTS = AK_NORM_PIECE };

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

void ak_norm_write(const ak_kernels *kernels, const ak_norm_pass *pass, const ak_norm_map *maps,
                   int64_t rows, int64_t columns)
{
    if (needs_stage(&pass->out) || needs_stage(&pass->x) || needs_stage(&pass->weight) ||
        needs_stage(&pass->bias))
        write_staged(kernels, pass, maps, rows, columns);
    else
        kernels->norm->write(pass, maps, rows, columns);
}
