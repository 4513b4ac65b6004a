#include "ops/gemm/plan.h"

/* The most rows for which each thin route beats the one that it falls back to. */
#define THIN_ROWS_PACKED INT64_C(8)
#define THIN_ROWS_PACKED_LARGE INT64_C(16)
#define THIN_ROWS_PACKED_HALF INT64_C(64)
#define THIN_ROWS_SWEPT INT64_C(24)
#define THIN_ROWS_SWEPT_LARGE INT64_C(48)
#define THIN_ROWS_DOT INT64_C(16)

/* From this many elements on, a matrix of `b` is taken to come from beyond L2. */
#define LARGE_B (INT64_C(1) << 20)

/* Rows of an unpacked `b` that a thin product sweeps along at once. Where it waits for memory, they
 * are no more than a CPU's prefetcher follows. */
#define SWEPT_ROWS INT64_C(32)
#define SWEPT_ROWS_FROM_MEMORY INT64_C(16)

/* A block's limits. Each block loads its rows of `a` anew, which more columns repay, and converts
 * its columns of `b` anew, which more rows repay. With nothing to convert, a few strips are enough
 * to hide the reading of `b`, and leave room for more of K. The rows are whole strips on every ISA.
 */
#define MAX_BLOCK_ROWS INT64_C(192)
#define PANEL_BLOCK_ROWS INT64_C(96)
#define LONE_PANEL_BLOCK_ROWS INT64_C(144) /* rather than two short blocks */
#define MAX_BLOCK_GROUPS INT64_C(32)
#define SUM_ROWS (MAX_BLOCK_ROWS * MAX_BLOCK_GROUPS / 2)
#define MIN_PIECE_COLUMNS INT64_C(192)

/* Tasks for each worker, so that one that starts late or runs slowly holds up the rest little. */
#define TASKS_PER_WORKER INT64_C(6)

/* Multiply-adds that repay handing out a task, and cutting a block just to have more tasks. */
enum { MIN_TASK_WORK = 1 << 17, SPARE_TASK_WORK = 1 << 23 };

ak_gemm_scratch ak_gemm_scratch_for(const ak_gemm_kernels *kernels, int64_t extent)
{
    const int64_t rows = ak_min(extent, MAX_BLOCK_ROWS);
    /* No group is narrower than the widest panel. */
    const int64_t groups =
        ak_ceil_div(ak_min(extent, MAX_BLOCK_GROUPS * AK_GEMM_MAX_PANEL), AK_GEMM_MAX_PANEL);
    return (ak_gemm_scratch){.a = (extent > AK_GEMM_CHUNK ? kernels->cached_rows : rows) *
                                  AK_GEMM_A_PITCH,
                             .sums = ak_min(rows * groups, SUM_ROWS) * AK_GEMM_GROUP,
                             .panels = ak_min(extent, AK_GEMM_CHUNK) * AK_GEMM_GROUP,
                             .start = (groups + 1) * AK_GEMM_GROUP,
                             .operand = ak_min(rows, AK_GEMM_TILE_ROWS) * AK_GEMM_GROUP};
}

static bool has_large_b(const ak_gemm_problem *p) { return p->depth * p->columns >= LARGE_B; }

static ak_gemm_route choose_route(const ak_gemm_problem *p)
{
    const int64_t size = ak_element_bytes(p->b.dtype);
    if (p->depth == 0)
        return AK_ROUTE_CONVERT;
    const bool is_f32 = p->b.dtype == ATTNKIT_F32;
    const int64_t thin_f32_rows = has_large_b(p) ? THIN_ROWS_PACKED_LARGE : THIN_ROWS_PACKED;
    if (p->b_is_packed && p->rows <= (is_f32 ? thin_f32_rows : THIN_ROWS_PACKED_HALF))
        return AK_ROUTE_STREAM_PANELS;
    if (p->b_is_packed)
        return is_f32 ? AK_ROUTE_PANELS : AK_ROUTE_CONVERT;
    if (p->rows <= (has_large_b(p) ? THIN_ROWS_SWEPT_LARGE : THIN_ROWS_SWEPT) &&
        p->b.strides[AK_GEMM_LAST] == size)
        return AK_ROUTE_STREAM_ROWS;
    /* A dot product ends in a sum across lanes, which only a long K repays. */
    if (p->rows <= ak_min(THIN_ROWS_DOT, ak_max(p->depth / 16, 2)) && p->b_k_stride == size)
        return AK_ROUTE_DOT;
    return AK_ROUTE_CONVERT;
}

