/* merge_attention. A block of rows is summed over the parts in L1 and written last, which is what
 * lets the result replace one of the parts. */
#include <math.h>

#include "core/divide.h"
#include "core/error.h"
#include "core/serving_kernels.h"
#include "dispatch/call.h"
#include "ops/layout/grid_copy.h"
#include "ops/serving/merge_check.h"

enum {
    BLOCK_VALUES = 1024,
    MAX_BLOCK_ROWS = 32,
    FEW_ROWS = 8,
    F32_PARTS = 128, /* the most that are summed in f32 */
    TASKS_PER_WORKER = 8,
    WEIGHT_WORK = 64, /* per row and part, in multiply-adds */
};

typedef struct {
    const ak_kernels *kernels;
    const attnkit_merge_attention_args *args;
    int32_t leading;  /* axes before the values': lse's rank */
    int32_t row_axis; /* the leading axis that a block runs along, if there is any */
    int64_t width;    /* columns in a piece of a block */
    int64_t height;   /* rows in a whole block */
    int64_t blocks, blocks_per_task;
} merge_job;

typedef struct {
    int64_t index[ATTNKIT_MAX_RANK]; /* of its first row */
    int64_t rows;
    float maxima[MAX_BLOCK_ROWS];
    float totals[MAX_BLOCK_ROWS]; /* of the weights */
} row_block;

/* A block's rows in any of the views. For an lse, a row is one value. */
static ak_grid block_grid(const merge_job *job, const row_block *block, const attnkit_tensor *t,
                          int64_t column)
{
    const bool strided = t->rank > job->leading && !ak_rows_are_dense(t);
    ak_grid grid = {t->data, block->rows > 1 ? t->strides[job->row_axis] : 0,
                    strided ? t->strides[job->leading] : ak_element_bytes(t->dtype), t->dtype};
    for (int32_t axis = 0; axis < job->leading; axis++)
        grid.data += block->index[axis] * t->strides[axis];
    return ak_grid_at(&grid, 0, column);
}

static float lse_at(const ak_grid *lses, int64_t row)
{
    return ak_load_float(lses->dtype, ak_grid_at(lses, row, 0).data);
}

/* A NaN is passed over here, and comes out in its weight. */
static void find_maxima(const merge_job *job, row_block *block)
{
    for (int64_t row = 0; row < block->rows; row++)
        block->maxima[row] = -INFINITY;
    for (int64_t part = 0; part < job->args->count; part++) {
        const ak_grid lses = block_grid(job, block, &job->args->lses[part], 0);
        for (int64_t row = 0; row < block->rows; row++) {
            const float lse = lse_at(&lses, row);
            block->maxima[row] = lse > block->maxima[row] ? lse : block->maxima[row];
        }
    }
}

/* An empty row gets a negative weight, so that its values, which may be anything, are not read. */
static void weigh_part(const merge_job *job, row_block *block, int64_t part, float *weights)
{
    const ak_grid lses = block_grid(job, block, &job->args->lses[part], 0);
    for (int64_t row = 0; row < block->rows; row++) {
        const float lse = lse_at(&lses, row);
        weights[row] = -1.0F;
        if (lse != -INFINITY) {
            /* The maximum may be infinite, from an infinite sink. */
            weights[row] = lse == block->maxima[row] ? 1.0F : expf(lse - block->maxima[row]);
            block->totals[row] += weights[row];
        }
    }
}

static void add_part(const merge_job *job, const ak_grid *sums, ak_grid x, const float *weights,
                     int64_t rows, int64_t columns)
{
    _Alignas(AK_CACHE_LINE) float room[BLOCK_VALUES];
    if (!ak_grid_is_dense(&x)) {
        const ak_grid staged = ak_packed_grid(room, x.dtype, columns);
        job->kernels->layout->move(&staged, &x, rows, columns);
        x = staged;
    }
    job->kernels->serving->add_weighted(sums, &x, weights, rows, columns);
}

/* Sets `sums` and the block's totals from up to F32_PARTS parts, from `first` on. */
AK_INLINE void sum_parts(const merge_job *job, row_block *block, const ak_grid *sums, int64_t first,
                         int64_t column, int64_t columns)
{
    float weights[MAX_BLOCK_ROWS];
    memset(sums->data, 0, (size_t)(block->rows * columns) * sizeof(float));
    memset(block->totals, 0, sizeof block->totals);
    const int64_t stop = ak_min(first + F32_PARTS, job->args->count);
    for (int64_t part = first; part < stop; part++) {
        weigh_part(job, block, part, weights);
        if (columns > 0)
            add_part(job, sums, block_grid(job, block, &job->args->outs[part], column), weights,
                     block->rows, columns);
    }
}

/* The same over all parts, carried in float64: a long f32 sum would lose its small terms. */
__attribute__((noinline)) static void sum_many_parts(const merge_job *job, row_block *block,
                                                     const ak_grid *sums, int64_t column,
                                                     int64_t columns)
{
    double long_sums[BLOCK_VALUES] = {0};
    double long_totals[MAX_BLOCK_ROWS] = {0};
    float *values = (float *)sums->data;
    for (int64_t first = 0; first < job->args->count; first += F32_PARTS) {
        sum_parts(job, block, sums, first, column, columns);
        for (int64_t i = 0; i < block->rows * columns; i++)
            long_sums[i] += (double)values[i];
        for (int64_t row = 0; row < block->rows; row++)
            long_totals[row] += (double)block->totals[row];
    }
    for (int64_t i = 0; i < block->rows * columns; i++)
        values[i] = (float)long_sums[i];
    for (int64_t row = 0; row < block->rows; row++)
        block->totals[row] = (float)long_totals[row];
}

