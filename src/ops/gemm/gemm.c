/* GEMM's entry points. */
#include "core/error.h"
#include "ops/gemm/experts.h"
#include "ops/gemm/matrix.h"
#include "ops/gemm/plan.h"

static attnkit_status run_one_product(const ak_call *call, const ak_gemm_problem *p)
{
    /* Other cores fetch these, a line at a time. */
    _Alignas(AK_CACHE_LINE) ak_gemm_plan plan;
    _Alignas(AK_CACHE_LINE) ak_gemm_cut cut;
    ak_gemm_start_plan(&plan, p, call);
    cut.matrix = p->matrix;
    cut.rows = p->rows;
    cut.first_pick = 0;
    plan.cuts = &cut;
    plan.cut_count = 1;
    ak_gemm_finish_plan(&plan, call);
    const int32_t slots = plan.workers > 1 ? call->executor.threads : 1;
    const int64_t own_bytes = ak_gemm_worker_bytes(&plan.sizes) * slots;
    AK_TRY(ak_call_scratch(call, own_bytes + plan.lent * slots, &plan.scratch));
    plan.shared = plan.scratch + own_bytes;
    ak_note_kernel(cut.kernel->head.name);
    if (cut.shares_a)
        ak_gemm_round_beforehand(call, &plan, cut.kernel);
    ak_gemm_run_plan(call, &plan);
    return ATTNKIT_OK;
}

static attnkit_status run_gemm(const ak_call *call, const void *given)
{
    const attnkit_gemm_args *args = given;
    attnkit_gemm_args copy;
    _Alignas(AK_CACHE_LINE) ak_gemm_problem problem;
    AK_TRY(ak_gemm_read_args(&args, &copy));
    AK_TRY(ak_gemm_check_forms(&problem, args, call->kernels));
    AK_TRY(ak_gemm_check_memory(&problem));
    if (ak_is_empty(&problem.out)) {
        ak_note_kernel(call->kernels->names.gemm);
        return ATTNKIT_OK;
    }
    ak_gemm_arrange(&problem);
    return ak_present(&problem.b_index) ? ak_gemm_run_experts(call, &problem)
                                        : run_one_product(call, &problem);
}

attnkit_status attnkit_gemm(attnkit_context *context, const attnkit_gemm_args *args)
{
    return ak_call_run(context, run_gemm, args);
}

attnkit_status attnkit_gemm_supported(const attnkit_context *context, const attnkit_gemm_args *args)
{
    ak_call call;
    attnkit_gemm_args copy;
    ak_gemm_problem problem;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_gemm_read_args(&args, &copy));
    return ak_gemm_check_forms(&problem, args, call.kernels);
}

attnkit_status attnkit_gemm_out_form(const attnkit_context *context, const attnkit_gemm_args *args,
                                     attnkit_tensor *form)
{
    ak_call call;
    attnkit_gemm_args copy;
    ak_gemm_problem problem;
    attnkit_tensor product;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_gemm_read_args(&args, &copy));
    AK_TRY(ak_gemm_check_factors(&problem, args, call.kernels, &product));
    AK_TRY(ak_check_form("out", &product, AK_FLOATS, AK_ANY_RANK));
    if (!form)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "form: is null");
    *form = attnkit_tensor_view(NULL, product.dtype, product.rank, product.shape, NULL);
    return ATTNKIT_OK;
}

attnkit_status attnkit_gemm_workspace_size(const attnkit_context *context,
                                           const attnkit_gemm_args *args, size_t *size)
{
    ak_call call;
    attnkit_gemm_args copy;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(ak_gemm_read_args(&args, &copy));
    AK_TRY(ak_gemm_check_matrix("out", &args->out, AK_FLOATS));

    /* Transposes let any size play any part, and a shared `b` turns the batch into rows. */
    const int64_t *out = args->out.shape + args->out.rank - 2;
    const int64_t depth = ak_max(args->a.shape[args->a.rank - 1], args->a.shape[args->a.rank - 2]);
    int64_t batch = 1;
    for (int32_t axis = 0; axis < args->out.rank - 2; axis++)
        batch = ak_size_mul(batch, ak_max(args->out.shape[axis], 1));
    const int64_t extent = ak_size_mul(batch, ak_max(depth, ak_max(out[0], out[1])));
    const ak_gemm_scratch sizes = ak_gemm_scratch_for(call.kernels->gemm, extent);
    const int64_t shared =
        ak_present(&args->b_index) ? ak_gemm_expert_bytes(ak_size_mul(batch, out[0]), depth) : 0;
    return ak_workspace_size(ak_gemm_worker_bytes(&sizes) * call.executor.threads + shared, size);
}
