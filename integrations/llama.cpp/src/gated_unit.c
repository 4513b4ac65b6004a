/* GLU, which is usually fused into a product. Where it cannot be, as under an adapter, the same
 * epilogue runs on its own, so that the bits are the same. */
#include "step.h"
#include "views.h"

attnkit_step_op gated_unit_activation(const struct ggml_tensor *node)
{
    if (node->op != GGML_OP_GLU || !node->src[1] || node->type != GGML_TYPE_F32)
        return 0;
    switch (ggml_get_glu_op(node)) {
    case GGML_GLU_OP_SWIGLU: return ATTNKIT_STEP_SILU;
    case GGML_GLU_OP_GEGLU: return ATTNKIT_STEP_GELU_TANH;
    case GGML_GLU_OP_GEGLU_ERF: return ATTNKIT_STEP_GELU;
    case GGML_GLU_OP_REGLU: return ATTNKIT_STEP_RELU;
    default: return 0;
    }
}

static attnkit_tensor rows_of(const struct ggml_tensor *t)
{
    return attnkit_tensor_2d(t->data, ATTNKIT_F32, ggml_nrows(t), t->ne[0]);
}

/* A product with K of 0 passes its bias through the epilogue. */
attnkit_status gated_unit_step(attnkit_context *context, const step *s)
{
    const struct ggml_tensor *node = s->node;
    const attnkit_step_op activation = gated_unit_activation(node);
    if (!activation || !ggml_is_contiguous(node->src[0]) || !ggml_is_contiguous(node->src[1]))
        return ATTNKIT_ERROR_UNSUPPORTED;
    const attnkit_epilogue_step epilogue[] = {
        {.op = activation}, {.op = ATTNKIT_STEP_MUL, .tensor = rows_of(node->src[1])}};
    const attnkit_gemm_args args = {.struct_size = sizeof args,
                                    .a = attnkit_tensor_2d(NULL, ATTNKIT_F32, ggml_nrows(node), 0),
                                    .b = attnkit_tensor_2d(NULL, ATTNKIT_F32, 0, node->ne[0]),
                                    .bias = rows_of(node->src[0]),
                                    .out = rows_of(node),
                                    .epilogue = epilogue,
                                    .epilogue_count = 2,
                                    .epilogue_step_size = sizeof epilogue[0]};
    return context ? attnkit_gemm(context, &args) : attnkit_gemm_supported(NULL, &args);
}
