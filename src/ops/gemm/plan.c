/* Giving each product of a list its share of the workers, and its tasks. */
#include "ops/gemm/plan.h"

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

/* With these, a relay idles for at most a seventh of its time. */
#define LAPS INT64_C(6)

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

static void cut_into(const ak_gemm_plan *plan, ak_gemm_cut *cut, int64_t most_blocks)
{
    ak_gemm_fit_blocks(plan, cut);
    ak_gemm_share_out(plan, cut, most_blocks, 1, 1);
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

/* Where an eighth of the workers' time would be idle, and each has some 250 microseconds of work,
 * which repays the waits of a relay. */
static bool ends_unevenly(const ak_gemm_plan *plan, const ak_gemm_cut *cut)
{
    enum { WORK_PER_WEIGHT = 16 }; /* that comes from memory, beyond what `work` counts */
    const ak_gemm_source *b = &cut->matrix;
    if (cut->keeps_a || b->depth > cut->stretch || b->depth < 2 * LAPS * cut->kernel->sum_depth)
        return false;
    const int64_t workers = plan->workers;
    const int64_t blocks = ak_gemm_block_count(plan, cut);
    return blocks < 2 * workers && 8 * blocks <= 7 * ak_round_up(blocks, workers) &&
           cut->work + plan->problem->batches * b->depth * b->width * WORK_PER_WEIGHT >=
               2 * SPARE_TASK_WORK * workers;
}

/* Cuts again, to share out K, to run a relay or to round `a` beforehand, if one of those pays and
 * lent scratch holds what it shares. */
static void try_sharing(ak_gemm_plan *plan, int64_t threads)
{
    const ak_gemm_cut *first = plan->cuts;
    const bool shares_k = first->matrix.depth > first->stretch && has_small_blocks(plan, first);
    const bool shares_a = !shares_k && rounds_too_often(plan, first);
    if (!shares_k && !shares_a && !ends_unevenly(plan, first))
        return;
    ak_gemm_plan lender = *plan;
    ak_gemm_cut cut = *first;
    if (!ak_gemm_lend(&lender))
        return;
    if (shares_k || shares_a) {
        cut.stretches = shares_k ? ak_parts_of(cut.matrix.depth, cut.stretch) : 1;
        cut.shares_a = shares_a;
        cut_for_all_workers(&lender, &cut);
    } else {
        cut_into(&lender, &cut, plan->workers + plan->workers / 2);
        if (cut.keeps_a || ak_gemm_block_count(plan, &cut) <= plan->workers)
            return;
        cut.laps = LAPS;
    }
    const int64_t bytes = shares_a ? ak_gemm_rounded_bytes(plan->problem, cut.kernel)
                                   : ak_gemm_shared_sum_bytes(&lender, &cut);
    if (bytes <= lender.lent * threads) {
        *plan = lender;
        *plan->cuts = cut;
    }
}

/* A product stays whole while the work after it keeps the other workers busy. The blocks of a tall
 * one, and of those near the end, are a small part of a worker's share. */
static void cut_among_others(const ak_gemm_plan *plan, ak_gemm_cut *cut, int64_t total,
                             int64_t after)
{
    const int64_t workers = plan->workers;
    const int64_t least = ak_max(total / (MOST_WAVES * workers), MIN_TASK_WORK);
    cut_into(plan, cut, (cut->work - 1) / ak_max(after / (2 * workers), least) + 1);
}

void ak_gemm_finish_plan(ak_gemm_plan *plan, const ak_call *call)
{
    ak_gemm_cut *const end = plan->cuts + plan->cut_count;
    int64_t total = 0;
    for (ak_gemm_cut *cut = plan->cuts; cut < end; cut++) {
        ak_gemm_choose_route(plan, cut);
        total = ak_size_add(total, cut->work);
    }
    /* These multiply-adds are faster than most, above all on packed weights, so they count less. */
    plan->workers = ak_workers_for(call, total / 4 * (plan->problem->matrix.is_packed ? 2 : 3));
    plan->tasks = 0;
    int64_t after = total;
    for (ak_gemm_cut *cut = plan->cuts; cut < end; cut++) {
        after = ak_max(after - cut->work, 0);
        cut->stretches = cut->laps = 1;
        cut->shares_a = false;
        if (plan->cut_count == 1 || plan->workers == 1)
            cut_for_all_workers(plan, cut);
        else
            cut_among_others(plan, cut, total, after);
        if (plan->workers > 1 && !plan->picks)
            try_sharing(plan, call->executor.threads);
        cut->first_task = plan->tasks;
        plan->tasks += make_tasks(plan, cut, cut + 1 == end);
    }
}
