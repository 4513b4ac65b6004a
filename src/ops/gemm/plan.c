#include "ops/gemm/plan.h"

#include "ops/gemm/matrix.h"

/* A block's limits. Each block loads its rows of `a` anew, which more columns repay, and converts
 * its columns of `b` anew, which more rows repay. With nothing to convert, a few strips are enough
 * to hide the reading of `b`, and leave room for more of K. */
#define MAX_BLOCK_ROWS INT64_C(192)
#define IN_PLACE_BLOCK_ROWS INT64_C(96)
#define LONE_IN_PLACE_BLOCK_ROWS INT64_C(144) /* rather than two short blocks */
#define MAX_BLOCK_SLABS INT64_C(32)
#define SUM_ROWS (MAX_BLOCK_ROWS * MAX_BLOCK_SLABS / 2)
#define MIN_PIECE_COLUMNS INT64_C(192)
#define SLAB_BYTES (AK_GEMM_SLAB * (int64_t)sizeof(float))

/* A kernel that rounds `a` gives up rows, down to this many, to keep all of K in scratch. */
#define FEWEST_KEPT_ROWS INT64_C(60)

/* An f32 sum loses up to 2^-24 of itself at each addition. These many parts, after the additions
 * within one, stay inside the documented 3e-5. */
#define MOST_PARTS_IN_F32 INT64_C(256)
#define MOST_SLICES_IN_F32 INT64_C(128)

/* Tasks for each worker, so that one that starts late or runs slowly holds up the rest little. */
#define TASKS_PER_WORKER INT64_C(6)

/* Multiply-adds that repay handing out a task, and cutting a block just to have more tasks. */
enum { MIN_TASK_WORK = 1 << 17, SPARE_TASK_WORK = 1 << 23 };

ak_gemm_scratch ak_gemm_scratch_for(const ak_gemm_kernels *kernels, int64_t extent)
{
    const int64_t rows = ak_min(extent, MAX_BLOCK_ROWS);
    const int64_t tile_rows = ak_min(extent, AK_GEMM_TILE_ROWS);
    const int64_t slabs =
        ak_ceil_div(ak_min(extent, MAX_BLOCK_SLABS * AK_GEMM_MIN_SLAB), AK_GEMM_MIN_SLAB);
    const int64_t for_kernel = ak_min(extent, AK_GEMM_SLICE) * AK_GEMM_SCRATCH_PER_K;
    return (ak_gemm_scratch){
        .kernel = ak_round_up(ak_max(for_kernel, tile_rows * AK_GEMM_A_BYTES), AK_CACHE_LINE),
        .start = (slabs + 1) * SLAB_BYTES,
        .operand = tile_rows * SLAB_BYTES,
        .a = (extent > AK_GEMM_SLICE ? kernels->cached_rows : rows) * AK_GEMM_A_BYTES,
        .sums = ak_min(rows * slabs, SUM_ROWS) * SLAB_BYTES};
}

static bool is_thin(const ak_gemm_route *route)
{
    return route->reading == AK_READ_STREAMED || route->reading == AK_READ_SWEPT;
}

/* The size of the blocks that cut `count` into about `blocks` equal parts of whole units. */
static int64_t even_share(int64_t count, int64_t blocks, int64_t unit)
{
    return blocks == 1 ? count : ak_round_up(ak_parts_of(count, blocks), unit);
}

/* How many blocks each worker should get. Cuts are nearly free unless `b` is converted or swept. */
static int64_t blocks_for_each(const ak_gemm_plan *plan, int64_t work)
{
    if (plan->route.reading == AK_READ_SWEPT)
        return 1;
    const bool costs = plan->route.reading == AK_READ_CONVERTED && !plan->keeps_a;
    return ak_clamp(work / plan->workers / SPARE_TASK_WORK, 1,
                    costs ? TASKS_PER_WORKER / 2 : TASKS_PER_WORKER);
}

