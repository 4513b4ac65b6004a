/* How a GEMM is cut into blocks, and what one block works with.
 *
 * A block is some rows by some columns of one matrix of `out`, over all of K. The route, and so the
 * order of each sum, follows from the problem alone; only the blocks depend on the threads. */
#ifndef AK_OPS_GEMM_PLAN_H
#define AK_OPS_GEMM_PLAN_H

#include "dispatch/call.h"
#include "ops/gemm/problem.h"

/* How `b` reaches the kernels. All but the first two are for few rows, and read it just once. */
typedef enum {
    AK_ROUTE_PANELS,        /* packed f32, in place */
    AK_ROUTE_CONVERT,       /* anything, through f32 panels in scratch */
    AK_ROUTE_STREAM_PANELS, /* packed */
    AK_ROUTE_STREAM_ROWS,   /* dense along N */
    AK_ROUTE_DOT,           /* dense along K */
} ak_gemm_route;

/* Rows that are listed, loaded or taken through the epilogue at a time. */
#define AK_GEMM_TILE_ROWS INT64_C(16)

/* Tasks in a block that is split by columns, so that the workers finish together. */
#define AK_GEMM_PIECES INT64_C(4)

/* Each worker's scratch, in floats. */
typedef struct {
    int64_t a;       /* chunks of a block's rows */
    int64_t sums;    /* a block's sums, group by group, while K is not yet done */
    int64_t panels;  /* a chunk of a group of `b` */
    int64_t start;   /* what each column's sums start from */
    int64_t operand; /* a tile of an extra input */
} ak_gemm_scratch;

typedef struct {
    const ak_gemm_problem *problem;
    const ak_kernels *kernels;
    const ak_gemm_kernels *gemm; /* for this many columns */
    ak_gemm_route route;
    int64_t swept_rows; /* of `b`, at a time, for AK_ROUTE_STREAM_ROWS */
    int64_t row_blocks, column_blocks, blocks_per_task;
    int64_t block_strips, taller_blocks; /* the first row blocks have one strip more */
    int64_t whole_tasks;                 /* those before the split blocks */
    int64_t split_blocks;                /* the last ones, each run as AK_GEMM_PIECES tasks */
    int64_t block_columns;               /* the last block may have fewer */
    int64_t block_depth;                 /* how much of K is in scratch at once: whole chunks */
    bool bias_starts_sums;               /* it is the same for all rows, so it costs nothing */
    bool writes_directly;                /* the kernel's last sums are the output */
    int32_t workers;
    ak_gemm_scratch sizes;
    float *scratch;
} ak_gemm_plan;

typedef struct {
    const ak_gemm_plan *plan;
    int64_t batch, first_row, rows, first_column, columns;
    float *a, *sums, *panels, *start, *operand;
} ak_gemm_block;

/* Scratch for any product whose rows, columns and depth are each at most `extent`. */
ak_gemm_scratch ak_gemm_scratch_for(const ak_gemm_kernels *kernels, int64_t extent);

static inline int64_t ak_gemm_scratch_floats(const ak_gemm_scratch *sizes)
{
    return sizes->a + sizes->sums + sizes->panels + sizes->start + sizes->operand;
}

/* Fills in all but the scratch pointer. */
void ak_gemm_make_plan(ak_gemm_plan *plan, const ak_gemm_problem *problem, const ak_call *call);

/* Blocks share out whole strips as evenly as they can. `index` may be row_blocks, for the end. */
int64_t ak_gemm_first_row(const ak_gemm_plan *plan, int64_t index);

void ak_gemm_run_block(const ak_gemm_block *block);

/* Fills block->start. */
void ak_gemm_load_start(const ak_gemm_block *block);

/* Takes the finished sums of the group at `column` of the block through the epilogue to `out`. */
void ak_gemm_finish_group(const ak_gemm_block *block, float *sums, int64_t column);

#endif
