#include "attnkit_op.h"

#include <stdio.h>

static attnkit_dtype dtype_of(enum ggml_type type)
{
    switch (type) {
    case GGML_TYPE_F32: return ATTNKIT_F32;
    case GGML_TYPE_F16: return ATTNKIT_F16;
    case GGML_TYPE_BF16: return ATTNKIT_BF16;
    case GGML_TYPE_Q8_0: return ATTNKIT_Q8_0;
    case GGML_TYPE_Q4_0: return ATTNKIT_Q4_0;
    default: return ATTNKIT_NONE;
    }
}

/* ggml lists its axes innermost first. Its byte strides, quantised ones too, are attnkit's. */
static attnkit_tensor view_of(const struct ggml_tensor *t)
{
    int64_t shape[4], strides[4];
    for (int axis = 0; axis < 4; axis++) {
        shape[axis] = t->ne[3 - axis];
        strides[axis] = (int64_t)t->nb[3 - axis];
    }
    return attnkit_tensor_view(t->data, dtype_of(t->type), 4, shape, strides);
}

/* The call for KV heads first <= h < end, and for the query heads that read them. */
static attnkit_attention_args slice_args(const struct ggml_tensor *node, const attnkit_op *op,
                                         int64_t first, int64_t end)
{
    const struct ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2];
    const struct ggml_tensor *mask = node->src[3];
    const int64_t group = q->ne[2] / k->ne[2];
    const attnkit_tensor out = attnkit_tensor_transpose(view_of(node), 1, 2); /* token-major */
    attnkit_attention_args args = {
        .struct_size = sizeof args,
        .q = attnkit_tensor_slice(view_of(q), 1, first * group, end * group),
        .k = attnkit_tensor_slice(view_of(k), 1, first, end),
        .v = attnkit_tensor_slice(view_of(v), 1, first, end),
        .out = attnkit_tensor_slice(out, 1, first * group, end * group),
        .scale = op->scale,
        .has_scale = true,
        .softcap = op->softcap,
    };
    if (mask) {
        /* A ggml mask may be padded with spare rows. */
        args.mask = attnkit_tensor_slice(view_of(mask), 2, 0, q->ne[1]);
        if (mask->ne[2] > 1)
            args.mask = attnkit_tensor_slice(args.mask, 1, first * group, end * group);
    }
    return args;
}

static attnkit_status attend(attnkit_op_worker *worker, const attnkit_attention_args *args)
{
    if (!worker->context) {
        const attnkit_context_options options = {.struct_size = sizeof options, .threads = 1};
        const attnkit_status status = attnkit_context_create(&options, &worker->context);
        if (status != ATTNKIT_OK)
            return status;
    }
    return attnkit_attention(worker->context, args);
}

/* ggml calls this on each of its threads. */
static void compute(struct ggml_tensor *node, int thread, int threads, void *user_data)
{
    attnkit_op *op = user_data;
    const int64_t kv_heads = node->src[1]->ne[2];
    const int64_t sharers = threads < ATTNKIT_OP_MAX_THREADS ? threads : ATTNKIT_OP_MAX_THREADS;
    const int64_t first = kv_heads * thread / sharers;
    const int64_t end = kv_heads * (thread + 1) / sharers;
    if (thread >= sharers || first == end)
        return;
    attnkit_op_worker *worker = &op->workers[thread];
    const attnkit_attention_args args = slice_args(node, op, first, end);
    if (attend(worker, &args) != ATTNKIT_OK)
        (void)snprintf(worker->error, sizeof worker->error, "%s", attnkit_last_error());
}

struct ggml_tensor *attnkit_op_attention(struct ggml_context *ggml, attnkit_op *op,
                                         struct ggml_tensor *q, struct ggml_tensor *k,
                                         struct ggml_tensor *v, struct ggml_tensor *mask)
{
    /* Slicing would hide these from attnkit's own checks. ggml's operators assert likewise. */
    GGML_ASSERT(q->ne[2] % k->ne[2] == 0 && v->ne[2] == k->ne[2]);
    struct ggml_tensor *sources[] = {q, k, v, mask};
    return ggml_custom_4d(ggml, GGML_TYPE_F32, v->ne[0], q->ne[2], q->ne[1], q->ne[3], sources,
                          mask ? 4 : 3, compute, GGML_N_TASKS_MAX, op);
}

const char *attnkit_op_error(const attnkit_op *op)
{
    for (int thread = 0; thread < ATTNKIT_OP_MAX_THREADS; thread++)
        if (op->workers[thread].error[0])
            return op->workers[thread].error;
    return NULL;
}

void attnkit_op_free(attnkit_op *op)
{
    for (int thread = 0; thread < ATTNKIT_OP_MAX_THREADS; thread++)
        attnkit_context_destroy(op->workers[thread].context);
}
