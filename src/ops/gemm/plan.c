/* Giving each product of a list its kernel, its share of the workers and its tasks. */
#include "ops/gemm/plan.h"

#include "ops/gemm/matrix.h"

/* An f32 sum loses up to 2^-24 of itself at each addition. These many parts, after the additions
 * within one, stay inside the documented 3e-5. */
#define MOST_PARTS_IN_F32 INT64_C(256)
#define MOST_SLICES_IN_F32 INT64_C(128)

#define MIN_PIECE_COLUMNS INT64_C(192)

/* Multiply-adds that repay handing out a task. */
#define MIN_TASK_WORK (INT64_C(1) << 17)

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
    return ak_size_mul(ak_size_mul(p->batches, ak_parts_of(b->width, panel_width) * panel_width),
                       per_column);
}

static void choose_route(const ak_gemm_plan *plan, ak_gemm_cut *cut)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_source *b = &cut->matrix;
    cut->kernel = p->kernel ? p->kernel : ak_gemm_choose(plan->kernels, p->precision, b, cut->rows);
    cut->route = cut->kernel->route(b, cut->rows);
    cut->slice_bytes = b->is_packed ? cut->kernel->layout(b->dtype, b->depth).slice_bytes
                                    : ak_elements(b->dtype, AK_GEMM_SLICE) * b->k_stride;
    cut->stretch = ak_min(MOST_PARTS_IN_F32 * cut->route.depth, MOST_SLICES_IN_F32 * AK_GEMM_SLICE);
    const bool has_one_pitch =
        plan->picks ? cut->rows == 1 : p->axes.rank == p->axes.batch_rank + 1;
    cut->writes_directly = p->step_count == 0 && p->out.dtype == ATTNKIT_F32 &&
                           p->out.strides[AK_GEMM_LAST] == sizeof(float) && has_one_pitch &&
                           b->depth > 0 && b->depth <= cut->stretch;
    cut->work = estimate_work(p, cut);
}

/* Returns their number. Only the last product has split blocks, for all to finish together. */
static int64_t make_tasks(const ak_gemm_plan *plan, ak_gemm_cut *cut, bool is_last)
{
    const int64_t blocks = ak_gemm_block_count(plan, cut);
    if (plan->workers == 1) {
        cut->blocks_per_task = blocks;
        cut->split_blocks = 0;
        return cut->whole_tasks = 1;
    }
    const int64_t block_work = ak_max(ak_quotient(cut->work, blocks), 1);
    cut->blocks_per_task =
        ak_clamp(ak_quotient(MIN_TASK_WORK, block_work), 1, ak_parts_of(blocks, plan->workers));
    /* Each piece loads `a` anew, which only a wide block repays. */
    const bool splits = is_last && block_work >= AK_GEMM_SPARE_TASK_WORK &&
                        cut->block_columns >= AK_GEMM_PIECES * MIN_PIECE_COLUMNS &&
                        cut->route.reading != AK_READ_SWEPT;
    cut->split_blocks = splits ? ak_min(blocks, plan->workers) : 0;
    cut->whole_tasks = ak_parts_of(blocks - cut->split_blocks, cut->blocks_per_task);
    return cut->whole_tasks + cut->split_blocks * AK_GEMM_PIECES;
}

/* A product stays whole while the work after it keeps the other workers busy. The blocks of a tall
 * one, and of those near the end, are a small part of a worker's share. */
static int64_t blocks_among_others(const ak_gemm_cut *cut, int64_t total, int64_t after,
                                   int64_t workers)
{
    const int64_t least = ak_max(total / (2 * AK_GEMM_TASKS_PER_WORKER * workers), MIN_TASK_WORK);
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
        if (plan->cut_count == 1)
            ak_gemm_cut_blocks(plan, cut, 0, plan->workers);
        else
            ak_gemm_cut_blocks(plan, cut, blocks_among_others(cut, total, after, plan->workers), 1);
        cut->first_task = plan->tasks;
        plan->tasks += make_tasks(plan, cut, cut + 1 == end);
    }
}
