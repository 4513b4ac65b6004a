/* Linear attention with a recurrent state, and the causal convolution in front of it.
 *
 * For each token, with the state S [Dk,Dv] of one head:
 *   S   = diag(decay) S
 *   u   = beta * (v - S^T k) if beta is given (the delta rule), else v
 *   S   = S + k u^T
 *   out = scale * S^T q
 *
 * docs/linear-attention.md has the full rules. */
#ifndef ATTNKIT_LINEAR_ATTENTION_H
#define ATTNKIT_LINEAR_ATTENTION_H

#include "attnkit/attention.h" /* the limits on sizes */

#ifdef __cplusplus
extern "C" {
#endif

/* "Float" is f32, f16 or bf16, and "index" is i32 or i64, chosen per tensor. N is the number of
 * sequences: B, unless q_starts is given. All but q, k, v and out may be left zero. */
typedef struct attnkit_linear_attention_args {
    uint64_t struct_size;

    attnkit_tensor q;   /* [B,Hq,T,Dk] float; Hq divides Hv or is a multiple of it */
    attnkit_tensor k;   /* [B,Hk,T,Dk] float; Hk divides Hv */
    attnkit_tensor v;   /* [B,Hv,T,Dv] float */
    attnkit_tensor out; /* [B,max(Hq,Hv),T,Dv] float */

    /* Any axis of these three may be 1. Give at most one kind of decay. */
    attnkit_tensor decay;     /* [B,Hv,T,Dk] float: a multiplier */
    attnkit_tensor log_decay; /* [B,Hv,T,Dk] float: its natural log; -inf resets */
    attnkit_tensor beta;      /* [B,Hv,T] float */

    attnkit_tensor state_in;  /* [N,Hv,Dk,Dv] f32; zeros if absent */
    attnkit_tensor state_out; /* [N,Hv,Dk,Dv] f32; may be the same view as state_in */

    /* [N+1] index, from 0 to T: B is 1, and sequence n owns tokens starts[n]..starts[n+1]. */
    attnkit_tensor q_starts;
    /* [N] index, all distinct: the states are pools of any size, and sequence n reads and writes
     * entry slots[n] alone. Needs state_out. With save_slots it only says which entry of state_in
     * each sequence starts from: entries may repeat, and a negative one means zeros. */
    attnkit_tensor state_slots;

    float scale;          /* the default is Dk^-0.5; set has_scale to mean 0 */
    int32_t head_mapping; /* an attnkit_head_mapping */
    bool normalize_qk;    /* first scale q and k by 1 / sqrt(sum of squares + 1e-6) */
    bool has_scale;       /* use scale even if it is 0 */
    uint8_t reserved[6];  /* must be zero */

    /* [B,T] index: state_out is a pool of any size, and all that it receives is the state after
     * token t, in entry save_slots[t], unless that is negative. Saved entries are distinct. If
     * state_out is state_in, a sequence may save over an entry that it alone starts from, but not
     * over another's. */
    attnkit_tensor save_slots;
} attnkit_linear_attention_args;

/* Outputs must overlap no other argument, except that state_out may be state_in. On one ISA, a
 * sequence's bits do not depend on the threads, on the other sequences or on its slot. They are
 * those of separate calls that each end at a saved token. */
ATTNKIT_API attnkit_status attnkit_linear_attention(attnkit_context *context,
                                                    const attnkit_linear_attention_args *args);

/* Makes the call's checks of shapes, dtypes and options, with its status and message. Data may be
 * null, and no index is read. */
ATTNKIT_API attnkit_status attnkit_linear_attention_supported(
    const attnkit_context *context, const attnkit_linear_attention_args *args);

/* Workspace bytes that serve this call on this context, and every call whose sizes are no larger,
 * whatever its T, options, dtypes and strides. Reads shapes only: data may be null. */
ATTNKIT_API attnkit_status attnkit_linear_attention_workspace_size(
    const attnkit_context *context, const attnkit_linear_attention_args *args, size_t *size);

typedef enum attnkit_conv_activation {
    ATTNKIT_CONV_IDENTITY = 0,
    ATTNKIT_CONV_SILU = 1,
} attnkit_conv_activation;

/* out[t,c] = activation(bias[c] + sum_w weight[c,w] * x[t - (W-1) + w, c]), where the state holds
 * the W-1 inputs before x, oldest first. All but x, weight and out may be left zero. */
typedef struct attnkit_causal_conv_args {
    uint64_t struct_size;

    attnkit_tensor x;      /* [B,T,C] float */
    attnkit_tensor weight; /* [C,W] float; W is at least 1 */
    attnkit_tensor out;    /* [B,T,C] float */
    attnkit_tensor bias;   /* [C] float */

    attnkit_tensor state_in;    /* [N,W-1,C] f32; zeros if absent */
    attnkit_tensor state_out;   /* [N,W-1,C] f32; may be the same view as state_in */
    attnkit_tensor q_starts;    /* as for linear attention */
    attnkit_tensor state_slots; /* as for linear attention */

    int32_t activation;  /* an attnkit_conv_activation */
    uint8_t reserved[4]; /* must be zero */

    attnkit_tensor save_slots; /* as for linear attention */
} attnkit_causal_conv_args;

/* The rules on overlap and on the two queries are those of linear attention. On one ISA, the bits
 * do not depend on how a sequence is split over calls either. */
ATTNKIT_API attnkit_status attnkit_causal_conv(attnkit_context *context,
                                               const attnkit_causal_conv_args *args);

ATTNKIT_API attnkit_status attnkit_causal_conv_supported(const attnkit_context *context,
                                                         const attnkit_causal_conv_args *args);

ATTNKIT_API attnkit_status attnkit_causal_conv_workspace_size(const attnkit_context *context,
                                                              const attnkit_causal_conv_args *args,
                                                              size_t *size);

#ifdef __cplusplus
}
#endif

#endif