/* Cuts further until the workers have equal shares, or so many blocks that it does not matter. */
static void share_out(ak_gemm_plan *plan, int64_t each)
{
    const ak_gemm_problem *p = plan->problem;
    const int64_t workers = plan->workers;
    const int64_t columns = p->matrix.width;
    const int64_t most_row_blocks =
        is_thin(&plan->route) ? 1 : p->rows / (2 * plan->kernel->strip_rows);
    const int64_t most_column_blocks = ak_parts_of(columns, plan->kernel->panel_width);
    /* Fewer rows cost little when `b` needs no converting. */
    const int64_t row_weight = plan->route.reading == AK_READ_IN_PLACE ? 4 : 1;
    for (;;) {
        const int64_t blocks = p->batches * plan->row_blocks * plan->column_blocks;
        if (blocks >= 2 * TASKS_PER_WORKER * workers ||
            (blocks >= each * workers && blocks % workers == 0))
            return;
        const bool rows_can = plan->row_blocks < most_row_blocks;
        const bool columns_can = plan->column_blocks < most_column_blocks;
        const bool is_tall = ak_quotient(p->rows, plan->row_blocks) * row_weight >
                             ak_quotient(columns, plan->column_blocks);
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
    return ak_min(strips * plan->kernel->strip_rows, plan->problem->rows);
}

/* Rounding costs more than copying, so it pays to do it once for all of a row's columns. With all
 * of K in scratch only one slab's sums are live, and `a` takes the room of the rest. Returns the
 * rows that then fit, or 0 if they are too few. */
static int64_t make_room_to_keep_a(ak_gemm_plan *plan)
{
    const ak_gemm_problem *p = plan->problem;
    ak_gemm_scratch *sizes = &plan->sizes;
    if (!plan->kernel->round_a || p->matrix.depth == 0 || p->matrix.depth > plan->stretch)
        return 0;
    const int64_t gained = ak_clamp(sizes->sums - MAX_BLOCK_ROWS * SLAB_BYTES, 0, sizes->a);
    const int64_t row_bytes = ak_ceil_div(p->matrix.depth, AK_GEMM_SLICE) * plan->kernel->a_bytes;
    const int64_t rows = ak_quotient(sizes->a + gained, row_bytes);
    if (rows < ak_min(p->rows, FEWEST_KEPT_ROWS))
        return 0;
    sizes->a += gained;
    sizes->sums -= gained;
    return rows;
}

/* The most rows in a block. */
static int64_t limit_rows(ak_gemm_plan *plan)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_kernel *kernel = plan->kernel;
    const bool is_short =
        plan->route.reading == AK_READ_IN_PLACE && p->rows > LONE_IN_PLACE_BLOCK_ROWS;
    int64_t most = is_short ? IN_PLACE_BLOCK_ROWS : MAX_BLOCK_ROWS;
    const int64_t kept = make_room_to_keep_a(plan);
    plan->keeps_a = kept > 0;
    if (plan->keeps_a)
        most = ak_min(most, kept);
    else if (kernel->sum_depth > AK_GEMM_SLICE && p->matrix.depth > AK_GEMM_SLICE)
        most = ak_min(most, plan->sizes.a / (kernel->sum_depth / AK_GEMM_SLICE * kernel->a_bytes));
    return p->rows <= most ? p->rows : most - most % kernel->strip_rows;
}

static void cut_blocks(ak_gemm_plan *plan, int64_t work)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_kernel *kernel = plan->kernel;
    const int64_t most_rows = limit_rows(plan);
    /* An f64 total takes the room of two more sums. */
    const int64_t sum_rows = most_rows * (p->matrix.depth > plan->stretch ? 3 : 1);
    const int64_t most_slabs = plan->keeps_a || sum_rows * MAX_BLOCK_SLABS <= SUM_ROWS
                                   ? MAX_BLOCK_SLABS
                                   : SUM_ROWS / sum_rows;
    plan->row_blocks = ak_parts_of(p->rows, most_rows);
    plan->column_blocks = ak_parts_of(p->matrix.width, most_slabs * kernel->slab_width);
    if (plan->workers > 1)
        share_out(plan, blocks_for_each(plan, work));
    const int64_t strips = ak_parts_of(p->rows, kernel->strip_rows);
    plan->block_strips = ak_quotient(strips, plan->row_blocks);
    plan->taller_blocks = strips - plan->block_strips * plan->row_blocks;
    /* A thin route is at its best on whole parts. */
    const int64_t unit = plan->route.reading == AK_READ_STREAMED && !kernel->is_symmetric
                             ? plan->route.width
                             : kernel->panel_width;
    plan->block_columns = even_share(p->matrix.width, plan->column_blocks, unit);
    plan->column_blocks = ak_parts_of(p->matrix.width, plan->block_columns);

    /* A span must not cut a sum in registers short, or the bits would follow the block's rows. */
    const int64_t tallest = ak_gemm_first_row(plan, 1);
    const int64_t room = ak_quotient(plan->sizes.a, tallest * kernel->a_bytes) * AK_GEMM_SLICE;
    plan->span = ak_min(room >= p->matrix.depth ? room : room & -kernel->sum_depth, plan->stretch);
}