/* The size of the blocks that cut `count` into about `blocks` equal parts of whole units. */
static int64_t even_share(int64_t count, int64_t blocks, int64_t unit)
{
    return blocks == 1 ? count : ak_round_up(ak_parts_of(count, blocks), unit);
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
        plan->route > AK_ROUTE_CONVERT ? 1 : p->rows / (2 * plan->gemm->strip_rows);
    const int64_t most_column_blocks = ak_parts_of(p->columns, plan->gemm->panel_width);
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

int64_t ak_gemm_first_row(const ak_gemm_plan *plan, int64_t index)
{
    const int64_t strips = index * plan->block_strips + ak_min(index, plan->taller_blocks);
    return ak_min(strips * plan->gemm->strip_rows, plan->problem->rows);
}

static void cut_blocks(ak_gemm_plan *plan, int64_t work)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_kernels *gemm = plan->gemm;
    const bool is_short = plan->route == AK_ROUTE_PANELS && p->rows > LONE_PANEL_BLOCK_ROWS;
    const int64_t most_rows = ak_min(p->rows, is_short ? PANEL_BLOCK_ROWS : MAX_BLOCK_ROWS);
    const int64_t most_groups =
        most_rows * MAX_BLOCK_GROUPS > SUM_ROWS ? MAX_BLOCK_GROUPS / 2 : MAX_BLOCK_GROUPS;
    plan->row_blocks = ak_parts_of(p->rows, most_rows);
    plan->column_blocks = ak_parts_of(p->columns, most_groups * gemm->group_width);
    if (plan->workers > 1)
        share_out(plan, blocks_for_each(plan, work));
    const int64_t strips = ak_parts_of(p->rows, gemm->strip_rows);
    plan->block_strips = ak_quotient(strips, plan->row_blocks);
    plan->taller_blocks = strips - plan->block_strips * plan->row_blocks;
    plan->block_columns = even_share(p->columns, plan->column_blocks, gemm->panel_width);
    plan->column_blocks = ak_parts_of(p->columns, plan->block_columns);
    const int64_t tallest = ak_gemm_first_row(plan, 1);
    plan->block_depth = ak_quotient(plan->sizes.a, tallest * AK_GEMM_A_PITCH) * AK_GEMM_CHUNK;

    const int64_t blocks = p->batches * plan->row_blocks * plan->column_blocks;
    plan->blocks_per_task = plan->workers == 1 ? blocks
                                               : ak_clamp(MIN_TASK_WORK / ak_max(work / blocks, 1),
                                                          1, ak_parts_of(blocks, plan->workers));
    /* Each piece loads `a` anew, which only a wide block repays. */
    const bool splits = plan->workers > 1 && work / blocks >= SPARE_TASK_WORK &&
                        plan->block_columns >= AK_GEMM_PIECES * MIN_PIECE_COLUMNS &&
                        plan->route != AK_ROUTE_STREAM_ROWS;
    plan->split_blocks = splits ? ak_min(blocks, plan->workers) : 0;
    plan->whole_tasks = ak_parts_of(blocks - plan->split_blocks, plan->blocks_per_task);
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
    plan->gemm = ak_gemm_kernels_for(call->kernels->gemm, p->columns, p->b_is_packed);
    plan->route = choose_route(p);
    plan->swept_rows =
        has_large_b(p) && p->rows <= THIN_ROWS_SWEPT ? SWEPT_ROWS_FROM_MEMORY : SWEPT_ROWS;
    plan->sizes =
        ak_gemm_scratch_for(call->kernels->gemm, ak_max(p->depth, ak_max(p->rows, p->columns)));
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
        ak_size_mul(p->batches, ak_gemm_padded_columns(plan->gemm, p->columns)), per_column);
    /* These multiply-adds are faster than most, above all on packed weights, so they count less. */
    plan->workers = ak_workers_for(call, work / 4 * (p->b_is_packed ? 2 : 3));
    cut_blocks(plan, work);
}
