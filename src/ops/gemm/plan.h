/* How a GEMM is cut into blocks, and what one block works with.
 *
 * A plan is a list of products of different heights: one for each expert that b_index names, or
 * else just one, over the whole batch. A block is some rows by some columns of one matrix of a
 * product, over all of K. The kernel and its route, and so the order of each sum, follow from the
 * product alone; only the blocks depend on the threads. */
#ifndef AK_OPS_GEMM_PLAN_H
#define AK_OPS_GEMM_PLAN_H

#include "dispatch/call.h"
#include "ops/gemm/problem.h"

/* Rows that are listed, loaded or taken through the epilogue at a time. */
#define AK_GEMM_TILE_ROWS INT64_C(16)

/* Tasks in a block that is split by columns, so that the workers finish together. */
#define AK_GEMM_PIECES INT64_C(4)

/* Tasks for each worker, so that one that starts late or runs slowly holds up the rest little. */
#define AK_GEMM_TASKS_PER_WORKER INT64_C(6)

/* Multiply-adds that repay cutting a block just to have more tasks. */
#define AK_GEMM_SPARE_TASK_WORK (INT64_C(1) << 23)

/* Each worker's scratch, in bytes. One cache line, for `rows_held`, comes before these. */
typedef struct {
    int64_t kernel;  /* the kernel's own, and between its calls the rows of `a` to be rounded */
    int64_t start;   /* what each column's sums start from */
    int64_t operand; /* a tile of an extra input */
    int64_t a;       /* slices of a block's rows */
    int64_t sums;    /* a block's sums, slab by slab, while K is not yet done */
} ak_gemm_scratch;

/* One product, and how it is cut into blocks. Its maker fills in the first three. */
typedef struct {
    ak_gemm_source matrix; /* the first of the batch. Its depth is 0 if there is nothing to add. */
    int64_t rows;          /* of each matrix */
    int64_t first_pick;    /* of its rows among the plan's picks, or 0 */

    const ak_gemm_kernel *kernel;
    ak_gemm_route route;
    int64_t slice_bytes;  /* from one slice of `b` to the next */
    int64_t stretch;      /* how much of K is summed in f32; longer sums go on in f64 */
    int64_t work;         /* as ak_workers_for counts it */
    bool writes_directly; /* the kernel's last sums are the output */

    bool keeps_a;   /* a worker's next block may have the same rows, already rounded */
    int64_t a_room; /* the plan's sizes.a, and what `a` takes from its sums */
    int64_t row_blocks, column_blocks;
    int64_t block_strips, taller_blocks; /* the first row blocks have one strip more */
    int64_t block_columns;               /* the last block may have fewer */
    int64_t span;                        /* how much of K is in scratch at once: whole slices */

    int64_t first_task, blocks_per_task;
    int64_t whole_tasks;  /* those before the split blocks */
    int64_t split_blocks; /* the last ones, each run as AK_GEMM_PIECES tasks */
} ak_gemm_cut;

typedef struct {
    const ak_gemm_problem *problem;
    const ak_kernels *kernels;
    bool bias_is_one_row; /* or absent */
    ak_gemm_scratch sizes;
    char *scratch;

    ak_gemm_cut *cuts;
    int64_t cut_count, tasks;
    int32_t workers;

    /* With b_index: the rows from lot_start on, sorted by expert. Else null and 0. */
    const ak_gemm_pick *picks;
    int64_t lot_start;

    /* If a kernel is named: `a`, with each row as its slices in that kernel's form. */
    const ak_gemm_kernel *rounded_for;
    attnkit_tensor rounded;
} ak_gemm_plan;

typedef struct {
    const ak_gemm_plan *plan;
    const ak_gemm_cut *cut;
    int64_t batch, first_row, rows, first_column, columns;
    int64_t *rows_held; /* the first row in `a`, counting over the plan's products, or -1 */
    char *kernel_scratch, *a;
    float *sums, *start, *operand;
} ak_gemm_block;

/* Scratch for any product whose rows, columns and depth are each at most `extent`. */
ak_gemm_scratch ak_gemm_scratch_for(const ak_gemm_kernels *kernels, int64_t extent);

static inline int64_t ak_gemm_worker_bytes(const ak_gemm_scratch *sizes)
{
    return AK_CACHE_LINE + sizes->kernel + sizes->start + sizes->operand + sizes->a + sizes->sums;
}

/* The first fills in what follows from the problem. Once the products are listed, the second cuts
 * them and numbers their tasks. Neither needs the scratch. */
void ak_gemm_start_plan(ak_gemm_plan *plan, const ak_gemm_problem *problem, const ak_call *call);
void ak_gemm_finish_plan(ak_gemm_plan *plan, const ak_call *call);

/* Cuts a product that has its kernel into at least `fewest` blocks if it can, and into equal shares
 * for `sharers`. With `sharers` as the workers and `fewest` 0, it chooses the number itself. */
void ak_gemm_cut_blocks(const ak_gemm_plan *plan, ak_gemm_cut *cut, int64_t fewest,
                        int64_t sharers);

static inline int64_t ak_gemm_block_count(const ak_gemm_plan *plan, const ak_gemm_cut *cut)
{
    return plan->problem->batches * cut->row_blocks * cut->column_blocks;
}

/* Blocks share out whole strips as evenly as they can. `index` may be row_blocks, for the end. */
static inline int64_t ak_gemm_first_row(const ak_gemm_cut *cut, int64_t index)
{
    const int64_t strips = index * cut->block_strips + ak_min(index, cut->taller_blocks);
    return ak_min(strips * cut->kernel->strip_rows, cut->rows);
}

void ak_gemm_run_plan(const ak_call *call, ak_gemm_plan *plan);

/* A block that has a worker's scratch, but neither a product nor a place in it. */
ak_gemm_block ak_gemm_block_for_worker(const ak_gemm_plan *plan, int32_t worker);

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

void ak_gemm_run_block(const ak_gemm_block *block);

/* Brings the block's rows of `a`, from value `first` up to `end`, into block->a. */
void ak_gemm_load_a(const ak_gemm_block *block, int64_t first, int64_t end);

/* The rows of `a` with b_index, without those that a broadcast repeats. */
int64_t ak_gemm_distinct_rows(const ak_gemm_problem *p);

/* If `kernel` rounds `a` and the distinct rows fit in `room`, rounds them for all blocks. */
void ak_gemm_round_beforehand(const ak_call *call, ak_gemm_plan *plan, const ak_gemm_kernel *kernel,
                              char *room, int64_t bytes);

/* Every sum starts from beta * bias. The first fills block->start with it, if it is one row. The
 * second fills the sums of the slab at `column` of the block, whatever the bias. */
void ak_gemm_load_start(const ak_gemm_block *block);
void ak_gemm_start_slab(const ak_gemm_block *block, float *sums, int64_t column);

/* Takes the finished sums of the slab at `column` of the block through the epilogue to `out`. */
void ak_gemm_finish_slab(const ak_gemm_block *block, float *sums, int64_t column);

#endif
