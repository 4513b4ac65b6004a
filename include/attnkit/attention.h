/* Softmax attention: prefill, decode, and ragged, paged and quantised batches.
 *
 *   s_j  = scale * q.k_j
 *   s_j  = softcap * tanh(s_j / softcap)                        if softcap is set
 *   s_j += mask_j - alibi_slope * |p - j|                       p = q_offset + the query's index
 *   out  = sum_j e^s_j v_j / (sum_j e^s_j + e^sink)             over the visible keys j
 *
 * What a hidden key or value holds has no effect. docs/attention.md has the full rules. */
#ifndef ATTNKIT_ATTENTION_H
#define ATTNKIT_ATTENTION_H

#include "attnkit/context.h"
#include "attnkit/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ATTNKIT_MAX_HEAD_SIZE 16384
#define ATTNKIT_MAX_LENGTH INT32_MAX            /* of a batch, head or token axis */
#define ATTNKIT_MAX_Q_OFFSET (INT64_C(1) << 60) /* in either direction */

/* "Float" is f32, f16 or bf16, and "index" is i32 or i64, chosen per tensor. N is the number of
 * sequences: B, unless q_starts is given. All but q, k, v and out may be left zero. */
typedef struct attnkit_attention_args {
    uint64_t struct_size;

    attnkit_tensor q;   /* [B,Hq,Lq,Dk] float */
    attnkit_tensor k;   /* [B,Hkv,Lk,Dk] float, q8_0 or q4_0 */
    attnkit_tensor v;   /* [B,Hkv,Lk,Dv] float, q8_0 or q4_0 */
    attnkit_tensor out; /* [B,H,Lq,Dv] float; 0 for a query that sees no key */
    attnkit_tensor lse; /* [B,H,Lq] f32: receives the natural log of the denominator */

    /* [B,H,Lq,Lk] bool (true keeps) or float (added; -inf hides). Leading axes may be left out,
     * and any axis may be 1. If tiled, batch and heads may be any divisor, indexed modulo. */
    attnkit_tensor mask;
    attnkit_tensor kv_lens;      /* [N] index: keys at or past it are never read */
    attnkit_tensor q_offsets;    /* [N] index: q_offset for each sequence */
    attnkit_tensor alibi_slopes; /* [H] float */
    attnkit_tensor sinks;        /* [H] float: a logit that takes weight but has no value */

    /* [N+1] index, from 0 to Lq: B is 1, and sequence n owns query rows starts[n]..starts[n+1]. */
    attnkit_tensor q_starts;
    /* [N+1] index, anywhere from 0 to Lk: the same for the rows of k and v. */
    attnkit_tensor kv_starts;
    /* [N,max_pages] index, with kv_lens: k and v are pools [pages,Hkv,page_size,D]. */
    attnkit_tensor page_table;

    /* Position of each sequence's first query. The default, kv_len - q_len, lines the last query
     * up with the last key. It is refused as ambiguous where kv_lens leaves fewer keys than
     * queries. A given offset needs has_q_offset. */
    int64_t q_offset;
    int64_t window;       /* if not 0, visible keys have p - j < window */
    int64_t window_ahead; /* if not 0, visible keys have j - p < window_ahead */
    float scale;          /* the default is Dk^-0.5; set has_scale to mean 0 */
    float softcap;
    int32_t head_mapping; /* an attnkit_head_mapping; tiled applies to the batch axis too */
    bool causal;          /* visible keys have j <= p */
    bool invert_scale;    /* divide by a given scale */
    bool has_scale;       /* use scale even if it is 0 */
    bool has_q_offset;    /* use q_offset; without this it must be 0 */

    int32_t precision;   /* an attnkit_precision: the error that QK and PV may have */
    uint8_t reserved[4]; /* zeros */
} attnkit_attention_args;

/* `out` and `lse` must overlap no other argument. On one ISA, a sequence's bits do not depend on
 * the threads, on the other sequences or on where its pages lie. */
ATTNKIT_API attnkit_status attnkit_attention(attnkit_context *context,
                                             const attnkit_attention_args *args);

/* The status and message that the call would give for its shapes, dtypes and options. Reads no
 * data or index, so data may be null. */
ATTNKIT_API attnkit_status attnkit_attention_supported(const attnkit_context *context,
                                                       const attnkit_attention_args *args);

/* Workspace bytes that serve this call on this context, and every call whose sizes and N are no
 * larger, whatever its options, dtypes and strides. Reads shapes only: data may be null. */
ATTNKIT_API attnkit_status attnkit_attention_workspace_size(const attnkit_context *context,
                                                            const attnkit_attention_args *args,
                                                            size_t *size);

#ifdef __cplusplus
}
#endif

#endif
