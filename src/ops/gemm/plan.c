/* Giving each product of a list its kernel, its share of the workers and its tasks. */
#include "ops/gemm/plan.h"

#include "ops/gemm/matrix.h"

/* An f32 sum loses up to 2^-24 of itself at each addition. These many parts, after the additions
 * within one, stay inside the documented 3e-5. */
#define MOST_PARTS_IN_F32 INT64_C(256)
#define MOST_SLICES_IN_F32 INT64_C(128)

/* The stretch of a float matrix with too few columns for many workers, so that they share out K. */
#define SHORT_STRETCH INT64_C(8192)

/* Tasks for each worker, so that one that starts late or runs slowly holds up the rest little. With
 * the larger number, an uneven end does not matter. */
#define TASKS_PER_WORKER INT64_C(6)
#define MOST_WAVES (2 * TASKS_PER_WORKER)

/* Multiply-adds that repay handing out a task, and cutting a block just to have more tasks. */
#define MIN_TASK_WORK (INT64_C(1) << 17)
#define SPARE_TASK_WORK (INT64_C(1) << 23)

/* The pieces of a split block. Unless its rows are kept, each loads them anew, which only a wide
 * piece repays. */
#define MOST_PIECES INT64_C(8)
#define RELOADING_PIECES INT64_C(4)
#define MIN_RELOADING_COLUMNS INT64_C(192)

static bool same_for_all_rows(const ak_gemm_axes *axes, const attnkit_tensor *t)
{
    for (int32_t axis = axes->batch_rank; axis < axes->rank; axis++)
        if (t->strides[axis] != 0)
            return false;
    return true;
}

void ak_gemm_start_plan(ak_gemm_plan *plan, const ak_gemm_problem *p, const ak_call *call)
{
    const int64_t extent = ak_max(p->matrix.depth, ak_max(p->rows, p->matrix.width));
    plan->problem = p;
    plan->kernels = call->kernels;
    plan->sizes = ak_gemm_scratch_for(call->kernels->gemm, extent);
    plan->bias_is_one_row = !ak_present(&p->bias) || same_for_all_rows(&p->axes, &p->bias);
    plan->lent = 0;
    plan->picks = NULL;
    plan->lot_start = 0;
    plan->rounded_for = NULL;
}

/* Per column: a multiply-add for each row, the bytes of `b`, and those of each step. */
static int64_t estimate_work(const ak_gemm_problem *p, const ak_gemm_cut *cut)
{
    const ak_gemm_source *b = &cut->matrix;
    const int64_t bytes = ak_elements(b->dtype, b->depth) * ak_element_bytes(b->dtype);
    const int64_t per_row =
        b->depth + (1 + p->step_count) * (int64_t)sizeof(float) * AK_WORK_PER_BYTE;
    const int64_t per_column =
        ak_size_add(ak_size_mul(cut->rows, per_row), bytes * AK_WORK_PER_BYTE);
    const int64_t panel_width = cut->kernel->panel_width;
    return ak_size_mul(ak_size_mul(p->batches, ak_gemm_parts(b->width, panel_width) * panel_width),
                       per_column);
}

/* Packed weights have one stretch for any number of rows. */
static int64_t stretch_for(const ak_gemm_cut *cut)
{
    const ak_gemm_source *b = &cut->matrix;
    const bool is_deep = b->depth > 2 * SHORT_STRETCH && b->depth / 8 >= b->width &&
                         !cut->kernel->round_a && !cut->kernel->is_symmetric;
    return ak_min(MOST_PARTS_IN_F32 * cut->route.depth,
                  is_deep ? SHORT_STRETCH : MOST_SLICES_IN_F32 * AK_GEMM_SLICE);
}

static void choose_route(const ak_gemm_plan *plan, ak_gemm_cut *cut)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_source *b = &cut->matrix;
    cut->kernel = p->kernel ? p->kernel : ak_gemm_choose(plan->kernels, p->precision, b, cut->rows);
    cut->route = cut->kernel->route(b, cut->rows);
    cut->slice_bytes = b->is_packed ? cut->kernel->layout(b->dtype, b->depth).slice_bytes
                                    : ak_elements(b->dtype, AK_GEMM_SLICE) * b->k_stride;
    cut->stretch = stretch_for(cut);
    cut->stretches = 1;
    cut->shares_a = false;
    const bool has_one_pitch =
        plan->picks ? cut->rows == 1 : p->axes.rank == p->axes.batch_rank + 1;
    cut->writes_directly = p->step_count == 0 && p->out.dtype == ATTNKIT_F32 &&
                           p->out.strides[AK_GEMM_LAST] == sizeof(float) && has_one_pitch &&
                           b->depth > 0 && b->depth <= cut->stretch;
    cut->work = estimate_work(p, cut);
}

static int64_t pieces_for(const ak_gemm_cut *cut, int64_t block_work)
{
    if (cut->keeps_a)
        return ak_min(ak_min(block_work / (SPARE_TASK_WORK / 2), MOST_PIECES),
                      ak_quotient(cut->block_columns, cut->kernel->slab_width));
    const bool splits = block_work >= SPARE_TASK_WORK && cut->stretches == 1 &&
                        cut->block_columns >= RELOADING_PIECES * MIN_RELOADING_COLUMNS &&
                        cut->route.reading != AK_READ_SWEPT;
    return splits ? RELOADING_PIECES : 1;
}

