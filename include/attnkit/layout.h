/* Layout: copies between views, QKV splits and head transforms.
 *
 * Every operator here takes any dtype and any strides. Between tensors of one dtype, and without a
 * bias, every bit is kept. Float dtypes (f32, f16, bf16) also convert to each other, rounding to
 * nearest even. A bias is a float tensor too, and is added in f32. None needs a workspace.
 *
 * docs/layout.md has the full rules. */
#ifndef ATTNKIT_LAYOUT_H
#define ATTNKIT_LAYOUT_H

#include "attnkit/context.h"
#include "attnkit/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct attnkit_copy_args {
    uint64_t struct_size;
    attnkit_tensor x;    /* any rank */
    attnkit_tensor bias; /* optional: broadcasts against x, as in NumPy */
    attnkit_tensor out;  /* x's shape; may be the same view as x or as bias */
} attnkit_copy_args;

/* out = x + bias. Without a bias, it also decodes any quantised x to floats, and encodes floats to
 * q8_0 or q4_0 as attnkit_kv_append does. */
ATTNKIT_API attnkit_status attnkit_copy(attnkit_context *context, const attnkit_copy_args *args);

/* A size left 0 is read from the outputs' shapes. One that is given must agree with them. */
typedef struct attnkit_split_qkv_args {
    uint64_t struct_size;
    attnkit_tensor packed; /* [rows, q_dim + k_dim + v_dim] */
    attnkit_tensor q;      /* out: [rows, q_dim] */
    attnkit_tensor k;      /* out: [rows, k_dim] */
    attnkit_tensor v;      /* out: [rows, v_dim] */
    int64_t q_dim, k_dim, v_dim;
} attnkit_split_qkv_args;

/* Cuts each packed row in three, before or after a recurrent block's convolution. */
ATTNKIT_API attnkit_status attnkit_split_qkv(attnkit_context *context,
                                             const attnkit_split_qkv_args *args);

typedef struct attnkit_split_qkv_backward_args {
    uint64_t struct_size;
    attnkit_tensor dq;  /* [rows, q_dim] */
    attnkit_tensor dk;  /* [rows, k_dim] */
    attnkit_tensor dv;  /* [rows, v_dim] */
    attnkit_tensor out; /* [rows, q_dim + k_dim + v_dim]; overwritten, not added to */
} attnkit_split_qkv_backward_args;

/* Joins the three gradients: the adjoint of attnkit_split_qkv, and its inverse. */
ATTNKIT_API attnkit_status attnkit_split_qkv_backward(attnkit_context *context,
                                                      const attnkit_split_qkv_backward_args *args);

/* A size left 0 is read from the outputs' shapes. One that is given must agree with them. */
typedef struct attnkit_split_qkv_heads_args {
    uint64_t struct_size;
    attnkit_tensor packed; /* [rows, q_dim + k_dim + v_dim] */
    attnkit_tensor q;      /* out: [heads, rows, q_dim / heads] */
    attnkit_tensor k;      /* out: [kv_heads, rows, k_dim / kv_heads] */
    attnkit_tensor v;      /* out: [kv_heads, rows, v_dim / kv_heads] */
    int64_t q_dim, k_dim, v_dim;
    int64_t heads, kv_heads;
    /* A row holds, for each KV head, its queries, its key and its value (Falcon, GPT-NeoX), and
     * kv_heads divides heads. Otherwise it holds all queries, all keys, then all values. */
    bool per_group;
    uint8_t reserved[7]; /* must be zero */
} attnkit_split_qkv_heads_args;

/* Cuts each packed row into head-major q, k and v. */
ATTNKIT_API attnkit_status attnkit_split_qkv_heads(attnkit_context *context,
                                                   const attnkit_split_qkv_heads_args *args);

typedef struct attnkit_transform_0213_args {
    uint64_t struct_size;
    attnkit_tensor x;   /* [B,S,H*D] */
    attnkit_tensor out; /* [B,H,S,D] */
    int64_t heads;      /* H; 0 reads it from out */
} attnkit_transform_0213_args;

/* Token-major to head-major. */
ATTNKIT_API attnkit_status attnkit_transform_0213(attnkit_context *context,
                                                  const attnkit_transform_0213_args *args);

typedef struct attnkit_bias_add_transform_20314_args {
    uint64_t struct_size;
    attnkit_tensor x;    /* [B,S,C,H,D] */
    attnkit_tensor bias; /* [C,H,D]; optional */
    attnkit_tensor out;  /* [C,B,H,S,D] */
} attnkit_bias_add_transform_20314_args;

/* Adds a fused projection's bias and makes each of its C parts head-major. */
ATTNKIT_API attnkit_status attnkit_bias_add_transform_20314(
    attnkit_context *context, const attnkit_bias_add_transform_20314_args *args);

typedef struct attnkit_transform4d_0213_args {
    uint64_t struct_size;
    attnkit_tensor x;   /* [C,B,H,S,D] */
    attnkit_tensor out; /* [B,S,C,H,D] */
} attnkit_transform4d_0213_args;

/* Head-major back to token-major: with C = 1, the merge of heads after attention. */
ATTNKIT_API attnkit_status attnkit_transform4d_0213(attnkit_context *context,
                                                    const attnkit_transform4d_0213_args *args);

/* Each makes the checks of its operator that need only shapes, dtypes and options, with the same
 * status and message. Data and strides are not looked at. */
ATTNKIT_API attnkit_status attnkit_copy_supported(const attnkit_context *context,
                                                  const attnkit_copy_args *args);
ATTNKIT_API attnkit_status attnkit_split_qkv_supported(const attnkit_context *context,
                                                       const attnkit_split_qkv_args *args);
ATTNKIT_API attnkit_status attnkit_split_qkv_backward_supported(
    const attnkit_context *context, const attnkit_split_qkv_backward_args *args);
ATTNKIT_API attnkit_status attnkit_split_qkv_heads_supported(
    const attnkit_context *context, const attnkit_split_qkv_heads_args *args);
ATTNKIT_API attnkit_status attnkit_transform_0213_supported(
    const attnkit_context *context, const attnkit_transform_0213_args *args);
ATTNKIT_API attnkit_status attnkit_bias_add_transform_20314_supported(
    const attnkit_context *context, const attnkit_bias_add_transform_20314_args *args);
ATTNKIT_API attnkit_status attnkit_transform4d_0213_supported(
    const attnkit_context *context, const attnkit_transform4d_0213_args *args);

#ifdef __cplusplus
}
#endif

#endif
