/* rms_norm and layer_norm. A task takes a range of the rows, in batches that fit L1: it adds the
 * residual, measures the rows, and writes them while it prefetches the next batch. */
#include "core/divide.h"
#include "core/error.h"
#include "dispatch/call.h"
#include "ops/layout/grid_copy.h"
#include "ops/norm/problem.h"
#include "ops/norm/statistics.h"

enum {
    TASKS_PER_WORKER = 4,
    BATCH_VALUES = 1024,
    ROW_WORK = 256, /* a row's sums across lanes and its square root */
    /* Below this a call's inputs are likely to be in L2. */
    PREFETCH_CALL_BYTES = 1 << 20,
    /* A longer row would push the one in hand out of L2. */
    PREFETCH_ROW_VALUES = 1 << 15,
};

enum { X, OUT, RESIDUAL, OPERANDS };

typedef struct {
    int64_t size;
    int64_t strides[OPERANDS];
} row_axis;

typedef struct {
    ak_norm_rule rule;
    ak_grid grids[OPERANDS]; /* with their rows along axes[0] */
    ak_grid weight, bias;
    row_axis axes[ATTNKIT_MAX_RANK - 1]; /* innermost first */
    int32_t rank;
    int64_t rows, rows_per_task, rows_per_batch;
    bool prefetches, streams;
} norm_job;

static bool has_residual(const norm_job *job) { return job->grids[RESIDUAL].dtype != ATTNKIT_NONE; }

/* Strided rows are gathered once, into `out`, where that loses nothing. */
static ak_grid rows_to_normalise(const norm_job *job, const ak_grid *grids, int64_t rows)
{
    const ak_layout_kernels *layout = job->rule.kernels->layout;
    const ak_grid *source = &grids[has_residual(job) ? RESIDUAL : X];
    if (has_residual(job))
        ak_copy_grid(layout, source, &grids[X], source, rows, job->rule.width);
    if (ak_grid_is_dense(source) || !ak_grid_is_dense(&grids[OUT]) ||
        (grids[OUT].dtype != source->dtype && grids[OUT].dtype != ATTNKIT_F32))
        return *source;
    ak_copy_grid(layout, &grids[OUT], source, NULL, rows, job->rule.width);
    return grids[OUT];
}

static void prefetch_after(ak_norm_pass *pass, const ak_grid *grid, int64_t rows)
{
    if (grid->dtype != ATTNKIT_NONE)
        pass->ahead[pass->ahead_count++] =
            (ak_norm_hint){(uintptr_t)grid->data + (uintptr_t)(rows * grid->row_stride),
                           grid->row_stride, grid->column_stride};
}

static void normalise_batch(const norm_job *job, const ak_grid *grids, int64_t rows)
{
    ak_norm_map maps[AK_NORM_MAX_ROWS];
    ak_norm_pass pass;
    pass.out = grids[OUT];
    pass.x = rows_to_normalise(job, grids, rows);
    pass.weight = job->weight;
    pass.bias = job->bias;
    pass.ahead_count = 0;
    pass.streams = job->streams && ak_norm_can_stream(&pass.out, job->rule.width);
    if (job->prefetches) {
        prefetch_after(&pass, &grids[X], rows);
        prefetch_after(&pass, &grids[RESIDUAL], rows);
        if (!pass.streams && grids[OUT].data != grids[X].data)
            prefetch_after(&pass, &grids[OUT], rows);
    }
    ak_norm_find_maps(&job->rule, maps, &pass.x, rows);
    ak_norm_write(job->rule.kernels, &pass, maps, rows, job->rule.width);
}

/* Sets the grids to begin at a row. Returns the rows that are left along the innermost axis. */
static int64_t locate_row(const norm_job *job, int64_t row, ak_grid *grids)
{
    int64_t left = 0;
    memcpy(grids, job->grids, sizeof job->grids);
    for (int32_t i = 0; i < job->rank; i++) {
        const row_axis *axis = &job->axes[i];
        const int64_t outer = i + 1 < job->rank ? ak_quotient(row, axis->size) : 0;
        const int64_t index = row - outer * axis->size;
        for (int32_t operand = 0; operand < (has_residual(job) ? OPERANDS : RESIDUAL); operand++)
            grids[operand].data += index * axis->strides[operand];
        left = i == 0 ? axis->size - index : left;
        row = outer;
    }
    return left;
}

static void norm_task(void *opaque, int64_t task, int32_t worker)
{
    (void)worker;
    const norm_job *job = opaque;
    const int64_t stop = ak_min((task + 1) * job->rows_per_task, job->rows);
    for (int64_t row = task * job->rows_per_task; row < stop;) {
        ak_grid grids[OPERANDS];
        const int64_t left = ak_min(locate_row(job, row, grids), stop - row);
        const int64_t rows = ak_min(left, job->rows_per_batch);
        normalise_batch(job, grids, rows);
        row += rows;
    }
    if (job->streams)
        job->rule.kernels->layout->end_streaming();
}

