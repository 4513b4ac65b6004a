/* GEMM's entry points and its tasks. */
#include "core/error.h"
#include "ops/gemm/matrix.h"
#include "ops/gemm/plan.h"

static int64_t block_count(const ak_gemm_plan *plan)
{
    return plan->problem->batches * plan->row_blocks * plan->column_blocks;
}

/* Neighbouring blocks share their columns, so workers meet the same part of `b` in the cache.
 * Where workers keep `a`, they share their rows. */
static void place_block(ak_gemm_block *block, int64_t index)
{
    const ak_gemm_plan *plan = block->plan;
    const int64_t neighbours = plan->keeps_a ? plan->column_blocks : plan->row_blocks;
    const int64_t lines = plan->keeps_a ? plan->row_blocks : plan->column_blocks;
    const int64_t lines_before = ak_quotient(index, neighbours);
    const int64_t along = index - lines_before * neighbours;
    block->batch = ak_quotient(lines_before, lines);
    const int64_t line = lines_before - block->batch * lines;
    const int64_t row_block = plan->keeps_a ? line : along;
    block->first_row = ak_gemm_first_row(plan, row_block);
    block->rows = ak_gemm_first_row(plan, row_block + 1) - block->first_row;
    block->first_column = (plan->keeps_a ? along : line) * plan->block_columns;
    block->columns = ak_min(plan->block_columns, plan->problem->matrix.width - block->first_column);
}

static ak_gemm_block block_for_worker(const ak_gemm_plan *plan, int32_t worker)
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
                           .a = a,
                           .sums = (float *)(a + plan->sizes.a)};
}

/* `piece` counts from the first piece of the first split block. */
static void run_piece(ak_gemm_block *block, int64_t piece)
{
    const ak_gemm_plan *plan = block->plan;
    place_block(block, block_count(plan) - plan->split_blocks + piece / AK_GEMM_PIECES);
    const int64_t width =
        ak_round_up(ak_ceil_div(block->columns, AK_GEMM_PIECES), plan->kernel->slab_width);
    const int64_t skipped = piece % AK_GEMM_PIECES * width;
    block->first_column += skipped;
    block->columns = ak_min(width, block->columns - skipped);
    if (block->columns > 0)
        ak_gemm_run_block(block);
}

static void run_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_gemm_plan *plan = opaque;
    ak_gemm_block block = block_for_worker(plan, worker);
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
    AK_TRY(ak_gemm_check_forms(&problem, &args, call->kernels));
    AK_TRY(ak_gemm_check_memory(&problem));
    if (ak_is_empty(&problem.out)) {
        ak_note_kernel("gemm/none");
        return ATTNKIT_OK;
    }
    ak_gemm_arrange(&problem);

    ak_gemm_plan plan;
    ak_gemm_make_plan(&plan, &problem, call);
    const int32_t slots = plan.workers > 1 ? call->executor.threads : 1;
    AK_TRY(ak_call_scratch(call, ak_gemm_worker_bytes(&plan.sizes) * slots, &plan.scratch));
    for (int32_t worker = 0; plan.keeps_a && worker < slots; worker++)
        *block_for_worker(&plan, worker).rows_held = -1;
    ak_note_kernel(plan.kernel->head.name);
    ak_parallel_for(call, plan.workers, run_task, &plan,
                    plan.whole_tasks + plan.split_blocks * AK_GEMM_PIECES);
    return ATTNKIT_OK;
}

attnkit_status attnkit_gemm(attnkit_context *context, const attnkit_gemm_args *args)
{
    return ak_call_run(context, run_gemm, args);
}

attnkit_status attnkit_gemm_supported(const attnkit_context *context, const attnkit_gemm_args *args)
{
    ak_call call;
    attnkit_gemm_args copy;
    ak_gemm_problem problem;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_gemm_read_args(&copy, args));
    return ak_gemm_check_forms(&problem, &copy, call.kernels);
}

attnkit_status attnkit_gemm_out_form(const attnkit_context *context, const attnkit_gemm_args *args,
                                     attnkit_tensor *form)
{
    ak_call call;
    attnkit_gemm_args copy;
    ak_gemm_problem problem;
    attnkit_tensor product;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_gemm_read_args(&copy, args));
    AK_TRY(ak_gemm_check_factors(&problem, &copy, call.kernels, &product));
    AK_TRY(ak_check_form("out", &product, AK_FLOATS, AK_ANY_RANK));
    if (!form)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "form: is null");
    *form = attnkit_tensor_view(NULL, product.dtype, product.rank, product.shape, NULL);
    return ATTNKIT_OK;
}

attnkit_status attnkit_gemm_workspace_size(const attnkit_context *context,
                                           const attnkit_gemm_args *args, size_t *size)
{
    ak_call call;
    attnkit_gemm_args copy;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_gemm_read_args(&copy, args));
    AK_TRY(ak_gemm_check_matrix("out", &copy.out, AK_FLOATS));

    /* Transposes let any size play any part, and a shared `b` turns the batch into rows. */
    int64_t extent = ak_max(copy.a.shape[copy.a.rank - 1], copy.a.shape[copy.a.rank - 2]);
    extent = ak_max(extent, copy.out.shape[copy.out.rank - 1]);
    extent = ak_max(extent, copy.out.shape[copy.out.rank - 2]);
    for (int32_t axis = 0; axis < copy.out.rank - 2; axis++)
        extent = ak_size_mul(extent, ak_max(copy.out.shape[axis], 1));
    const ak_gemm_scratch sizes = ak_gemm_scratch_for(call.kernels->gemm, extent);
    return ak_workspace_size(ak_gemm_worker_bytes(&sizes) * call.executor.threads, size);
}
