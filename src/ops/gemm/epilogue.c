/* The bias and the epilogue: passes over a tile of finished sums, which ends up in `out`. */
#include "core/row_kernels.h"
#include "core/steps.h"
#include "ops/gemm/block.h"

typedef struct {
    const ak_gemm_block *block;
    float *values;           /* their pitch is AK_GEMM_SLAB */
    int64_t first_row, rows; /* within the block */
    int64_t first_column, width;
} tile;

/* `sums` are those of the slab at `column` of the block. */
static tile tile_at(const ak_gemm_block *block, float *sums, int64_t row, int64_t column)
{
    return (tile){.block = block,
                  .values = sums + row * AK_GEMM_SLAB,
                  .first_row = row,
                  .rows = ak_min(AK_GEMM_TILE_ROWS, block->rows - row),
                  .first_column = block->first_column + column,
                  .width = ak_min(block->cut->kernel->slab_width, block->columns - column)};
}

static void fill_row(float *row, float value)
{
    for (int64_t j = 0; j < AK_GEMM_SLAB; j++)
        row[j] = value;
}

static ak_row_format list_tile(char **rows, const tile *t, const attnkit_tensor *tensor)
{
    ak_gemm_list_block_rows(rows, t->block, tensor, t->first_row, t->rows, t->first_column);
    return (ak_row_format){tensor->dtype, t->width, tensor->strides[AK_GEMM_LAST]};
}

static void load_tile(const tile *t, float *to, const attnkit_tensor *tensor)
{
    char *rows[AK_GEMM_TILE_ROWS];
    const ak_row_format format = list_tile(rows, t, tensor);
    if (format.stride != 0)
        t->block->plan->kernels->row->load(to, AK_GEMM_SLAB, (const char *const *)rows, t->rows,
                                           &format);
    else
        for (int64_t i = 0; i < t->rows; i++)
            fill_row(to + i * AK_GEMM_SLAB, ak_load_float(format.dtype, rows[i]));
}

static void store_tile(const tile *t, const attnkit_tensor *tensor)
{
    char *rows[AK_GEMM_TILE_ROWS];
    const ak_row_format format = list_tile(rows, t, tensor);
    t->block->plan->kernels->row->store(rows, t->rows, &format, t->values, AK_GEMM_SLAB);
}

static void step_with_scalar(const tile *t, float *values, int32_t op, float scalar)
{
    float row[AK_GEMM_SLAB];
    fill_row(row, scalar);
    t->block->plan->kernels->gemm->step(op, values, t->rows, t->width, row, 0);
}

static void load_scaled_bias(const tile *t, float *to)
{
    const ak_gemm_problem *p = t->block->plan->problem;
    load_tile(t, to, &p->bias);
    if (p->beta != 1)
        step_with_scalar(t, to, ATTNKIT_STEP_MUL, p->beta);
}

void ak_gemm_load_start(const ak_gemm_block *block)
{
    memset(block->start, 0, (size_t)(block->columns + AK_GEMM_SLAB) * sizeof(float));
    const bool loads = block->plan->bias_is_one_row && ak_present(&block->plan->problem->bias);
    for (int64_t j = 0; loads && j < block->columns; j += AK_GEMM_SLAB) {
        const tile t = {.block = block,
                        .rows = 1,
                        .first_column = block->first_column + j,
                        .width = ak_min(AK_GEMM_SLAB, block->columns - j)};
        load_scaled_bias(&t, block->start + j);
    }
}

void ak_gemm_start_slab(const ak_gemm_block *block, float *sums, int64_t column)
{
    for (int64_t row = 0; row < block->rows; row++)
        memcpy(sums + row * AK_GEMM_SLAB, block->start + column, AK_GEMM_SLAB * sizeof *sums);
    for (int64_t row = 0; !block->plan->bias_is_one_row && row < block->rows;
         row += AK_GEMM_TILE_ROWS) {
        const tile t = tile_at(block, sums, row, column);
        load_scaled_bias(&t, t.values);
    }
}

static void step_with_tile(const tile *t, int32_t op, const float *y)
{
    t->block->plan->kernels->gemm->step(op, t->values, t->rows, t->width, y, AK_GEMM_SLAB);
}

static void run_step(const tile *t, const attnkit_epilogue_step *step)
{
    if (step->op == ATTNKIT_STEP_STORE) {
        store_tile(t, &step->tensor);
    } else if (ak_step_kind(step->op) == ATTNKIT_STEP_KIND_UNARY) {
        step_with_tile(t, step->op, t->values);
    } else if (ak_present(&step->tensor)) {
        load_tile(t, t->block->operand, &step->tensor);
        step_with_tile(t, step->op, t->block->operand);
    } else if (step->op == ATTNKIT_STEP_POW && step->scalar == 2) {
        step_with_tile(t, ATTNKIT_STEP_MUL, t->values); /* a square needs no logarithm */
    } else {
        step_with_scalar(t, t->values, step->op, step->scalar);
    }
}

void ak_gemm_finish_slab(const ak_gemm_block *block, float *sums, int64_t column)
{
    const ak_gemm_problem *p = block->plan->problem;
    for (int64_t row = 0; row < block->rows; row += AK_GEMM_TILE_ROWS) {
        const tile t = tile_at(block, sums, row, column);
        for (int32_t i = 0; i < p->step_count; i++)
            run_step(&t, &p->steps[i]);
        store_tile(&t, &p->out);
    }
}
