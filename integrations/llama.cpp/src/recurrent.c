/* GATED_DELTA_NET, GATED_LINEAR_ATTN and SSM_CONV. The result of the first two holds the output,
 * and after it the states. */
#include "step.h"
#include "views.h"

enum { SEQUENCE, HEAD, TOKEN, LAST }; /* attnkit's axes */

static attnkit_tensor head_major(attnkit_tensor view)
{
    return attnkit_tensor_transpose(view, HEAD, TOKEN);
}

/* A contiguous view, from float `offset` of the tensor on. */
static attnkit_tensor floats_at(const struct ggml_tensor *t, int64_t offset, int64_t n0, int64_t n1,
                                int64_t n2, int64_t n3)
{
    const float *data = t->data ? (const float *)t->data + offset : NULL;
    return attnkit_tensor_4d(data, dtype_of(t->type), n0, n1, n2, n3);
}

static attnkit_status linear_attention(attnkit_context *context,
                                       const attnkit_linear_attention_args *args)
{
    return context ? attnkit_linear_attention(context, args)
                   : attnkit_linear_attention_supported(NULL, args);
}

/* Part of a tensor of a call with `sequences`, neighbours among which may share it. */
typedef struct {
    int64_t sequences, first_sequence, sequence_count, first_token, end_token;
} part;

static attnkit_tensor sequences_of(attnkit_tensor view, const part *p)
{
    const int64_t first = p->first_sequence / (p->sequences / view.shape[SEQUENCE]);
    return attnkit_tensor_slice(view, SEQUENCE, first, first + p->sequence_count);
}

static attnkit_tensor tokens_of(attnkit_tensor token_major, const part *p)
{
    return attnkit_tensor_slice(sequences_of(head_major(token_major), p), TOKEN, p->first_token,
                                p->end_token);
}

/* Slot s receives the state that is s tokens before the last, and the next call starts from it. */
static attnkit_status delta_rule(attnkit_context *context, const struct ggml_tensor *node, part p)
{
    const struct ggml_tensor *v = node->src[2];
    const int64_t size = v->ne[0], heads = v->ne[1], tokens = v->ne[2];
    const int64_t slot_floats = p.sequences * heads * size * size;
    attnkit_tensor state = view_of(node->src[5], 4);
    for (int64_t slot = MIN(ggml_get_op_params_i32(node, 0), MAX(tokens, 1)); slot-- > 0;) {
        const attnkit_tensor saved =
            floats_at(node, ggml_nelements(v) + slot * slot_floats, p.sequences, heads, size, size);
        p.first_token = p.end_token;
        p.end_token = tokens - slot;
        const attnkit_linear_attention_args args = {
            .struct_size = sizeof args,
            .q = tokens_of(view_of(node->src[0], 4), &p),
            .k = tokens_of(view_of(node->src[1], 4), &p),
            .v = tokens_of(view_of(v, 4), &p),
            .out = tokens_of(floats_at(node, 0, p.sequences, tokens, heads, size), &p),
            .log_decay = tokens_of(view_of(node->src[3], 4), &p),
            .beta = attnkit_tensor_select(tokens_of(view_of(node->src[4], 4), &p), LAST, 0),
            .state_in =
                attnkit_tensor_transpose(sequences_of(state, &p), 2, 3), /* ggml's is Dv x Dk */
            .state_out = attnkit_tensor_transpose(sequences_of(saved, &p), 2, 3),
            .head_mapping = ATTNKIT_HEADS_TILED};
        TRY(linear_attention(context, &args));
        state = saved;
    }
    return ATTNKIT_OK;
}

attnkit_status gated_delta_step(attnkit_context *context, const step *s)
{
    const struct ggml_tensor *node = s->node;
    const int64_t sequences = node->src[2]->ne[3];
    if (ggml_is_empty(node->src[2]))
        return ATTNKIT_ERROR_UNSUPPORTED;
    const bool is_shared = node->src[0]->ne[3] != sequences || node->src[1]->ne[3] != sequences;
    part p = {.sequences = sequences, .sequence_count = is_shared ? 1 : sequences};
    for (; p.first_sequence < sequences; p.first_sequence += p.sequence_count)
        TRY(delta_rule(context, node, p));
    return ATTNKIT_OK;
}

/* The sources are k, v, q, the decay and the state. The sequences are equally long. */
attnkit_status gated_linear_step(attnkit_context *context, const step *s)
{
    const struct ggml_tensor *node = s->node, *k = node->src[0];
    const int64_t size = k->ne[0], heads = k->ne[1], sequences = node->src[4]->ne[1];
    if (sequences == 0 || k->ne[2] % sequences != 0)
        return ATTNKIT_ERROR_UNSUPPORTED;
    const int64_t tokens = k->ne[2] / sequences;
    const attnkit_linear_attention_args args = {
        .struct_size = sizeof args,
        .k = head_major(floats_at(k, 0, sequences, tokens, heads, size)),
        .v = head_major(floats_at(node->src[1], 0, sequences, tokens, heads, size)),
        .q = head_major(floats_at(node->src[2], 0, sequences, tokens, heads, size)),
        .decay = head_major(floats_at(node->src[3], 0, sequences, tokens, heads, size)),
        .out = head_major(floats_at(node, 0, sequences, tokens, heads, size)),
        .state_in = floats_at(node->src[4], 0, sequences, heads, size, size),
        .state_out = floats_at(node, ggml_nelements(k), sequences, heads, size, size),
        .scale = ggml_get_op_params_f32(node, 0),
        .has_scale = true};
    return linear_attention(context, &args);
}

/* The first source is [sequences, channels, state and then tokens]. */
attnkit_status convolution_step(attnkit_context *context, const step *s)
{
    const struct ggml_tensor *node = s->node;
    const attnkit_tensor all = attnkit_tensor_transpose(view_of(node->src[0], 3), 1, 2);
    const int64_t kept = node->src[1]->ne[0] - 1;
    const attnkit_causal_conv_args args = {
        .struct_size = sizeof args,
        .x = attnkit_tensor_slice(all, 1, kept, kept + node->ne[1]),
        .state_in = attnkit_tensor_slice(all, 1, 0, kept),
        .weight = view_of(node->src[1], 2),
        .out = view_of(node, 3)};
    return context ? attnkit_causal_conv(context, &args)
                   : attnkit_causal_conv_supported(NULL, &args);
}
