/* MUL_MAT and MUL_MAT_ID. Their first source is attnkit's b, transposed, and their second is a. */
#include <string.h>

#include "buffer.h"
#include "step.h"
#include "views.h"

/* Or an older ggml would refuse the plug-in for this symbol, before it could say what to do. */
#pragma weak ggml_prec_get_src

enum {
    MIN_PACKED_COLUMNS = 32,  /* fewer would be mostly padding */
    MIN_ROWS_TO_REORDER = 32, /* attnkit reorders plain quantised weights in each call */
};

static bool is_indexed(const struct ggml_tensor *node) { return node->op == GGML_OP_MUL_MAT_ID; }
static int64_t matrices_of(const struct ggml_tensor *t) { return t->ne[2] * t->ne[3]; }

/* The coarsest class that is as exact as ggml, which rounds a to 8 bits against quantised weights
 * and to bf16 against bf16 ones, and as exact as the node asks. Sums are always f32 or exact. */
static attnkit_precision precision_of(const struct ggml_tensor *node)
{
    const enum ggml_type type = node->src[0]->type;
    const enum ggml_prec asked = ggml_prec_get_src(node, 1);
    if (asked == GGML_PREC_F32 || !(ggml_is_quantized(type) || type == GGML_TYPE_BF16))
        return ATTNKIT_PRECISION_F32;
    if (asked == GGML_PREC_F16)
        return ATTNKIT_PRECISION_F16;
    if (asked == GGML_PREC_BF16 || type == GGML_TYPE_BF16)
        return ATTNKIT_PRECISION_BF16;
    return ATTNKIT_PRECISION_INT8;
}

/* ggml shares a matrix among neighbours on each of two batch axes. Splitting both, into the
 * matrix and its sharers, makes that NumPy's broadcasting. */
static attnkit_tensor by_matrix(const struct ggml_tensor *t, const struct ggml_tensor *b)
{
    const attnkit_tensor inner =
        attnkit_tensor_split_axis(view_of(t, 4), 1, MIN(t->ne[2], b->ne[2]));
    return attnkit_tensor_split_axis(inner, 0, MIN(t->ne[3], b->ne[3]));
}

static attnkit_tensor b_of(const struct ggml_tensor *node)
{
    const struct ggml_tensor *b = node->src[0];
    if (is_indexed(node))
        return view_of(b, 3);
    return matrices_of(b) == 1 ? view_of(b, 2) : by_matrix(b, b);
}

/* A token's `used` experts read its rows of a modulo their number, which is usually 1 or `used`. */
static bool cycles_rows(const struct ggml_tensor *node)
{
    return node->src[1]->ne[1] != 1 && node->src[1]->ne[1] != node->ne[1];
}

/* The view of a, of out, or of a tensor that broadcasts against out. */
static attnkit_tensor rows_of(const struct ggml_tensor *t, const struct ggml_tensor *node)
{
    if (!is_indexed(node) && matrices_of(node->src[0]) > 1)
        return by_matrix(t, node->src[0]);
    if (!is_indexed(node))
        return view_of(t, matrices_of(node) == 1 ? 2 : 4);
    if (!cycles_rows(node))
        return view_of(t, 3);
    return attnkit_tensor_split_axis(view_of(t, 3), 1, MAX(t->ne[1] / node->src[1]->ne[1], 1));
}

attnkit_status product_step(attnkit_context *context, const step *s)
{
    const struct ggml_tensor *node = s->node;
    attnkit_epilogue_step epilogue[MAX_FUSED_STEPS];
    for (int32_t i = 0; i < s->epilogue_count; i++) {
        epilogue[i] = (attnkit_epilogue_step){.op = s->epilogue[i].op};
        if (s->epilogue[i].operand)
            epilogue[i].tensor = rows_of(s->epilogue[i].operand, node);
    }
    attnkit_gemm_args args = {.struct_size = sizeof args,
                              .a = rows_of(node->src[1], node),
                              .out = rows_of(s->out, node),
                              .packed_b = s->packed,
                              .epilogue = epilogue,
                              .epilogue_count = s->epilogue_count,
                              .epilogue_step_size = sizeof epilogue[0],
                              .transpose_b = true,
                              .precision = precision_of(node)};
    if (!s->packed)
        args.b = b_of(node);
    if (is_indexed(node)) {
        args.b_index = view_of(node->src[2], 2);
        if (cycles_rows(node))
            args.b_index = attnkit_tensor_split_axis(args.b_index, 1, args.out.shape[1]);
        if (args.a.shape[1] == 1)
            args.a = repeated(args.a, 1, args.out.shape[1]);
    }
    return context ? attnkit_gemm(context, &args) : attnkit_gemm_supported(NULL, &args);
}

/* For such a matrix ggml runs a fast transform. */
static bool is_hadamard(const struct ggml_tensor *node)
{
    return !is_indexed(node) && ggml_get_op_params_i32(node, 1) == GGML_HINT_SRC0_IS_HADAMARD;
}

/* A view counts only in a buffer that is known to hold weights: elsewhere it is a cache's. */
bool product_weights(const struct ggml_tensor *node, weights *w)
{
    const struct ggml_tensor *b = node->src[0], *whole = b->view_src ? b->view_src : b;
    store *s = store_of(b);
    const bool is_marked = s && whole->buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
    if (!s || whole->op != GGML_OP_NONE || (whole->flags & GGML_TENSOR_FLAG_INPUT) ||
        (b->view_src && !is_marked) || !ggml_is_contiguous(b) || ggml_is_empty(b) ||
        is_hadamard(node) || (b->ne[1] < MIN_PACKED_COLUMNS && !ggml_is_quantized(b->type)))
        return false;
    *w = (weights){.store = s,
                   .args = {.struct_size = sizeof w->args,
                            .b = b_of(node),
                            .transpose_b = true,
                            .precision = precision_of(node)},
                   .size = ggml_nbytes(b),
                   .is_marked = is_marked,
                   .is_wide_table = ggml_nbytes(b) >= (size_t)ggml_nelements(b) &&
                                    strcmp(b->name, "token_embd.weight") == 0};
    return true;
}

bool product_is_better_left(const struct ggml_tensor *node)
{
    const struct ggml_tensor *b = node->src[0];
    const bool is_thin = ggml_nrows(node) < MIN_ROWS_TO_REORDER * matrices_of(b);
    return is_hadamard(node) ||
           (is_thin && ggml_is_quantized(b->type) && precision_of(node) == ATTNKIT_PRECISION_INT8);
}