static bool continues(const row_axis *inner, const row_axis *outer)
{
    for (int32_t operand = 0; operand < OPERANDS; operand++)
        if (outer->strides[operand] != inner->size * inner->strides[operand])
            return false;
    return true;
}

/* Joins the leading axes that every operand steps through as one. */
static void plan_axes(norm_job *job, const attnkit_layer_norm_args *args)
{
    job->axes[0] = (row_axis){.size = 1};
    job->rank = 1;
    job->rows = 1;
    for (int32_t i = args->x.rank - 2; i >= 0; i--) {
        const row_axis axis = {args->x.shape[i],
                               {args->x.strides[i], args->out.strides[i],
                                ak_present(&args->residual) ? args->residual.strides[i] : 0}};
        row_axis *inner = &job->axes[job->rank - 1];
        job->rows *= axis.size;
        if (inner->size == 1)
            *inner = axis;
        else if (axis.size == 1 || continues(inner, &axis))
            inner->size *= axis.size;
        else
            job->axes[job->rank++] = axis;
    }
}

static ak_grid rows_of(const attnkit_tensor *t, int64_t row_stride)
{
    if (!ak_present(t))
        return (ak_grid){0};
    ak_grid grid = ak_grid_of(t, t->data, 0);
    grid.row_stride = row_stride;
    return grid;
}

static attnkit_status run_norm(const ak_call *call, ak_norm_problem *problem)
{
    AK_TRY(ak_norm_check_memory(problem));
    ak_note_kernel(call->kernels->names.norm);
    const attnkit_layer_norm_args *args = &problem->args;
    if (ak_is_empty(&args->x))
        return ATTNKIT_OK;
    const int64_t width = args->x.shape[args->x.rank - 1];
    norm_job job;
    job.rule =
        (ak_norm_rule){call->kernels, width, 1 / (double)width, args->eps, problem->subtracts_mean};
    plan_axes(&job, args);
    job.grids[X] = rows_of(&args->x, job.axes[0].strides[X]);
    job.grids[OUT] = rows_of(&args->out, job.axes[0].strides[OUT]);
    job.grids[RESIDUAL] = rows_of(&args->residual, job.axes[0].strides[RESIDUAL]);
    job.weight = rows_of(&args->weight, 0);
    job.bias = rows_of(&args->bias, 0);

    const int64_t value_bytes =
        ak_element_bytes(args->x.dtype) + ak_element_bytes(args->out.dtype) +
        (has_residual(&job) ? 2 * ak_element_bytes(args->residual.dtype) : 0);
    const int64_t bytes = ak_size_mul(job.rows * width, value_bytes);
    const bool is_dense = ak_rows_are_dense(&args->x) && ak_rows_are_dense(&args->out) &&
                          (!has_residual(&job) || ak_rows_are_dense(&args->residual));
    /* A transposed operand needs many rows at once, to use the whole of each line. */
    job.rows_per_batch = is_dense ? ak_clamp(ak_quotient(BATCH_VALUES, width), 1, AK_NORM_MAX_ROWS)
                                  : AK_NORM_MAX_ROWS;
    job.prefetches = is_dense && bytes >= PREFETCH_CALL_BYTES && width <= PREFETCH_ROW_VALUES;
    /* In place, each line of the output is in the cache already. */
    job.streams = is_dense && bytes >= AK_STREAM_BYTES && args->out.data != args->x.data &&
                  call->kernels->layout->stream;
    const int32_t workers = ak_workers_for(
        call, ak_size_add(ak_size_mul(bytes, AK_WORK_PER_BYTE), ak_size_mul(job.rows, ROW_WORK)));
    job.rows_per_task =
        workers > 1 ? ak_parts_of(job.rows, (int64_t)workers * TASKS_PER_WORKER) : job.rows;
    ak_parallel_for(call, workers, norm_task, &job, ak_parts_of(job.rows, job.rows_per_task));
    return ATTNKIT_OK;
}

static attnkit_status run_rms_norm(const ak_call *call, const void *given)
{
    ak_norm_problem problem;
    AK_TRY(ak_read_rms_norm(&problem, given));
    return run_norm(call, &problem);
}

static attnkit_status run_layer_norm(const ak_call *call, const void *given)
{
    ak_norm_problem problem;
    AK_TRY(ak_read_layer_norm(&problem, given));
    return run_norm(call, &problem);
}

attnkit_status attnkit_rms_norm(attnkit_context *context, const attnkit_rms_norm_args *args)
{
    return ak_call_run(context, run_rms_norm, args);
}

attnkit_status attnkit_layer_norm(attnkit_context *context, const attnkit_layer_norm_args *args)
{
    return ak_call_run(context, run_layer_norm, args);
}

attnkit_status attnkit_rms_norm_supported(const attnkit_context *context,
                                          const attnkit_rms_norm_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return ak_read_rms_norm(&(ak_norm_problem){0}, args);
}

attnkit_status attnkit_layer_norm_supported(const attnkit_context *context,
                                            const attnkit_layer_norm_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return ak_read_layer_norm(&(ak_norm_problem){0}, args);
}
