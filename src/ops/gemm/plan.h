/* How a GEMM is cut into blocks.
 *
 * A plan is a list of products of different heights: one for each expert that b_index names, or
 * else just one, over the whole batch. A block is some rows by some columns of one matrix of a
 * product. The kernel, its route and the stretches of K, and so the order of each sum, follow from
 * the product alone; only the blocks depend on the threads. */
#ifndef AK_OPS_GEMM_PLAN_H
#define AK_OPS_GEMM_PLAN_H

#include "dispatch/call.h"
#include "ops/gemm/problem.h"

/* Rows that are listed, loaded or taken through the epilogue at a time. */
#define AK_GEMM_TILE_ROWS INT64_C(16)

/* What each worker may give up of its room for sums, to make scratch that all share. */
#define AK_GEMM_LENT_BYTES (INT64_C(256) << 10)

/* Each worker's scratch, in bytes. One cache line, for its notes, comes before these. */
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

    int64_t stretches; /* of K, if they are shared out; else 1 */
    int64_t laps;      /* of each block, in a relay; else 1 */
    bool shares_a;     /* it is rounded beforehand, for all blocks */
    bool keeps_a;      /* a worker's next block may have the same rows, already rounded */
    int64_t a_room;    /* the plan's sizes.a, and what `a` takes from its sums */
    int64_t row_blocks, column_blocks;
    int64_t block_strips, taller_blocks; /* the first row blocks have one strip more */
    int64_t column_unit;                 /* a panel, or a part of the route */
    int64_t block_columns;               /* the last block may have fewer */
    int64_t span;                        /* how much of K is in scratch at once: whole slices */

    int64_t first_task, blocks_per_task;
    int64_t whole_tasks;  /* those before the split blocks */
    int64_t split_blocks; /* the last ones, cut by columns so that the workers finish together */
    int64_t pieces;       /* the tasks of each of those */
} ak_gemm_cut;

typedef struct {
    const ak_gemm_problem *problem;
    const ak_kernels *kernels;
    bool bias_is_one_row; /* or absent */
    ak_gemm_scratch sizes;
    int64_t lent; /* by each worker: 0 or AK_GEMM_LENT_BYTES, which `sizes` then lacks */
    char *scratch, *shared;

    ak_gemm_cut *cuts;
    int64_t cut_count, tasks;
    int32_t workers;
    bool has_notes; /* the workers' notes are in use */

    /* With b_index: the rows from lot_start on, sorted by expert. Else null and 0. */
    const ak_gemm_pick *picks;
    int64_t lot_start;

    /* If a kernel is named: `a`, with each row as its slices in that kernel's form. */
    const ak_gemm_kernel *rounded_for;
    attnkit_tensor rounded;
} ak_gemm_plan;

/* Scratch for any product whose rows, columns and depth are each at most `extent`. */
ak_gemm_scratch ak_gemm_scratch_for(const ak_gemm_kernels *kernels, int64_t extent);

/* ak_parts_of for a count above 0. A chain of divisions would be a good part of a small call. */
static inline int64_t ak_gemm_parts(int64_t count, int64_t size)
{
    return count <= size ? 1 : ak_parts_of(count, size);
}

static inline int64_t ak_gemm_worker_bytes(const ak_gemm_scratch *sizes)
{
    return AK_CACHE_LINE + sizes->kernel + sizes->start + sizes->operand + sizes->a + sizes->sums;
}

/* The first fills in what follows from the problem. Once the products are listed, the second cuts
 * them and numbers their tasks. Neither needs the scratch. */
void ak_gemm_start_plan(ak_gemm_plan *plan, const ak_gemm_problem *problem, const ak_call *call);
void ak_gemm_finish_plan(ak_gemm_plan *plan, const ak_call *call);

/* Fills in the second group of a cut's fields, from `kernel` on. */
void ak_gemm_choose_route(const ak_gemm_plan *plan, ak_gemm_cut *cut);

/* Moves AK_GEMM_LENT_BYTES out of each worker's scratch, if it is large enough. */
bool ak_gemm_lend(ak_gemm_plan *plan);

/* Cutting takes up to three steps. The first finds the fewest blocks that fit a worker's scratch.
 * The second adds more, up to a number of waves, each of which is a block for every worker. The
 * last fixes their sizes. */
void ak_gemm_fit_blocks(const ak_gemm_plan *plan, ak_gemm_cut *cut);
void ak_gemm_share_out(const ak_gemm_plan *plan, ak_gemm_cut *cut, int64_t workers,
                       int64_t fewest_waves, int64_t most_waves);
void ak_gemm_size_blocks(ak_gemm_cut *cut);

/* The width that gives about `blocks` side by side. */
static inline int64_t ak_gemm_block_columns(const ak_gemm_cut *cut, int64_t blocks)
{
    const int64_t width = cut->matrix.width;
    return blocks == 1 ? width : ak_parts_of(width, blocks * cut->column_unit) * cut->column_unit;
}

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

/* Floats in all the sums of a block, which are [slab][row][AK_GEMM_SLAB]. */
static inline int64_t ak_gemm_block_floats(const ak_gemm_cut *cut)
{
    return ak_parts_of(cut->block_columns, cut->kernel->slab_width) * ak_gemm_first_row(cut, 1) *
           AK_GEMM_SLAB;
}

/* The shared scratch of a product that runs by stretches or in laps. */
static inline int64_t ak_gemm_shared_sum_bytes(const ak_gemm_plan *plan, const ak_gemm_cut *cut)
{
    return ak_size_mul(ak_size_mul(ak_gemm_block_count(plan, cut), cut->stretches),
                       ak_gemm_block_floats(cut) * (int64_t)sizeof(float));
}

/* The rows of `a`, without those that a broadcast repeats, and their bytes once rounded. */
int64_t ak_gemm_distinct_rows(const ak_gemm_problem *p);
int64_t ak_gemm_rounded_bytes(const ak_gemm_problem *p, const ak_gemm_kernel *kernel);

/* Rounds those rows into the plan's shared scratch, for every block that runs `kernel`. */
void ak_gemm_round_beforehand(const ak_call *call, ak_gemm_plan *plan,
                              const ak_gemm_kernel *kernel);

void ak_gemm_run_plan(const ak_call *call, ak_gemm_plan *plan);

#endif
