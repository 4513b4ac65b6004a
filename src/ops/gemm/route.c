/* All of a product's plan that fixes its bits, and an estimate of its work. */
#include "ops/gemm/matrix.h"
#include "ops/gemm/plan.h"

/* An f32 sum loses up to 2^-24 of itself at each addition. These many parts, after the additions
 * within one, stay inside the documented 3e-5. */
#define MOST_PARTS_IN_F32 INT64_C(256)
#define MOST_SLICES_IN_F32 INT64_C(128)

/* The stretch of a matrix with too few columns for many workers, so that they share out K. */
#define SHORT_STRETCH INT64_C(8192)

/* Per column: a multiply-add for each row, the bytes of `b`, and those of each step. */
static int64_t estimate_work(const ak_gemm_problem *p, const ak_gemm_cut *cut)
{
    const ak_gemm_source *b = &cut->matrix;
    const int64_t bytes = ak_elements(b->dtype, b->depth) * ak_element_bytes(b->dtype);
    const int64_t per_row =
        b->depth + (1 + p->step_count) * (int64_t)sizeof(float) * AK_WORK_PER_BYTE;
    const int64_t per_column =
        ak_size_add(ak_size_mul(cut->rows, per_row), bytes * AK_WORK_PER_BYTE);
    const int64_t panel_width = cut->kernel->panel_width;
    return ak_size_mul(ak_size_mul(p->batches, ak_gemm_parts(b->width, panel_width) * panel_width),
                       per_column);
}

/* Packed weights have one stretch for any number of rows, and a symmetric kernel's for any width
 * too. A kernel that rounds `a` keeps its rows only while K is one stretch. */
static int64_t stretch_for(const ak_gemm_cut *cut)
{
    const ak_gemm_source *b = &cut->matrix;
    const int64_t longest = MOST_SLICES_IN_F32 * AK_GEMM_SLICE;
    const bool is_deep = b->depth > (cut->kernel->round_a ? longest : 2 * SHORT_STRETCH) &&
                         b->depth / 8 > b->width && !cut->kernel->is_symmetric;
    return ak_min(MOST_PARTS_IN_F32 * cut->route.depth, is_deep ? SHORT_STRETCH : longest);
}

void ak_gemm_choose_route(const ak_gemm_plan *plan, ak_gemm_cut *cut)
{
    const ak_gemm_problem *p = plan->problem;
    const ak_gemm_source *b = &cut->matrix;
    cut->kernel = p->kernel ? p->kernel : ak_gemm_choose(plan->kernels, p->precision, b, cut->rows);
    cut->route = cut->kernel->route(b, cut->rows);
    cut->slice_bytes = b->is_packed ? cut->kernel->layout(b->dtype, b->depth).slice_bytes
                                    : ak_elements(b->dtype, AK_GEMM_SLICE) * b->k_stride;
    cut->stretch = stretch_for(cut);
    const bool has_one_pitch =
        plan->picks ? cut->rows == 1 : p->axes.rank == p->axes.batch_rank + 1;
    cut->writes_directly = p->step_count == 0 && p->out.dtype == ATTNKIT_F32 &&
                           p->out.strides[AK_GEMM_LAST] == sizeof(float) && has_one_pitch &&
                           b->depth > 0 && b->depth <= cut->stretch;
    cut->work = estimate_work(p, cut);
}
