/* How a GEMM is cut into blocks, and what one block works with.
 *
 * A block is some rows by some columns of one matrix of `out`, over all of K. The kernel and its
 * route, and so the order of each sum, follow from the problem alone; only the blocks depend on
 * the threads. */
#ifndef AK_OPS_GEMM_PLAN_H
#define AK_OPS_GEMM_PLAN_H

#include "dispatch/call.h"
#include "ops/gemm/problem.h"

/* Rows that are listed, loaded or taken through the epilogue at a time. */
#define AK_GEMM_TILE_ROWS INT64_C(16)

/* Tasks in a block that is split by columns, so that the workers finish together. */
#define AK_GEMM_PIECES INT64_C(4)

/* Each worker's scratch, in bytes. One cache line, for `rows_held`, comes before these. */
typedef struct {
    int64_t kernel;  /* the kernel's own, and between its calls the rows of `a` to be rounded */
    int64_t start;   /* what each column's sums start from */
    int64_t operand; /* a tile of an extra input */
    int64_t a;       /* slices of a block's rows */
    int64_t sums;    /* a block's sums, slab by slab, while K is not yet done */
} ak_gemm_scratch;

typedef struct {
    const ak_gemm_problem *problem;
    const ak_kernels *kernels;
    const ak_gemm_kernel *kernel;
    ak_gemm_route route;
    int64_t slice_bytes; /* from one slice of `b` to the next */
    int64_t row_blocks, column_blocks, blocks_per_task;
    int64_t block_strips, taller_blocks; /* the first row blocks have one strip more */
    int64_t whole_tasks;                 /* those before the split blocks */
    int64_t split_blocks;                /* the last ones, each run as AK_GEMM_PIECES tasks */
    int64_t block_columns;               /* the last block may have fewer */
    int64_t span;                        /* how much of K is in scratch at once: whole slices */
    int64_t stretch;      /* how much of K is summed in f32; longer sums go on in f64 */
    bool keeps_a;         /* a worker's next block may have the same rows, already rounded */
    bool bias_is_one_row; /* or absent */
    bool writes_directly; /* the kernel's last sums are the output */
    int32_t workers;
    ak_gemm_scratch sizes;
    char *scratch;
} ak_gemm_plan;

typedef struct {
    const ak_gemm_plan *plan;
    int64_t batch, first_row, rows, first_column, columns;
    int64_t *rows_held; /* with keeps_a: the first row in `a`, counting over the batch, or -1 */
    char *kernel_scratch, *a;
    float *sums, *start, *operand;
} ak_gemm_block;

/* Scratch for any product whose rows, columns and depth are each at most `extent`. */
ak_gemm_scratch ak_gemm_scratch_for(const ak_gemm_kernels *kernels, int64_t extent);

static inline int64_t ak_gemm_worker_bytes(const ak_gemm_scratch *sizes)
{
    return AK_CACHE_LINE + sizes->kernel + sizes->start + sizes->operand + sizes->a + sizes->sums;
}

/* Fills in all but the scratch pointer. */
void ak_gemm_make_plan(ak_gemm_plan *plan, const ak_gemm_problem *problem, const ak_call *call);

/* Blocks share out whole strips as evenly as they can. `index` may be row_blocks, for the end. */
int64_t ak_gemm_first_row(const ak_gemm_plan *plan, int64_t index);

void ak_gemm_run_block(const ak_gemm_block *block);

/* Brings the block's rows of `a`, from value `first` up to `end`, into block->a. */
void ak_gemm_load_a(const ak_gemm_block *block, int64_t first, int64_t end);

/* Every sum starts from beta * bias. The first fills block->start with it, if it is one row. The
 * second fills the sums of the slab at `column` of the block, whatever the bias. */
void ak_gemm_load_start(const ak_gemm_block *block);
void ak_gemm_start_slab(const ak_gemm_block *block, float *sums, int64_t column);

/* Takes the finished sums of the slab at `column` of the block through the epilogue to `out`. */
void ak_gemm_finish_slab(const ak_gemm_block *block, float *sums, int64_t column);

#endif
