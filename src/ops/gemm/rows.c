/* Bringing a block's rows of `a` into scratch, in the form that its kernel takes. */
#include "core/row_kernels.h"
#include "ops/gemm/block.h"

/* Rows of one slice, from the caller's storage. */
typedef struct {
    char *rows[AK_GEMM_TILE_ROWS];
    int64_t count;
    ak_row_format format;
} row_list;

static void load_floats(const ak_gemm_block *block, char *to, const row_list *list)
{
    block->plan->kernels->row->load((float *)to, AK_GEMM_A_PITCH, (const char *const *)list->rows,
                                    list->count, &list->format);
}

/* Rows are `pitch` bytes apart in `to`. */
static void round_rows(const ak_gemm_block *block, const ak_gemm_kernel *kernel, char *to,
                       int64_t pitch, const row_list *list)
{
    const bool in_place =
        list->format.dtype == ATTNKIT_F32 && ak_row_format_is_dense(&list->format);
    if (!in_place)
        load_floats(block, block->kernel_scratch, list);
    for (int64_t i = 0; i < list->count; i++) {
        const char *row = in_place ? list->rows[i] : block->kernel_scratch + i * AK_GEMM_A_BYTES;
        kernel->round_a(to + i * pitch, (const float *)row, list->format.width,
                        block->plan->problem->matrix.dtype);
    }
}

static ak_row_format format_of_slice(const attnkit_tensor *a, int64_t first, int64_t end)
{
    return (ak_row_format){a->dtype, ak_min(AK_GEMM_SLICE, end - first), a->strides[AK_GEMM_LAST]};
}

static void copy_rounded_rows(const ak_gemm_block *block, int64_t first, int64_t end)
{
    const int64_t a_bytes = block->cut->kernel->a_bytes;
    for (int64_t row = 0; row < block->rows; row++) {
        char *from;
        ak_gemm_list_block_rows(&from, block, &block->plan->rounded, row, 1, first / AK_GEMM_SLICE);
        char *to = block->a + row * a_bytes;
        for (int64_t k = first; k < end; k += AK_GEMM_SLICE) {
            memcpy(to, from, (size_t)a_bytes);
            from += a_bytes;
            to += block->rows * a_bytes;
        }
    }
}

/* Whether the worker's last block left these rows in scratch. If not, notes that they will be. */
static bool holds_rows(const ak_gemm_block *block)
{
    const ak_gemm_cut *cut = block->cut;
    if (!block->plan->has_notes)
        return false;
    const int64_t wanted = cut->first_pick + block->batch * cut->rows + block->first_row;
    if (cut->keeps_a && block->notes->rows_held == wanted)
        return true;
    block->notes->rows_held = cut->keeps_a ? wanted : -1;
    return false;
}

void ak_gemm_load_a(const ak_gemm_block *block, int64_t first, int64_t end)
{
    const ak_gemm_kernel *kernel = block->cut->kernel;
    const attnkit_tensor *a = &block->plan->problem->a;
    if (holds_rows(block))
        return;
    if (block->plan->rounded_for == kernel) {
        copy_rounded_rows(block, first, end);
        return;
    }
    row_list list;
    for (int64_t row = 0; row < block->rows; row += AK_GEMM_TILE_ROWS) {
        list.count = ak_min(AK_GEMM_TILE_ROWS, block->rows - row);
        char *to = block->a + row * kernel->a_bytes;
        for (int64_t k = first; k < end; k += AK_GEMM_SLICE, to += block->rows * kernel->a_bytes) {
            list.format = format_of_slice(a, k, end);
            ak_gemm_list_block_rows(list.rows, block, a, row, list.count, k);
            if (kernel->round_a)
                round_rows(block, kernel, to, kernel->a_bytes, &list);
            else
                load_floats(block, to, &list);
        }
    }
}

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
    row_list list;
    list.count = ak_min(AK_GEMM_TILE_ROWS, job->rows - row);
    for (int64_t k = first; k < end; k += AK_GEMM_SLICE) {
        char *to =
            plan->shared + row * job->row_bytes + k / AK_GEMM_SLICE * plan->rounded_for->a_bytes;
        list.format = format_of_slice(&p->a, k, end);
        ak_gemm_list_rows(list.rows, &job->axes, &p->a, 0, row, list.count, k);
        round_rows(&block, plan->rounded_for, to, job->row_bytes, &list);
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
