/* What a worker has, and does, for one block of a plan. */
#ifndef AK_OPS_GEMM_BLOCK_H
#define AK_OPS_GEMM_BLOCK_H

#include <stdatomic.h>

#include "ops/gemm/plan.h"

/* The first cache line of each worker's scratch. */
typedef struct {
    int64_t rows_held;            /* the first row in `a`, counting over the products, or -1 */
    int64_t split_block;          /* the last of which it took a piece, or -1 */
    _Atomic int64_t pieces_taken; /* by all workers, of the split block with this one's number */
} ak_gemm_notes;

typedef struct {
    const ak_gemm_plan *plan;
    const ak_gemm_cut *cut;
    int64_t batch, first_row, rows, first_column, columns;
    ak_gemm_notes *notes;
    char *kernel_scratch, *a;
    float *sums, *start, *operand;
} ak_gemm_block;

static inline ak_gemm_notes *ak_gemm_notes_of(const ak_gemm_plan *plan, int64_t worker)
{
    return (ak_gemm_notes *)(plan->scratch + worker * ak_gemm_worker_bytes(&plan->sizes));
}

/* A block with a worker's scratch, for ak_gemm_place_block to give its rows and columns. */
static inline ak_gemm_block ak_gemm_block_for_worker(const ak_gemm_plan *plan,
                                                     const ak_gemm_cut *cut, int32_t worker)
{
    ak_gemm_notes *notes = ak_gemm_notes_of(plan, worker);
    char *kernel = (char *)notes + AK_CACHE_LINE;
    char *start = kernel + plan->sizes.kernel;
    char *operand = start + plan->sizes.start;
    char *a = operand + plan->sizes.operand;
    return (ak_gemm_block){.plan = plan,
                           .cut = cut,
                           .notes = notes,
                           .kernel_scratch = kernel,
                           .start = (float *)start,
                           .operand = (float *)operand,
                           .a = a,
                           .sums = (float *)(a + cut->a_room)};
}

/* `index` counts the blocks of its product, over the batch. */
void ak_gemm_place_block(ak_gemm_block *block, int64_t index);

/* The addresses of `count` of the block's rows, from its row `first` on, at index `last`. */
static inline void ak_gemm_list_block_rows(char **rows, const ak_gemm_block *block,
                                           const attnkit_tensor *t, int64_t first, int64_t count,
                                           int64_t last)
{
    const ak_gemm_plan *plan = block->plan;
    const ak_gemm_axes *axes = &plan->problem->axes;
    const int64_t row = block->first_row + first;
    if (plan->picks)
        ak_gemm_list_picks(rows, axes, t, plan->picks + block->cut->first_pick + row,
                           plan->lot_start, count, last);
    else
        ak_gemm_list_rows(rows, axes, t, block->batch, row, count, last);
}

/* Runs the block over a part of K, in whole multiples of the kernel's sum_depth. Its sums are
 * started where K starts, and finished where it ends, unless stretches are shared out. */
void ak_gemm_run_depth(const ak_gemm_block *block, int64_t first, int64_t end);

static inline void ak_gemm_run_block(const ak_gemm_block *block)
{
    ak_gemm_run_depth(block, 0, block->cut->matrix.depth);
}

void ak_gemm_run_relay(const ak_call *call, const ak_gemm_plan *plan);

/* Where stretches are shared out, the first sums one in the shared scratch, and `index` counts
 * [stretch][block]. The second finishes `out` from them all. */
void ak_gemm_sum_stretch(ak_gemm_block *block, int64_t index);
void ak_gemm_merge_stretches(const ak_call *call, const ak_gemm_plan *plan);

/* Brings the block's rows of `a`, from value `first` up to `end`, into block->a. */
void ak_gemm_load_a(const ak_gemm_block *block, int64_t first, int64_t end);

/* Every sum starts from beta * bias. The first fills block->start with it, if it is one row. The
 * second fills the sums of the slab at `column` of the block, whatever the bias. */
void ak_gemm_load_start(const ak_gemm_block *block);
void ak_gemm_start_slab(const ak_gemm_block *block, float *sums, int64_t column);

/* Takes the finished sums of the slab at `column` of the block through the epilogue to `out`. */
void ak_gemm_finish_slab(const ak_gemm_block *block, float *sums, int64_t column);

#endif
