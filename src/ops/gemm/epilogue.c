/* The bias and the epilogue: passes over a tile of finished sums, which ends up in `out`. */
#include "core/row_kernels.h"
#include "ops/gemm/plan.h"

typedef struct {
    const ak_gemm_block *block;
    float *values; /* their pitch is AK_GEMM_GROUP */
    int64_t first_row, rows, first_column, width;
} tile;

static void fill_row(float *row, float value)
{
    for (int64_t j = 0; j < AK_GEMM_GROUP; j++)
        row[j] = value;
}

static ak_row_format list_tile(char **rows, const tile *t, const attnkit_tensor *tensor)
{
    ak_gemm_list_rows(rows, &t->block->plan->problem->axes, tensor, t->block->batch, t->first_row,
                      t->rows, t->first_column);
    return (ak_row_format){tensor->dtype, t->width, tensor->strides[AK_GEMM_LAST]};
}

static void load_tile(const tile *t, float *to, const attnkit_tensor *tensor)
{
    char *rows[AK_GEMM_TILE_ROWS];
    const ak_row_format format = list_tile(rows, t, tensor);
    if (format.stride != 0)
        t->block->plan->kernels->row->load(to, AK_GEMM_GROUP, (const char *const *)rows, t->rows,
                                           &format);
    else
        for (int64_t i = 0; i < t->rows; i++)
            fill_row(to + i * AK_GEMM_GROUP, ak_load_float(format.dtype, rows[i]));
}

static void store_tile(const tile *t, const attnkit_tensor *tensor)
{
    char *rows[AK_GEMM_TILE_ROWS];
    const ak_row_format format = list_tile(rows, t, tensor);
    t->block->plan->kernels->row->store(rows, t->rows, &format, t->values, AK_GEMM_GROUP);
}

static void step_with_scalar(const tile *t, float *values, int32_t op, float scalar)
{
    float row[AK_GEMM_GROUP];
    fill_row(row, scalar);
    t->block->plan->gemm->step(op, values, t->rows, t->width, row, 0);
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
    memset(block->start, 0, (size_t)(block->columns + AK_GEMM_GROUP) * sizeof(float));
    for (int64_t j = 0; block->plan->bias_starts_sums && j < block->columns; j += AK_GEMM_GROUP) {
        const tile t = {.block = block,
                        .rows = 1,
                        .first_column = block->first_column + j,
                        .width = ak_min(AK_GEMM_GROUP, block->columns - j)};
        load_scaled_bias(&t, block->start + j);
    }
}

static void step_with_tile(const tile *t, int32_t op, const float *y)
{
    t->block->plan->gemm->step(op, t->values, t->rows, t->width, y, AK_GEMM_GROUP);
}

static void run_step(const tile *t, const attnkit_epilogue_step *step)
{
    if (step->op == ATTNKIT_STEP_STORE) {
        store_tile(t, &step->tensor);
    } else if (!ak_step_is_binary(step->op)) {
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

void ak_gemm_finish_group(const ak_gemm_block *block, float *sums, int64_t column)
{
    const ak_gemm_problem *p = block->plan->problem;
    tile t = {.block = block,
              .first_column = block->first_column + column,
              .width = ak_min(block->plan->gemm->group_width, block->columns - column)};
    for (int64_t row = 0; row < block->rows; row += AK_GEMM_TILE_ROWS) {
        t.values = sums + row * AK_GEMM_GROUP;
        t.first_row = block->first_row + row;
        t.rows = ak_min(AK_GEMM_TILE_ROWS, block->rows - row);
        if (ak_present(&p->bias) && !block->plan->bias_starts_sums) {
            load_scaled_bias(&t, block->operand);
            step_with_tile(&t, ATTNKIT_STEP_ADD, block->operand);
        }
        for (int32_t i = 0; i < p->step_count; i++)
            run_step(&t, &p->steps[i]);
        store_tile(&t, &p->out);
    }
}
