#include "ops/gemm/plan.h"

/* The most rows for which each thin route beats the one that it falls back to. */
#define THIN_ROWS_PACKED INT64_C(32)
#define THIN_ROWS_SWEPT INT64_C(32)
#define THIN_ROWS_DOT INT64_C(32)

/* The most rows times chunks of `a` in scratch: with the panels that pass through, they fit a 512
 * KiB L2. */
#define A_CHUNK_ROWS INT64_C(288)

/* A block's limits. Each block loads its rows of `a` anew, so more columns make that cheaper; and
 * each reads its columns of `b` anew, which more rows repay. */
#define MAX_BLOCK_ROWS INT64_C(288)
#define MAX_BLOCK_COLUMNS INT64_C(2048)
#define MAX_TALL_BLOCK_COLUMNS INT64_C(1024)
#define SUM_FLOATS (MAX_BLOCK_ROWS * MAX_TALL_BLOCK_COLUMNS)

/* Tasks for each worker, so that one that starts late or runs slowly holds up the rest little. */
#define TASKS_PER_WORKER INT64_C(4)

/* Multiply-adds that repay handing out a task. */
enum { MIN_TASK_WORK = 1 << 17 };

ak_gemm_scratch ak_gemm_scratch_for(int64_t extent)
{
    const int64_t rows = ak_min(extent, MAX_BLOCK_ROWS);
    const int64_t columns = ak_round_up(ak_min(extent, MAX_BLOCK_COLUMNS), AK_GEMM_GROUP);
    return (ak_gemm_scratch){.a = (extent > AK_GEMM_CHUNK ? A_CHUNK_ROWS : rows) * AK_GEMM_A_PITCH,
                             .sums = ak_min(rows * columns, SUM_FLOATS),
                             .panels = ak_min(extent, AK_GEMM_CHUNK) * AK_GEMM_GROUP,
                             .start = columns,
                             .operand = ak_min(rows, AK_GEMM_TILE_ROWS) * AK_GEMM_GROUP};
}

static ak_gemm_route choose_route(const ak_gemm_problem *p)
{
    const int64_t size = ak_element_bytes(p->b.dtype);
    if (p->depth == 0)
        return AK_ROUTE_CONVERT;
    if (p->b_is_packed && p->rows <= THIN_ROWS_PACKED)
        return AK_ROUTE_STREAM_PANELS;
    if (p->b_is_packed)
        return p->b.dtype == ATTNKIT_F32 ? AK_ROUTE_PANELS : AK_ROUTE_CONVERT;
    if (p->rows <= THIN_ROWS_SWEPT && p->b.strides[AK_GEMM_LAST] == size)
        return AK_ROUTE_STREAM_ROWS;
    /* A dot product ends in a sum across lanes, which only a long K repays. */
    if (p->rows <= ak_min(THIN_ROWS_DOT, ak_max(p->depth / 16, 2)) && p->b_k_stride == size)
        return AK_ROUTE_DOT;
    return AK_ROUTE_CONVERT;
}

/* The size of the blocks that cut `count` into about `blocks` equal parts of whole units. */
static int64_t even_share(int64_t count, int64_t blocks, int64_t unit)
{
    return blocks == 1 ? count : ak_round_up(ak_ceil_div(count, blocks), unit);
}

