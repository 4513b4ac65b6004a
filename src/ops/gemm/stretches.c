/* Sharing out a long K. Each stretch is summed apart in any case, so adding those sums in order
 * gives the bits that one worker would get. */
#include "ops/gemm/block.h"

static int64_t slabs_in_block(const ak_gemm_cut *cut)
{
    return ak_parts_of(cut->block_columns, cut->kernel->slab_width);
}

/* Floats in the sums of one block over one stretch, which are [slab][row][AK_GEMM_SLAB]. */
static int64_t floats_in_block(const ak_gemm_cut *cut)
{
    return slabs_in_block(cut) * ak_gemm_first_row(cut, 1) * AK_GEMM_SLAB;
}

int64_t ak_gemm_stretch_bytes(const ak_gemm_plan *plan, const ak_gemm_cut *cut)
{
    return ak_size_mul(ak_size_mul(ak_gemm_block_count(plan, cut), cut->stretches),
                       floats_in_block(cut) * (int64_t)sizeof(float));
}

void ak_gemm_sum_stretch(ak_gemm_block *block, int64_t index)
{
    const int64_t blocks = ak_gemm_block_count(block->plan, block->cut);
    const int64_t stretch = ak_quotient(index, blocks);
    ak_gemm_place_block(block, index - stretch * blocks);
    block->sums = (float *)block->plan->shared + index * floats_in_block(block->cut);
    if (stretch > 0)
        memset(block->sums, 0, (size_t)floats_in_block(block->cut) * sizeof *block->sums);
    ak_gemm_run_stretch(block, stretch);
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

/* A task is a row of a block, so that even one block's merging is shared out. */
static void merge_row(void *opaque, int64_t task, int32_t worker)
{
    const ak_gemm_plan *plan = opaque;
    const ak_gemm_cut *cut = plan->cuts;
    const int64_t tallest = ak_gemm_first_row(cut, 1);
    const int64_t row = task % tallest;
    ak_gemm_block block = ak_gemm_block_for_worker(plan, cut, worker);
    ak_gemm_place_block(&block, task / tallest);
    if (row >= block.rows)
        return;
    const float *first =
        (const float *)plan->shared + task / tallest * floats_in_block(cut) + row * AK_GEMM_SLAB;
    const int64_t slab_floats = block.rows * AK_GEMM_SLAB;
    const int64_t pitch = ak_gemm_block_count(plan, cut) * floats_in_block(cut);
    block.first_row += row;
    block.rows = 1;
    for (int64_t column = 0; column < block.columns; column += cut->kernel->slab_width) {
        add_stretches(block.sums, first, cut->stretches, pitch);
        ak_gemm_finish_slab(&block, block.sums, column);
        first += slab_floats;
    }
}

void ak_gemm_merge_stretches(const ak_call *call, ak_gemm_plan *plan)
{
    const ak_gemm_cut *cut = plan->cuts;
    ak_parallel_for(call, ak_workers_for(call, ak_gemm_stretch_bytes(plan, cut) * AK_WORK_PER_BYTE),
                    merge_row, plan, ak_gemm_block_count(plan, cut) * ak_gemm_first_row(cut, 1));
}
