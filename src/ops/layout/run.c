/* Running planned copies: each task takes a range of the tiles. */
#include "core/divide.h"
#include "ops/layout/blocks.h"
#include "ops/layout/grid_copy.h"
#include "ops/layout/plan.h"

enum { TASKS_PER_WORKER = 16 };

typedef struct {
    const ak_kernels *kernels;
    const ak_copy_plan *plans;
    int64_t count;
    int64_t tiles_per_task;
    bool streams;
} copy_job;

static void advance(ak_grid grids[AK_COPY_OPERANDS], const ak_copy_axis *axis, int64_t steps)
{
    for (int32_t operand = 0; operand < AK_COPY_OPERANDS; operand++)
        grids[operand].data += steps * axis->strides[operand];
}

/* Sets the grids to a tile's first elements, and `sizes` to its own, which are less at an edge. */
static void locate_tile(const ak_copy_plan *plan, int64_t tile, ak_grid *grids, int64_t *sizes)
{
    for (int32_t operand = 0; operand < AK_COPY_OPERANDS; operand++)
        grids[operand] = (ak_grid){plan->data[operand], plan->axes[1].strides[operand],
                                   plan->axes[0].strides[operand], plan->dtypes[operand]};
    for (int32_t i = 0; i < plan->rank; i++) {
        const ak_copy_axis *axis = &plan->axes[i];
        int64_t start = 0;
        if (axis->tile < axis->size) {
            const int64_t tiles_along = ak_parts_of(axis->size, axis->tile);
            const int64_t outer = ak_quotient(tile, tiles_along);
            start = (tile - outer * tiles_along) * axis->tile;
            tile = outer;
            advance(grids, axis, start);
        }
        sizes[i] = ak_min(axis->tile, axis->size - start);
    }
}

/* One row of a tile's grid, with each of its blocks, or each block's floats, as a row of its own.
 */
static ak_grid block_rows(const ak_copy_plan *plan, const ak_grid *grid, int64_t row)
{
    return (ak_grid){ak_grid_at(grid, row, 0).data, grid->column_stride,
                     ak_is_quantised(grid->dtype) ? ak_element_bytes(grid->dtype)
                                                  : plan->value_stride,
                     grid->dtype};
}

static void convert_blocks(const ak_kernels *kernels, const ak_copy_plan *plan,
                           const ak_grid *grids, int64_t rows, int64_t blocks)
{
    ak_set_float_mode(AK_SUBNORMAL_FLOAT_MODE);
    for (int64_t row = 0; row < rows; row++) {
        const ak_grid out = block_rows(plan, &grids[AK_COPY_OUT], row);
        const ak_grid x = block_rows(plan, &grids[AK_COPY_X], row);
        if (ak_is_quantised(out.dtype))
            ak_encode_grid(kernels, &out, &x, blocks, 1);
        else
            ak_decode_column(kernels, &out, &x, blocks);
    }
    ak_set_float_mode(AK_KERNEL_FLOAT_MODE);
}

static void copy_tile(const copy_job *job, const ak_copy_plan *plan, int64_t tile)
{
    ak_grid grids[AK_COPY_OPERANDS];
    int64_t sizes[ATTNKIT_MAX_RANK] = {0};
    int64_t index[ATTNKIT_MAX_RANK] = {0};
    locate_tile(plan, tile, grids, sizes);
    const ak_grid *bias = plan->dtypes[AK_COPY_BIAS] == ATTNKIT_NONE ? NULL : &grids[AK_COPY_BIAS];
    for (;;) {
        if (plan->changes_blocks)
            convert_blocks(job->kernels, plan, grids, sizes[1], sizes[0]);
        else
            (job->streams ? ak_stream_grid : ak_copy_grid)(job->kernels->layout,
                                                           &grids[AK_COPY_OUT], &grids[AK_COPY_X],
                                                           bias, sizes[1], sizes[0]);
        int32_t axis = 2;
        for (; axis < plan->rank && index[axis] + 1 == sizes[axis]; axis++) {
            advance(grids, &plan->axes[axis], -index[axis]);
            index[axis] = 0;
        }
        if (axis >= plan->rank)
            return;
        advance(grids, &plan->axes[axis], 1);
        index[axis]++;
    }
}

static void copy_task(void *opaque, int64_t task, int32_t worker)
{
    (void)worker;
    const copy_job *job = opaque;
    int64_t first = task * job->tiles_per_task;
    for (const ak_copy_plan *plan = job->plans; plan < job->plans + job->count; plan++) {
        const int64_t stop = ak_min(first + job->tiles_per_task, plan->tiles);
        for (int64_t tile = ak_max(first, 0); tile < stop; tile++)
            copy_tile(job, plan, tile);
        first -= plan->tiles;
    }
    if (job->streams)
        job->kernels->layout->end_streaming();
}

void ak_run_copies(const ak_call *call, const ak_copy_plan *plans, int64_t count)
{
    ak_note_kernel(call->kernels->names.layout);
    int64_t tiles = 0;
    int64_t bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        tiles += plans[i].tiles;
        bytes = ak_size_add(bytes, plans[i].bytes);
    }
    if (tiles == 0)
        return;
    /* In place, each line of the output is in the cache already. */
    const bool in_place = plans->data[AK_COPY_OUT] == plans->data[AK_COPY_X] ||
                          plans->data[AK_COPY_OUT] == plans->data[AK_COPY_BIAS];
    const bool streams = bytes >= AK_STREAM_BYTES && !in_place && !plans->changes_blocks;
    const int32_t workers = ak_workers_for(call, ak_size_mul(bytes, AK_WORK_PER_BYTE));
    copy_job job = {call->kernels, plans, count,
                    ak_parts_of(tiles, (int64_t)workers * TASKS_PER_WORKER),
                    streams && call->kernels->layout->stream};
    ak_parallel_for(call, workers, copy_task, &job, ak_parts_of(tiles, job.tiles_per_task));
}