static void make_tasks(ak_gemm_plan *plan, int64_t work)
{
    const int64_t blocks = plan->problem->batches * plan->row_blocks * plan->column_blocks;
    plan->blocks_per_task = plan->workers == 1 ? blocks
                                               : ak_clamp(MIN_TASK_WORK / ak_max(work / blocks, 1),
                                                          1, ak_parts_of(blocks, plan->workers));
    /* Each piece loads `a` anew, which only a wide block repays. */
    const bool splits = plan->workers > 1 && work / blocks >= SPARE_TASK_WORK &&
                        plan->block_columns >= AK_GEMM_PIECES * MIN_PIECE_COLUMNS &&
                        plan->route.reading != AK_READ_SWEPT;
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

/* Per column: a multiply-add for each row, the bytes of `b`, and those of each step. */
static int64_t estimate_work(const ak_gemm_plan *plan)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_source *b = &p->matrix;
    const int64_t bytes = ak_elements(b->dtype, b->depth) * ak_element_bytes(b->dtype);
    const int64_t per_row =
        b->depth + (1 + p->step_count) * (int64_t)sizeof(float) * AK_WORK_PER_BYTE;
    const int64_t per_column = ak_size_add(ak_size_mul(p->rows, per_row), bytes * AK_WORK_PER_BYTE);
    const int64_t panel_width = plan->kernel->panel_width;
    return ak_size_mul(ak_size_mul(p->batches, ak_parts_of(b->width, panel_width) * panel_width),
                       per_column);
}

void ak_gemm_make_plan(ak_gemm_plan *plan, const ak_gemm_problem *p, const ak_call *call)
{
    const ak_gemm_source *b = &p->matrix;
    plan->problem = p;
    plan->kernels = call->kernels;
    plan->kernel = p->kernel ? p->kernel : ak_gemm_choose(call->kernels, p->precision, b, p->rows);
    plan->route = plan->kernel->route(b, p->rows);
    plan->slice_bytes = b->is_packed ? plan->kernel->layout(b->dtype, b->depth).slice_bytes
                                     : ak_elements(b->dtype, AK_GEMM_SLICE) * b->k_stride;
    plan->stretch =
        ak_min(MOST_PARTS_IN_F32 * plan->route.depth, MOST_SLICES_IN_F32 * AK_GEMM_SLICE);
    plan->sizes =
        ak_gemm_scratch_for(call->kernels->gemm, ak_max(b->depth, ak_max(p->rows, b->width)));
    plan->bias_is_one_row = !ak_present(&p->bias) || same_for_all_rows(&p->axes, &p->bias);
    plan->writes_directly = p->step_count == 0 && p->out.dtype == ATTNKIT_F32 &&
                            p->out.strides[AK_GEMM_LAST] == sizeof(float) &&
                            p->axes.rank == p->axes.batch_rank + 1 && b->depth > 0 &&
                            b->depth <= plan->stretch;

    /* These multiply-adds are faster than most, above all on packed weights, so they count less. */
    const int64_t work = estimate_work(plan);
    plan->workers = ak_workers_for(call, work / 4 * (b->is_packed ? 2 : 3));
    cut_blocks(plan, work);
    make_tasks(plan, work);
}