/* Returns their number. Only the last product has split blocks. */
static int64_t make_tasks(const ak_gemm_plan *plan, ak_gemm_cut *cut, bool is_last)
{
    const int64_t blocks = ak_gemm_block_count(plan, cut) * cut->stretches;
    if (plan->workers == 1) {
        cut->blocks_per_task = blocks;
        cut->split_blocks = 0;
        return cut->whole_tasks = 1;
    }
    const int64_t block_work = ak_max(ak_quotient(cut->work, blocks), 1);
    cut->blocks_per_task =
        block_work >= MIN_TASK_WORK
            ? 1
            : ak_min(ak_quotient(MIN_TASK_WORK, block_work), ak_parts_of(blocks, plan->workers));
    cut->pieces = is_last ? pieces_for(cut, block_work) : 1;
    cut->split_blocks = cut->pieces > 1 ? ak_min(blocks, plan->workers) : 0;
    cut->whole_tasks = ak_parts_of(blocks - cut->split_blocks, cut->blocks_per_task);
    return cut->whole_tasks + cut->split_blocks * cut->pieces;
}

/* How many blocks each worker should get. Cuts are nearly free unless `b` is converted or swept.
 * Rows that are kept are best rounded once, and their pieces even out the end. */
static int64_t waves_for(const ak_gemm_cut *cut, int64_t share)
{
    if (cut->route.reading == AK_READ_SWEPT || cut->keeps_a)
        return 1;
    const bool costs = cut->route.reading == AK_READ_CONVERTED;
    return ak_clamp(share / SPARE_TASK_WORK, 1, TASKS_PER_WORKER / (costs ? 2 : 1));
}

static void cut_for_all_workers(const ak_gemm_plan *plan, ak_gemm_cut *cut)
{
    ak_gemm_fit_blocks(plan, cut);
    if (plan->workers > 1) {
        const int64_t share = ak_quotient(cut->work, plan->workers);
        ak_gemm_share_out(plan, cut, plan->workers, waves_for(cut, share),
                          ak_clamp(share / MIN_TASK_WORK, 1, MOST_WAVES));
    }
    ak_gemm_size_blocks(cut);
}

/* Small blocks spend their time on loading `a` and `b`, and a few cannot be shared out evenly. */
static bool has_small_blocks(const ak_gemm_plan *plan, const ak_gemm_cut *cut)
{
    enum { TILES_FOR_EACH = 16 };
    const int64_t tiles = ak_parts_of(cut->rows, 2 * cut->kernel->strip_rows) *
                          ak_parts_of(cut->matrix.width, cut->route.width);
    return plan->problem->batches * tiles < TILES_FOR_EACH * (int64_t)plan->workers;
}

/* Where many workers would each round the same rows, and have the work to repay waiting once. */
static bool rounds_too_often(const ak_gemm_plan *plan, const ak_gemm_cut *cut)
{
    return cut->kernel->round_a && ak_min(cut->column_blocks, plan->workers) >= 4 &&
           cut->rows >= AK_GEMM_TILE_ROWS && cut->work / plan->workers >= SPARE_TASK_WORK;
}

/* Cuts again, to share out K or to round `a` beforehand, if that pays and lent scratch holds it. */
static void try_sharing(ak_gemm_plan *plan, int64_t threads)
{
    const bool shares_k =
        plan->cuts->matrix.depth > plan->cuts->stretch && has_small_blocks(plan, plan->cuts);
    if (!shares_k && !rounds_too_often(plan, plan->cuts))
        return;
    ak_gemm_plan lender = *plan;
    ak_gemm_cut cut = *plan->cuts;
    if (!ak_gemm_lend(&lender))
        return;
    cut.stretches = shares_k ? ak_parts_of(cut.matrix.depth, cut.stretch) : 1;
    cut.shares_a = !shares_k;
    cut_for_all_workers(&lender, &cut);
    const int64_t bytes = shares_k ? ak_gemm_stretch_bytes(&lender, &cut)
                                   : ak_gemm_rounded_bytes(plan->problem, cut.kernel);
    if (bytes <= lender.lent * threads) {
        *plan = lender;
        *plan->cuts = cut;
    }
}

/* A product stays whole while the work after it keeps the other workers busy. The blocks of a tall
 * one, and of those near the end, are a small part of a worker's share. */
static int64_t blocks_among_others(const ak_gemm_cut *cut, int64_t total, int64_t after,
                                   int64_t workers)
{
    const int64_t least = ak_max(total / (MOST_WAVES * workers), MIN_TASK_WORK);
    return (cut->work - 1) / ak_max(after / (2 * workers), least) + 1;
}

void ak_gemm_finish_plan(ak_gemm_plan *plan, const ak_call *call)
{
    ak_gemm_cut *const end = plan->cuts + plan->cut_count;
    int64_t total = 0;
    for (ak_gemm_cut *cut = plan->cuts; cut < end; cut++) {
        choose_route(plan, cut);
        total = ak_size_add(total, cut->work);
    }
    /* These multiply-adds are faster than most, above all on packed weights, so they count less. */
    plan->workers = ak_workers_for(call, total / 4 * (plan->problem->matrix.is_packed ? 2 : 3));
    plan->tasks = 0;
    int64_t after = total;
    for (ak_gemm_cut *cut = plan->cuts; cut < end; cut++) {
        after = ak_max(after - cut->work, 0);
        if (plan->cut_count == 1 || plan->workers == 1) {
            cut_for_all_workers(plan, cut);
        } else {
            ak_gemm_fit_blocks(plan, cut);
            ak_gemm_share_out(plan, cut, blocks_among_others(cut, total, after, plan->workers), 1,
                              1);
            ak_gemm_size_blocks(cut);
        }
        if (plan->workers > 1 && !plan->picks)
            try_sharing(plan, call->executor.threads);
        cut->first_task = plan->tasks;
        plan->tasks += make_tasks(plan, cut, cut + 1 == end);
    }
}
