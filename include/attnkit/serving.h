/* What a server calls around attention: rotary embedding, writing to the KV cache, and joining
 * partial results. "Float" is f32, f16 or bf16, and "index" is i32 or i64, chosen per tensor. None
 * of these operators needs a workspace.
 *
 * docs/kv-cache.md has the full rules. */
#ifndef ATTNKIT_SERVING_H
#define ATTNKIT_SERVING_H

#include "attnkit/context.h"
#include "attnkit/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A contiguous cache [B,Hkv,L,D] is a pool with one page of L slots per sequence. Where V is a view
 * into K's rows, leave out both v_cache and v. */
typedef struct attnkit_kv_append_args {
    uint64_t struct_size;
    attnkit_tensor k_cache; /* out: [pages,Hkv,page_size,Dk] float, q8_0 or q4_0 */
    attnkit_tensor v_cache; /* out: [pages,Hkv,page_size,Dv] float, q8_0 or q4_0 */
    attnkit_tensor k;       /* [1,Hkv,T,Dk] float, or k_cache's own dtype */
    attnkit_tensor v;       /* [1,Hkv,T,Dv] float, or v_cache's own dtype */
    attnkit_tensor slots;   /* [T] index: page * page_size + offset; a negative one is skipped */
} attnkit_kv_append_args;

/* Writes token t of k and v to slots[t], converted or quantised, and touches no other slot. A slot
 * that repeats keeps its last token. Quantised bytes are those of ggml's reference encoders. */
ATTNKIT_API attnkit_status attnkit_kv_append(attnkit_context *context,
                                             const attnkit_kv_append_args *args);

typedef struct attnkit_rope_args {
    uint64_t struct_size;
    attnkit_tensor x;   /* [B,H,T,D] float */
    attnkit_tensor cos; /* [P,R/2] float: a row per position, for a rotary width R up to D */
    attnkit_tensor sin; /* [P,R/2] float */
    /* [B,T], or [1,T] or [T] for every sequence; index, each below P. The default is 0..T-1. */
    attnkit_tensor positions;
    attnkit_tensor out;  /* [B,H,T,D] float; may be the same view as x */
    bool interleaved;    /* pair i is channels (2i, 2i + 1), not (i, i + R/2) */
    uint8_t reserved[7]; /* must be zero */
} attnkit_rope_args;

/* Turns each pair (a, b) into (a cos - b sin, b cos + a sin). Channels from R on are copied. */
ATTNKIT_API attnkit_status attnkit_rope(attnkit_context *context, const attnkit_rope_args *args);

typedef struct attnkit_merge_attention_args {
    uint64_t struct_size;
    union {
        const attnkit_tensor *outs; /* `count` views [...,D], float */
        uint64_t outs_storage;      /* unused: gives 32-bit hosts the same layout */
    };
    union {
        const attnkit_tensor *lses; /* `count` views [...], float; -inf marks an empty row */
        uint64_t lses_storage;      /* unused */
    };
    int64_t count;
    attnkit_tensor out; /* [...,D] float; may be the same view as one of outs */
    attnkit_tensor lse; /* [...] f32; optional; may be the same view as one of lses */
} attnkit_merge_attention_args;

/* Joins attention's results over disjoint sets of keys into the result over all of them:
 * out = sum_i w_i outs[i] / sum_i w_i, with w_i = e^(lses[i] - max lses). */
ATTNKIT_API attnkit_status attnkit_merge_attention(attnkit_context *context,
                                                   const attnkit_merge_attention_args *args);

/* Each makes the checks of its operator that need only shapes, dtypes and options, with the same
 * status and message. Data and strides are not looked at. */
ATTNKIT_API attnkit_status attnkit_kv_append_supported(const attnkit_context *context,
                                                       const attnkit_kv_append_args *args);
ATTNKIT_API attnkit_status attnkit_rope_supported(const attnkit_context *context,
                                                  const attnkit_rope_args *args);
ATTNKIT_API attnkit_status attnkit_merge_attention_supported(
    const attnkit_context *context, const attnkit_merge_attention_args *args);

#ifdef __cplusplus
}
#endif

#endif
