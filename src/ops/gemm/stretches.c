/* Sharing out a long K. Each stretch is summed apart in any case, so adding those sums in order
 * gives the bits that one worker would get. */
#include "ops/gemm/block.h"

void ak_gemm_sum_stretch(ak_gemm_block *block, int64_t index)
{
    const int64_t blocks = ak_gemm_block_count(block->plan, block->cut);
    const int64_t stretch = ak_quotient(index, blocks);
    ak_gemm_place_block(block, index - stretch * blocks);
    block->sums = (float *)block->plan->shared + index * ak_gemm_block_floats(block->cut);
    if (stretch > 0)
        memset(block->sums, 0, (size_t)ak_gemm_block_floats(block->cut) * sizeof *block->sums);
    const int64_t first = stretch * block->cut->stretch;
    ak_gemm_run_depth(block, first, ak_min(first + block->cut->stretch, block->cut->matrix.depth));
}

static void add_stretches(float *sums, const float *first, int64_t count, int64_t pitch)
{
    double totals[AK_GEMM_SLAB];
    for (int64_t j = 0; j < AK_GEMM_SLAB; j++)
        totals[j] = first[j];
    for (int64_t i = 1; i < count; i++)
        for (int64_t j = 0; j < AK_GEMM_SLAB; j++)
            totals[j] += first[i * pitch + j];
    for (int64_t j = 0; j < AK_GEMM_SLAB; j++)
        sums[j] = (float)totals[j];
}

/* `index` counts [block][row], as if each block were the tallest. */
static void merge_row(const ak_gemm_plan *plan, int64_t index, int32_t worker)
{
    const ak_gemm_cut *cut = plan->cuts;
    const int64_t tallest = ak_gemm_first_row(cut, 1);
    const int64_t row = index % tallest;
    ak_gemm_block block = ak_gemm_block_for_worker(plan, cut, worker);
    ak_gemm_place_block(&block, index / tallest);
    if (row >= block.rows)
        return;
    const float *first = (const float *)plan->shared + index / tallest * ak_gemm_block_floats(cut) +
                         row * AK_GEMM_SLAB;
    const int64_t slab_floats = block.rows * AK_GEMM_SLAB;
    const int64_t pitch = ak_gemm_block_count(plan, cut) * ak_gemm_block_floats(cut);
    block.first_row += row;
    block.rows = 1;
    for (int64_t column = 0; column < block.columns; column += cut->kernel->slab_width) {
        add_stretches(block.sums, first, cut->stretches, pitch);
        ak_gemm_finish_slab(&block, block.sums, column);
        first += slab_floats;
    }
}

typedef struct {
    const ak_gemm_plan *plan;
    int64_t rows, tasks;
} merging_job;

static void merge_rows(void *opaque, int64_t task, int32_t worker)
{
    const merging_job *job = opaque;
    for (int64_t i = task * job->rows / job->tasks; i < (task + 1) * job->rows / job->tasks; i++)
        merge_row(job->plan, i, worker);
}

void ak_gemm_merge_stretches(const ak_call *call, const ak_gemm_plan *plan)
{
    enum { WORK_PER_SUM = 64 }; /* it comes from another core's cache, and is added as f64 */
    const ak_gemm_cut *cut = plan->cuts;
    const int64_t sums = ak_gemm_shared_sum_bytes(plan, cut) / (int64_t)sizeof(float);
    const int32_t workers = ak_workers_for(call, sums * WORK_PER_SUM);
    const int64_t rows = ak_gemm_block_count(plan, cut) * ak_gemm_first_row(cut, 1);
    merging_job job = {plan, rows, ak_min(rows, workers)};
    ak_parallel_for(call, workers, merge_rows, &job, job.tasks);
}
