#include "ops/gemm/plan.h"

/* The most rows for which each thin route beats the one that it falls back to. */
#define THIN_ROWS_PACKED_F32 INT64_C(24)
#define THIN_ROWS_PACKED_HALF INT64_C(64)
#define THIN_ROWS_SWEPT INT64_C(24)
#define THIN_ROWS_DOT_F32 INT64_C(8)
#define THIN_ROWS_DOT_HALF INT64_C(16)

/* The most rows times chunks of `a` in scratch: with the panels that pass through, they fit a
 * 512 KiB L2. */
#define A_CHUNK_ROWS INT64_C(288)

/* A block's limits. Each block loads its rows of `a` anew, which more columns repay, and converts
 * its columns of `b` anew, which more rows repay. With nothing to convert, a few strips are enough
 * to hide the reading of `b`, and leave room for more of K. */
#define MAX_BLOCK_ROWS INT64_C(192)
#define PANEL_BLOCK_STRIPS INT64_C(16)
#define MAX_BLOCK_COLUMNS INT64_C(2048)
#define SUM_FLOATS (MAX_BLOCK_ROWS * MAX_BLOCK_COLUMNS / 2)

/* Tasks for each worker, so that one that starts late or runs slowly holds up the rest little. */
#define TASKS_PER_WORKER INT64_C(6)

/* Multiply-adds that repay handing out a task, and cutting a block just to have more tasks. */
enum { MIN_TASK_WORK = 1 << 17, SPARE_TASK_WORK = 1 << 23 };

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
    const bool is_f32 = p->b.dtype == ATTNKIT_F32;
    if (p->b_is_packed && p->rows <= (is_f32 ? THIN_ROWS_PACKED_F32 : THIN_ROWS_PACKED_HALF))
        return AK_ROUTE_STREAM_PANELS;
    if (p->b_is_packed)
        return is_f32 ? AK_ROUTE_PANELS : AK_ROUTE_CONVERT;
    if (p->rows <= THIN_ROWS_SWEPT && p->b.strides[AK_GEMM_LAST] == size)
        return AK_ROUTE_STREAM_ROWS;
    const int64_t dot_rows = is_f32 ? THIN_ROWS_DOT_F32 : THIN_ROWS_DOT_HALF;
    /* A dot product ends in a sum across lanes, which only a long K repays. */
    if (p->rows <= ak_min(dot_rows, ak_max(p->depth / 16, 2)) && p->b_k_stride == size)
        return AK_ROUTE_DOT;
    return AK_ROUTE_CONVERT;
}

/* The size of the blocks that cut `count` into about `blocks` equal parts of whole units. */
static int64_t even_share(int64_t count, int64_t blocks, int64_t unit)
{
    return blocks == 1 ? count : ak_round_up(ak_ceil_div(count, blocks), unit);
}

/* How many blocks each worker should get. Cuts are nearly free only if `b` is packed. */
static int64_t blocks_for_each(const ak_gemm_plan *plan, int64_t work)
{
    if (plan->route == AK_ROUTE_STREAM_ROWS)
        return 1;
    return ak_clamp(work / plan->workers / SPARE_TASK_WORK, 1,
                    plan->route == AK_ROUTE_CONVERT ? TASKS_PER_WORKER / 2 : TASKS_PER_WORKER);
}

/* Cuts further until the workers have equal shares, or so many blocks that it does not matter. */
static void share_out(ak_gemm_plan *plan, int64_t each)
{
    const ak_gemm_problem *p = plan->problem;
    const int64_t workers = plan->workers;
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
    const int64_t enough_rows =
        ak_clamp(PANEL_BLOCK_STRIPS * gemm->strip_rows, MAX_BLOCK_ROWS / 2, MAX_BLOCK_ROWS);
    const int64_t most_rows =
        ak_min(p->rows, plan->route == AK_ROUTE_PANELS ? enough_rows : MAX_BLOCK_ROWS);
    const int64_t most_columns =
        most_rows * MAX_BLOCK_COLUMNS > SUM_FLOATS ? MAX_BLOCK_COLUMNS / 2 : MAX_BLOCK_COLUMNS;
    plan->row_blocks = ak_ceil_div(p->rows, most_rows);
    plan->column_blocks = ak_ceil_div(p->columns, most_columns);
    if (plan->workers > 1)
        share_out(plan, blocks_for_each(plan, work));
    plan->block_rows = ak_min(even_share(p->rows, plan->row_blocks, gemm->strip_rows), most_rows);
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