/* Cuts further until the workers have equal shares, or so many blocks that it does not matter. */
static void share_out(ak_gemm_plan *plan, int64_t work)
{
    const ak_gemm_problem *p = plan->problem;
    const int64_t workers = plan->workers;
    const int64_t each = plan->route == AK_ROUTE_STREAM_ROWS
                             ? 1
                             : ak_clamp(work / workers / (16 * MIN_TASK_WORK), 1, TASKS_PER_WORKER);
    const int64_t most_row_blocks =
        plan->route > AK_ROUTE_CONVERT ? 1 : p->rows / (2 * plan->kernels->gemm->strip_rows);
    const int64_t most_column_blocks = ak_ceil_div(p->columns, plan->kernels->gemm->panel_width);
    /* Fewer rows cost little when `b` needs no converting. */
    const int64_t row_weight = plan->route == AK_ROUTE_PANELS ? 4 : 1;
    for (;;) {
        const int64_t blocks = p->batches * plan->row_blocks * plan->column_blocks;
        if (blocks >= 2 * TASKS_PER_WORKER * workers ||
            (blocks >= each * workers && blocks % workers == 0))
            return;
        const bool rows_can = plan->row_blocks < most_row_blocks;
        const bool columns_can = plan->column_blocks < most_column_blocks;
        const bool is_tall =
            p->rows / plan->row_blocks * row_weight > p->columns / plan->column_blocks;
        if (rows_can && (is_tall || !columns_can))
            plan->row_blocks++;
        else if (columns_can)
            plan->column_blocks++;
        else
            return;
    }
}

static void cut_blocks(ak_gemm_plan *plan, int64_t work)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_kernels *gemm = plan->kernels->gemm;
    plan->row_blocks = ak_ceil_div(p->rows, MAX_BLOCK_ROWS);
    const int64_t most_columns =
        p->rows > SUM_FLOATS / MAX_BLOCK_COLUMNS ? MAX_TALL_BLOCK_COLUMNS : MAX_BLOCK_COLUMNS;
    plan->column_blocks = ak_ceil_div(p->columns, most_columns);
    if (plan->workers > 1)
        share_out(plan, work);
    plan->block_rows = ak_min(even_share(p->rows, plan->row_blocks, gemm->strip_rows),
                              ak_min(p->rows, MAX_BLOCK_ROWS));
    plan->block_columns = even_share(p->columns, plan->column_blocks, gemm->panel_width);
    plan->row_blocks = ak_ceil_div(p->rows, plan->block_rows);
    plan->column_blocks = ak_ceil_div(p->columns, plan->block_columns);
    plan->block_depth = plan->sizes.a / (plan->block_rows * AK_GEMM_A_PITCH) * AK_GEMM_CHUNK;

    const int64_t blocks = p->batches * plan->row_blocks * plan->column_blocks;
    plan->blocks_per_task = plan->workers == 1 ? blocks
                                               : ak_clamp(MIN_TASK_WORK / ak_max(work / blocks, 1),
                                                          1, ak_ceil_div(blocks, plan->workers));
}

static bool same_for_all_rows(const ak_gemm_axes *axes, const attnkit_tensor *t)
{
    for (int32_t axis = axes->batch_rank; axis < axes->rank; axis++)
        if (t->strides[axis] != 0)
            return false;
    return true;
}

void ak_gemm_make_plan(ak_gemm_plan *plan, const ak_gemm_problem *p, const ak_call *call)
{
    plan->problem = p;
    plan->kernels = call->kernels;
    plan->route = choose_route(p);
    plan->sizes = ak_gemm_scratch_for(ak_max(p->depth, ak_max(p->rows, p->columns)));
    plan->bias_starts_sums = ak_present(&p->bias) && same_for_all_rows(&p->axes, &p->bias);
    plan->writes_directly =
        p->step_count == 0 && (plan->bias_starts_sums || !ak_present(&p->bias)) &&
        p->out.dtype == ATTNKIT_F32 && p->out.strides[AK_GEMM_LAST] == sizeof(float) &&
        p->axes.rank == p->axes.batch_rank + 1 && plan->route < AK_ROUTE_STREAM_ROWS &&
        p->depth > 0;

    /* Per column: a multiply-add for each row, the bytes of `b`, and those of each step. */
    const int64_t per_column = ak_size_add(
        ak_size_mul(p->depth, p->rows + ak_element_bytes(p->b.dtype) * AK_WORK_PER_BYTE),
        ak_size_mul(p->rows, (1 + p->step_count) * (int64_t)sizeof(float) * AK_WORK_PER_BYTE));
    const int64_t work = ak_size_mul(
        ak_size_mul(p->batches, ak_round_up(p->columns, call->kernels->gemm->panel_width)),
        per_column);
    plan->workers = ak_workers_for(call, work);
    cut_blocks(plan, work);
}
