/* FLASH_ATTN_EXT. Its sources are q, k, v, the mask, the sinks and each sequence's cache rows. */
#include <math.h>

#include "step.h"
#include "views.h"

enum { SEQUENCE, HEAD, TOKEN, LAST }; /* attnkit's axes */

/* ggml rounds q to the type of a bf16 or quantised cache, which the f16 class is well within, and
 * keeps f32 otherwise. */
static attnkit_precision precision_of(const struct ggml_tensor *k)
{
    const bool is_rounded = k->type == GGML_TYPE_BF16 || ggml_is_quantized(k->type);
    return is_rounded ? ATTNKIT_PRECISION_F16 : ATTNKIT_PRECISION_F32;
}

static float max_bias_of(const struct ggml_tensor *node) { return ggml_get_op_params_f32(node, 1); }

static float slope_of(const struct ggml_tensor *node, int64_t head)
{
    const float bias = max_bias_of(node);
    const int64_t power = INT64_C(1) << ilogb((double)node->ne[1]);
    const float steps = head < power ? (float)(head + 1) : (float)(head - power) + 0.5F;
    return bias > 0 ? exp2f(-bias * steps / (float)power) : 1;
}

/* The call without its mask and rows. */
static attnkit_attention_args plain_args(const struct ggml_tensor *node)
{
    attnkit_attention_args args = {.struct_size = sizeof args,
                                   .q = view_of(node->src[0], 4),
                                   .k = view_of(node->src[1], 4),
                                   .v = view_of(node->src[2], 4),
                                   .out = attnkit_tensor_transpose(view_of(node, 4), HEAD, TOKEN),
                                   .scale = ggml_get_op_params_f32(node, 0),
                                   .has_scale = true,
                                   .softcap = ggml_get_op_params_f32(node, 2),
                                   .precision = precision_of(node->src[1])};
    if (node->src[4])
        args.sinks = view_of(node->src[4], 1);
    return args;
}

/* The sizes and rows of `count` sequences. A list of rows is a table of pages of one token. */
static void select_keys(attnkit_attention_args *args, const mask_summary *summary, int64_t first,
                        int64_t count)
{
    args->kv_lens = attnkit_tensor_1d(summary->lengths + first, ATTNKIT_I32, count);
    if (summary->is_run) {
        const int64_t start = summary->table[0], end = start + summary->lengths[0];
        args->k = attnkit_tensor_slice(args->k, TOKEN, start, end);
        args->v = attnkit_tensor_slice(args->v, TOKEN, start, end);
    } else if (summary->rows) {
        args->k = attnkit_tensor_transpose(args->k, SEQUENCE, TOKEN);
        args->v = attnkit_tensor_transpose(args->v, SEQUENCE, TOKEN);
        args->page_table = attnkit_tensor_2d(summary->table + first * summary->keys, ATTNKIT_I32,
                                             count, summary->keys);
    }
}

static void set_mask(attnkit_attention_args *args, const mask_summary *summary, attnkit_tensor mask)
{
    args->causal = summary->is_causal;
    if (!summary->is_causal)
        args->mask =
            attnkit_tensor_slice(attnkit_tensor_slice(mask, TOKEN, 0, summary->queries), LAST, 0,
                                 summary->is_run ? summary->lengths[0] : summary->keys);
}

/* Of a cache that neighbours share, on both axes. */
static attnkit_tensor cache_of(attnkit_tensor cache, const attnkit_tensor *q, int64_t sequence,
                               int64_t head)
{
    cache = only(cache, SEQUENCE, sequence / (q->shape[SEQUENCE] / cache.shape[SEQUENCE]));
    return only(cache, HEAD, head / (q->shape[HEAD] / cache.shape[HEAD]));
}

static attnkit_attention_args head_args(const attnkit_attention_args *all, int64_t sequence,
                                        int64_t head)
{
    attnkit_attention_args args = *all;
    args.q = only(only(all->q, SEQUENCE, sequence), HEAD, head);
    args.out = only(only(all->out, SEQUENCE, sequence), HEAD, head);
    args.k = cache_of(all->k, &all->q, sequence, head);
    args.v = cache_of(all->v, &all->q, sequence, head);
    if (all->sinks.dtype != ATTNKIT_NONE)
        args.sinks = only(all->sinks, 0, head);
    return args;
}

/* For what one call cannot say: ALiBi, which in ggml multiplies the mask, holes in the rows, and
 * tensors that are shared in different ways. `summary` is null if there is no mask. */
static attnkit_status attend_by_head(attnkit_context *context, const step *s,
                                     const attnkit_attention_args *all, const mask_summary *summary)
{
    for (int64_t sequence = 0; sequence < all->q.shape[SEQUENCE]; sequence++)
        for (int64_t head = 0; head < all->q.shape[HEAD]; head++) {
            attnkit_attention_args args = head_args(all, sequence, head);
            if (summary) {
                const float *mask =
                    masks_expand(s->masks, s->node, sequence, head, slope_of(s->node, head));
                if (!mask)
                    return ATTNKIT_ERROR_MEMORY;
                select_keys(&args, summary, sequence, 1);
                set_mask(
                    &args, summary,
                    attnkit_tensor_4d(mask, ATTNKIT_F32, 1, 1, summary->queries, summary->keys));
            }
            TRY(attnkit_attention(context, &args));
        }
    return ATTNKIT_OK;
}

static bool broadcasts(int64_t size, int64_t full) { return size == 1 || size == full; }

static bool needs_call_per_head(const struct ggml_tensor *node, const mask_summary *summary)
{
    const struct ggml_tensor *k = node->src[1], *v = node->src[2], *mask = node->src[3];
    if (k->ne[2] != v->ne[2] || !broadcasts(k->ne[3], node->ne[3]) ||
        !broadcasts(v->ne[3], node->ne[3]))
        return true;
    return summary && !summary->is_causal &&
           (max_bias_of(node) > 0 || summary->has_holes || !broadcasts(mask->ne[2], node->ne[1]) ||
            !broadcasts(mask->ne[3], node->ne[3]));
}

attnkit_status attention_step(attnkit_context *context, const step *s)
{
    const struct ggml_tensor *node = s->node, *mask = node->src[3];
    attnkit_attention_args args = plain_args(node);
    if (!context) {
        if (args.k.rank < 0 || args.v.rank < 0 || ggml_is_empty(node->src[1]) ||
            (mask && mask->type != GGML_TYPE_F16))
            return ATTNKIT_ERROR_UNSUPPORTED;
        args = head_args(&args, 0, 0);
        return attnkit_attention_supported(NULL, &args);
    }
    const mask_summary *summary = mask ? masks_summarise(s->masks, node) : NULL;
    if (mask && !summary)
        return ATTNKIT_ERROR_MEMORY;
    if (needs_call_per_head(node, summary))
        return attend_by_head(context, s, &args, summary);
    if (summary) {
        select_keys(&args, summary, 0, summary->sequences);
        set_mask(&args, summary, view_of(mask, 4));
    }
    return attnkit_attention(context, &args);
}
