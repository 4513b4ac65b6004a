/* Rounding all of `a` into shared scratch, in a phase before the blocks run. */
#include "ops/gemm/rows.h"

int64_t ak_gemm_distinct_rows(const ak_gemm_problem *p)
{
    int64_t rows = 1;
    for (int32_t axis = 0; axis < p->axes.rank; axis++)
        rows *= p->a.strides[axis] ? p->axes.shape[axis] : 1;
    return rows;
}

static int64_t rounded_row_bytes(const ak_gemm_problem *p, const ak_gemm_kernel *kernel)
{
    return ak_size_mul(ak_ceil_div(p->matrix.depth, AK_GEMM_SLICE), kernel->a_bytes);
}

int64_t ak_gemm_rounded_bytes(const ak_gemm_problem *p, const ak_gemm_kernel *kernel)
{
    return ak_size_mul(ak_gemm_distinct_rows(p), rounded_row_bytes(p, kernel));
}

/* A task rounds a tile of rows over this much of K. */
#define ROUNDED_DEPTH (4 * AK_GEMM_SLICE)

typedef struct {
    const ak_gemm_plan *plan;
    ak_gemm_axes axes; /* the problem's, all as rows, with a size of 1 where `a` is broadcast */
    int64_t rows, row_bytes, tasks_in_tile;
} rounding_job;

static void round_tile(void *opaque, int64_t task, int32_t worker)
{
    const rounding_job *job = opaque;
    const ak_gemm_plan *plan = job->plan;
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_block block = ak_gemm_block_for_worker(plan, plan->cuts, worker);
    const int64_t row = task / job->tasks_in_tile * AK_GEMM_TILE_ROWS;
    const int64_t first = task % job->tasks_in_tile * ROUNDED_DEPTH;
    const int64_t end = ak_min(first + ROUNDED_DEPTH, p->matrix.depth);
    ak_gemm_row_list list;
    list.count = ak_min(AK_GEMM_TILE_ROWS, job->rows - row);
    for (int64_t k = first; k < end; k += AK_GEMM_SLICE) {
        char *to =
            plan->shared + row * job->row_bytes + k / AK_GEMM_SLICE * plan->rounded_for->a_bytes;
        list.format = ak_gemm_format_of_slice(&p->a, k, end);
        ak_gemm_list_rows(list.rows, &job->axes, &p->a, 0, row, list.count, k);
        ak_gemm_round_rows(&block, plan->rounded_for, to, job->row_bytes, &list);
    }
}

void ak_gemm_round_beforehand(const ak_call *call, ak_gemm_plan *plan, const ak_gemm_kernel *kernel)
{
    enum { WORK_PER_VALUE = 16 };
    const ak_gemm_problem *p = plan->problem;
    rounding_job job = {plan, p->axes, ak_gemm_distinct_rows(p), rounded_row_bytes(p, kernel),
                        ak_ceil_div(p->matrix.depth, ROUNDED_DEPTH)};
    job.axes.batch_rank = 0;
    plan->rounded_for = kernel;
    plan->rounded.data = plan->shared;
    plan->rounded.strides[AK_GEMM_LAST] = kernel->a_bytes;
    int64_t stride = job.row_bytes;
    for (int32_t axis = job.axes.rank - 1; axis >= 0; stride *= job.axes.shape[axis--]) {
        const bool repeats = p->a.strides[axis] == 0;
        plan->rounded.strides[axis] = repeats ? 0 : stride;
        job.axes.shape[axis] = repeats ? 1 : job.axes.shape[axis];
    }
    ak_parallel_for(call, ak_workers_for(call, job.rows * p->matrix.depth * WORK_PER_VALUE),
                    round_tile, &job, ak_ceil_div(job.rows, AK_GEMM_TILE_ROWS) * job.tasks_in_tile);
}
