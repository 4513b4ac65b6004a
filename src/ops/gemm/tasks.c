/* Finding and running the blocks of each task. */
#include "ops/gemm/plan.h"

/* Neighbouring blocks share their columns, so workers meet the same part of `b` in the cache.
 * Where workers keep `a`, they share their rows. */
static void place_block(ak_gemm_block *block, int64_t index)
{
    const ak_gemm_cut *cut = block->cut;
    const int64_t neighbours = cut->keeps_a ? cut->column_blocks : cut->row_blocks;
    const int64_t lines = cut->keeps_a ? cut->row_blocks : cut->column_blocks;
    const int64_t lines_before = ak_quotient(index, neighbours);
    const int64_t along = index - lines_before * neighbours;
    block->batch = ak_quotient(lines_before, lines);
    const int64_t line = lines_before - block->batch * lines;
    const int64_t row_block = cut->keeps_a ? line : along;
    block->first_row = ak_gemm_first_row(cut, row_block);
    block->rows = ak_gemm_first_row(cut, row_block + 1) - block->first_row;
    block->first_column = (cut->keeps_a ? along : line) * cut->block_columns;
    block->columns = ak_min(cut->block_columns, cut->matrix.width - block->first_column);
}

ak_gemm_block ak_gemm_block_for_worker(const ak_gemm_plan *plan, int32_t worker)
{
    char *scratch = plan->scratch + worker * ak_gemm_worker_bytes(&plan->sizes);
    char *kernel = scratch + AK_CACHE_LINE;
    char *start = kernel + plan->sizes.kernel;
    char *operand = start + plan->sizes.start;
    char *a = operand + plan->sizes.operand;
    return (ak_gemm_block){.plan = plan,
                           .rows_held = (int64_t *)scratch,
                           .kernel_scratch = kernel,
                           .start = (float *)start,
                           .operand = (float *)operand,
                           .a = a};
}

/* `piece` counts from the first piece of the first split block. */
static void run_piece(ak_gemm_block *block, int64_t piece)
{
    const ak_gemm_cut *cut = block->cut;
    place_block(block,
                ak_gemm_block_count(block->plan, cut) - cut->split_blocks + piece / AK_GEMM_PIECES);
    const int64_t width =
        ak_round_up(ak_ceil_div(block->columns, AK_GEMM_PIECES), cut->kernel->slab_width);
    const int64_t skipped = piece % AK_GEMM_PIECES * width;
    block->first_column += skipped;
    block->columns = ak_min(width, block->columns - skipped);
    if (block->columns > 0)
        ak_gemm_run_block(block);
}

static const ak_gemm_cut *cut_of_task(const ak_gemm_plan *plan, int64_t task)
{
    const ak_gemm_cut *cut = plan->cuts;
    for (int64_t count = plan->cut_count; count > 1; count -= count / 2)
        if (cut[count / 2].first_task <= task)
            cut += count / 2;
    return cut;
}

static void run_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_gemm_plan *plan = opaque;
    const ak_gemm_cut *cut = cut_of_task(plan, task);
    ak_gemm_block block = ak_gemm_block_for_worker(plan, worker);
    block.cut = cut;
    block.sums = (float *)(block.a + cut->a_room);
    task -= cut->first_task;
    if (task >= cut->whole_tasks) {
        run_piece(&block, task - cut->whole_tasks);
        return;
    }
    const int64_t first = task * cut->blocks_per_task;
    const int64_t end =
        ak_min(first + cut->blocks_per_task, ak_gemm_block_count(plan, cut) - cut->split_blocks);
    for (int64_t index = first; index < end; index++) {
        place_block(&block, index);
        ak_gemm_run_block(&block);
    }
}

void ak_gemm_run_plan(const ak_call *call, ak_gemm_plan *plan)
{
    const bool may_keep_a = plan->cut_count > 1 || plan->cuts->keeps_a;
    const int32_t slots = plan->workers > 1 ? call->executor.threads : 1;
    for (int32_t worker = 0; may_keep_a && worker < slots; worker++)
        *ak_gemm_block_for_worker(plan, worker).rows_held = -1;
    ak_parallel_for(call, plan->workers, run_task, plan, plan->tasks);
}