/* Sets the block's totals too, even if there are no columns. */
static void merge_piece(const merge_job *job, row_block *block, int64_t column, int64_t columns)
{
    _Alignas(AK_CACHE_LINE) float room[BLOCK_VALUES];
    float weights[MAX_BLOCK_ROWS];
    const ak_grid sums = ak_packed_grid(room, ATTNKIT_F32, columns);
    if (job->args->count <= F32_PARTS)
        sum_parts(job, block, &sums, 0, column, columns);
    else
        sum_many_parts(job, block, &sums, column, columns);
    if (columns == 0)
        return;

    for (int64_t row = 0; row < block->rows; row++)
        weights[row] = block->totals[row] == 0.0F ? 0.0F : 1.0F / block->totals[row];
    const ak_grid out = block_grid(job, block, &job->args->out, column);
    const bool direct = ak_grid_is_dense(&out);
    job->kernels->serving->store_weighted(direct ? &out : &sums, &sums, weights, block->rows,
                                          columns);
    if (!direct)
        ak_copy_grid(job->kernels->layout, &out, &sums, NULL, block->rows, columns);
}

static void merge_block(const merge_job *job, int64_t number)
{
    const int64_t *shape = job->args->out.shape;
    row_block block = {.rows = 1};
    for (int32_t axis = job->leading - 1; axis >= 0; axis--) {
        const int64_t step = axis == job->row_axis ? job->height : 1;
        const int64_t steps = ak_parts_of(shape[axis], step);
        const int64_t outer = ak_quotient(number, steps);
        block.index[axis] = (number - outer * steps) * step;
        number = outer;
        block.rows = ak_max(block.rows, ak_min(step, shape[axis] - block.index[axis]));
    }
    find_maxima(job, &block);
    const int64_t columns = shape[job->leading];
    for (int64_t column = 0; column < ak_max(columns, 1); column += job->width)
        merge_piece(job, &block, column, ak_min(job->width, columns - column));

    if (!ak_present(&job->args->lse))
        return;
    const ak_grid lse = block_grid(job, &block, &job->args->lse, 0);
    for (int64_t row = 0; row < block.rows; row++)
        *(float *)ak_grid_at(&lse, row, 0).data =
            block.totals[row] == 0.0F ? -INFINITY : block.maxima[row] + logf(block.totals[row]);
}

static void merge_task(void *opaque, int64_t task, int32_t worker)
{
    (void)worker;
    const merge_job *job = opaque;
    const int64_t stop = ak_min((task + 1) * job->blocks_per_task, job->blocks);
    for (int64_t block = task * job->blocks_per_task; block < stop; block++)
        merge_block(job, block);
}

/* Blocks run along the last leading axis of some length, or else along the longest. */
static void plan_blocks(merge_job *job)
{
    const int64_t *shape = job->args->out.shape;
    for (int32_t axis = 1; axis < job->leading; axis++)
        if (shape[axis] >= ak_min(shape[job->row_axis], FEW_ROWS))
            job->row_axis = axis;
    job->width = ak_clamp(shape[job->leading], 1, BLOCK_VALUES);
    job->height = ak_min(ak_quotient(BLOCK_VALUES, job->width), MAX_BLOCK_ROWS);
    job->blocks = 1;
    for (int32_t axis = 0; axis < job->leading; axis++)
        job->blocks *= ak_parts_of(shape[axis], axis == job->row_axis ? job->height : 1);
}

static attnkit_status run_merge(const ak_call *call, const void *given)
{
    attnkit_merge_attention_args args;
    AK_TRY(ak_merge_check_shapes(&args, given));
    AK_TRY(ak_merge_check_memory(&args));
    ak_note_kernel(call->kernels->names.serving);
    merge_job job = {.kernels = call->kernels, .args = &args, .leading = args.out.rank - 1};
    plan_blocks(&job);
    if (job.blocks == 0 || (ak_is_empty(&args.out) && !ak_present(&args.lse)))
        return ATTNKIT_OK;

    const int64_t row_work = WEIGHT_WORK + args.out.shape[job.leading] * AK_WORK_PER_BYTE *
                                               ak_element_bytes(args.out.dtype);
    int64_t work = ak_size_mul(row_work, args.count + 1);
    for (int32_t axis = 0; axis < job.leading; axis++)
        work = ak_size_mul(work, args.out.shape[axis]);
    const int32_t workers = ak_workers_for(call, work);
    job.blocks_per_task = ak_parts_of(job.blocks, (int64_t)workers * TASKS_PER_WORKER);
    ak_parallel_for(call, workers, merge_task, &job, ak_parts_of(job.blocks, job.blocks_per_task));
    return ATTNKIT_OK;
}

attnkit_status attnkit_merge_attention(attnkit_context *context,
                                       const attnkit_merge_attention_args *args)
{
    return ak_call_run(context, run_merge, args);
}

attnkit_status attnkit_merge_attention_supported(const attnkit_context *context,
                                                 const attnkit_merge_attention_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return ak_merge_check_shapes(&(attnkit_merge_attention_args){0}, args);
}
