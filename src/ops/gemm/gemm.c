/* GEMM's entry points and its tasks. */
#include "core/error.h"
#include "ops/gemm/plan.h"

static int64_t block_count(const ak_gemm_plan *plan)
{
    return plan->problem->batches * plan->row_blocks * plan->column_blocks;
}

static int64_t scratch_bytes(const ak_gemm_scratch *sizes, int32_t workers)
{
    return ak_gemm_scratch_floats(sizes) * (int64_t)sizeof(float) * workers;
}

/* Neighbouring blocks share their columns, so workers meet the same part of `b` in the cache. */
static void place_block(ak_gemm_block *block, int64_t index)
{
    const ak_gemm_plan *plan = block->plan;
    const int64_t strip = ak_quotient(index, plan->row_blocks);
    const int64_t row_block = index - strip * plan->row_blocks;
    block->batch = ak_quotient(strip, plan->column_blocks);
    block->first_row = ak_gemm_first_row(plan, row_block);
    block->rows = ak_gemm_first_row(plan, row_block + 1) - block->first_row;
    block->first_column = (strip - block->batch * plan->column_blocks) * plan->block_columns;
    block->columns = ak_min(plan->block_columns, plan->problem->columns - block->first_column);
}

/* `piece` counts from the first piece of the first split block. */
static void run_piece(ak_gemm_block *block, int64_t piece)
{
    const ak_gemm_plan *plan = block->plan;
    place_block(block, block_count(plan) - plan->split_blocks + piece / AK_GEMM_PIECES);
    const int64_t width =
        ak_round_up(ak_ceil_div(block->columns, AK_GEMM_PIECES), plan->gemm->group_width);
    const int64_t skipped = piece % AK_GEMM_PIECES * width;
    block->first_column += skipped;
    block->columns = ak_min(width, block->columns - skipped);
    if (block->columns > 0)
        ak_gemm_run_block(block);
}

static void run_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_gemm_plan *plan = opaque;
    ak_gemm_block block = {.plan = plan};
    block.a = plan->scratch + worker * ak_gemm_scratch_floats(&plan->sizes);
    block.panels = block.a + plan->sizes.a;
    block.start = block.panels + plan->sizes.panels;
    block.operand = block.start + plan->sizes.start;
    block.sums = block.operand + plan->sizes.operand;
    if (task >= plan->whole_tasks) {
        run_piece(&block, task - plan->whole_tasks);
        return;
    }
    const int64_t first = task * plan->blocks_per_task;
    const int64_t end =
        ak_min(first + plan->blocks_per_task, block_count(plan) - plan->split_blocks);
    for (int64_t index = first; index < end; index++) {
        place_block(&block, index);
        ak_gemm_run_block(&block);
    }
}

static attnkit_status run_gemm(const ak_call *call, const void *given)
{
    attnkit_gemm_args args;
    ak_gemm_problem problem;
    AK_TRY(ak_gemm_read_args(&args, given));
    AK_TRY(ak_gemm_check(&problem, &args, call->kernels->isa));
    if (ak_is_empty(&problem.out))
        return ATTNKIT_OK;
    ak_gemm_arrange(&problem);

    ak_gemm_plan plan;
    ak_gemm_make_plan(&plan, &problem, call);
    char *scratch;
    const int32_t slots = plan.workers > 1 ? call->executor.threads : 1;
    AK_TRY(ak_call_scratch(call, scratch_bytes(&plan.sizes, slots), &scratch));
    plan.scratch = (float *)scratch;
    ak_parallel_for(call, plan.workers, run_task, &plan,
                    plan.whole_tasks + plan.split_blocks * AK_GEMM_PIECES);
    return ATTNKIT_OK;
}

attnkit_status attnkit_gemm(attnkit_context *context, const attnkit_gemm_args *args)
{
    return ak_call_run(context, run_gemm, args);
}

attnkit_status attnkit_gemm_workspace_size(const attnkit_context *context,
                                           const attnkit_gemm_args *args, size_t *size)
{
    ak_call call;
    attnkit_gemm_args copy;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_gemm_read_args(&copy, args));

    /* Transposes let any size play any part, and a shared `b` turns the batch into rows. */
    int64_t extent = ak_max(copy.a.shape[copy.a.rank - 1], copy.a.shape[copy.a.rank - 2]);
    extent = ak_max(extent, copy.out.shape[copy.out.rank - 1]);
    extent = ak_max(extent, copy.out.shape[copy.out.rank - 2]);
    for (int32_t axis = 0; axis < copy.out.rank - 2; axis++)
        extent = ak_size_mul(extent, ak_max(copy.out.shape[axis], 1));
    const ak_gemm_scratch sizes = ak_gemm_scratch_for(call.kernels->gemm, extent);
    return ak_workspace_size(scratch_bytes(&sizes, call.executor.threads), size);
}
