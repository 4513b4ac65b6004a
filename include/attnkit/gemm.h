/* Matrix products with a fused epilogue, and weights packed for them.
 *
 *   out = epilogue(alpha * a @ b + beta * bias)
 *
 * docs/gemm.md has the full rules. */
#ifndef ATTNKIT_GEMM_H
#define ATTNKIT_GEMM_H

#include "attnkit/context.h"
#include "attnkit/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ATTNKIT_MAX_EPILOGUE_STEPS 32

/* What a step does to the current value x. */
typedef enum attnkit_step_op {
    /* With y, the step's tensor if it has one, and else its scalar. */
    ATTNKIT_STEP_ADD = 1,
    ATTNKIT_STEP_SUB = 2, /* x - y */
    ATTNKIT_STEP_MUL = 3,
    ATTNKIT_STEP_DIV = 4, /* x / y */
    ATTNKIT_STEP_MAX = 5, /* NaN if either is */
    ATTNKIT_STEP_MIN = 6, /* NaN if either is */
    ATTNKIT_STEP_POW = 7, /* x to the power y */

    /* Of x alone. */
    ATTNKIT_STEP_RELU = 8,
    ATTNKIT_STEP_GELU = 9, /* the erf form */
    ATTNKIT_STEP_GELU_TANH = 10,
    ATTNKIT_STEP_SILU = 11,
    ATTNKIT_STEP_SIGMOID = 12,
    ATTNKIT_STEP_SOFTPLUS = 13,
    ATTNKIT_STEP_TANH = 14,
    ATTNKIT_STEP_EXP = 15,
    ATTNKIT_STEP_ERF = 16,
    ATTNKIT_STEP_FLOOR = 17,

    ATTNKIT_STEP_STORE = 18, /* writes x to the step's tensor, and goes on with x unrounded */
} attnkit_step_op;

/* "add", "gelu_tanh" and so on; "unknown" for the rest. */
ATTNKIT_API const char *attnkit_step_name(attnkit_step_op op);

typedef enum attnkit_step_kind {
    ATTNKIT_STEP_KIND_UNKNOWN = 0, /* no step of this version. Steps count from 1, without gaps. */
    ATTNKIT_STEP_KIND_UNARY = 1,   /* takes no operand */
    ATTNKIT_STEP_KIND_BINARY = 2,  /* reads a tensor or a scalar */
    ATTNKIT_STEP_KIND_OUTPUT = 3,  /* writes a tensor */
} attnkit_step_kind;

ATTNKIT_API attnkit_step_kind attnkit_step_kind_of(attnkit_step_op op);

typedef struct attnkit_epilogue_step {
    int32_t op; /* an attnkit_step_op */
    float scalar;
    /* Float. As y, it broadcasts against `out`, or is `out` and gives its values from before the
     * call. For a store, it has the shape of `out`. */
    attnkit_tensor tensor;
} attnkit_epilogue_step;

/* A right-hand matrix laid out for one kernel. It is read-only, so threads may share it. */
typedef struct attnkit_packed_weights attnkit_packed_weights;

/* "Float" is f32, f16 or bf16, chosen per tensor. The leading axes of a and b are the batch, and
 * broadcast as in NumPy. All but a, out, and one of b and packed_b may be left zero. */
typedef struct attnkit_gemm_args {
    uint64_t struct_size;

    attnkit_tensor a;    /* [...,M,K] float */
    attnkit_tensor b;    /* [...,K,N] float, or with transpose_b any quantised dtype */
    attnkit_tensor out;  /* [...,M,N] float */
    attnkit_tensor bias; /* float: broadcasts against `out`, or is `out`; not read if beta is 0 */

    union {
        const attnkit_packed_weights *packed_b; /* stands in for b */
        uint64_t packed_b_storage;              /* unused: gives 32-bit hosts the same layout */
    };
    union {
        const attnkit_epilogue_step *epilogue; /* run in order, in f32 */
        uint64_t epilogue_storage;             /* unused */
    };
    int32_t epilogue_count;
    uint32_t epilogue_step_size; /* sizeof(attnkit_epilogue_step) */

    float alpha;      /* the default is 1; set has_alpha to mean 0, and then a and b are not read */
    float beta;       /* needs has_beta; the default is 1 */
    bool transpose_a; /* a is [...,K,M] */
    bool transpose_b; /* b is [...,N,K]; with packed_b, it may only restate how that was packed */
    bool has_alpha;   /* use alpha even if it is 0 */
    bool has_beta;    /* use beta */
    int32_t precision; /* an attnkit_precision; with packed_b, none finer than it was packed for */

    /* [...,M] i32 or i64, for a mixture of experts. b is then [E,K,N], and each row of `a` meets
     * the matrix that its entry names. -1 gives a product of zeros. An unnamed matrix is not read.
     */
    attnkit_tensor b_index;
} attnkit_gemm_args;

/* `out` and stored tensors must overlap no other argument, except where an input is `out` itself.
 * On one ISA, the bits do not depend on the threads. With packed_b, a row's bits do not depend on
 * the other rows either, nor on their number or its place among them. */
ATTNKIT_API attnkit_status attnkit_gemm(attnkit_context *context, const attnkit_gemm_args *args);

/* Makes the call's checks of shapes, dtypes and options. The tensors' data may be null. */
ATTNKIT_API attnkit_status attnkit_gemm_supported(const attnkit_context *context,
                                                  const attnkit_gemm_args *args);

/* Sets *form to a contiguous view with null data, a's dtype and the shape that `out` must have.
 * Reads the shapes of a, b and b_index only. */
ATTNKIT_API attnkit_status attnkit_gemm_out_form(const attnkit_context *context,
                                                 const attnkit_gemm_args *args,
                                                 attnkit_tensor *form);

/* Workspace bytes that serve this call on this context, and every call whose sizes are no larger,
 * whatever its options, dtypes and strides. Reads only the shapes of a and out, and whether there
 * is a b_index, which needs more. */
ATTNKIT_API attnkit_status attnkit_gemm_workspace_size(const attnkit_context *context,
                                                       const attnkit_gemm_args *args, size_t *size);

typedef struct attnkit_pack_weights_args {
    uint64_t struct_size;
    attnkit_tensor b;    /* as for attnkit_gemm */
    bool transpose_b;    /* b is [...,N,K] */
    uint8_t reserved[3]; /* must be zero */
    int32_t
        precision; /* an attnkit_precision; it becomes the default of calls with these weights */
} attnkit_pack_weights_args;

/* Bytes that attnkit_pack_weights needs on this context. Makes its checks of shapes, dtypes and
 * options: b's data may be null. */
ATTNKIT_API attnkit_status attnkit_pack_weights_size(const attnkit_context *context,
                                                     const attnkit_pack_weights_args *args,
                                                     size_t *size);

/* Packs b into `size` bytes of the caller's memory, at any alignment, and points *packed into it.
 * The result lasts as long as that memory, needs no destructor, and serves any context of the same
 * ISA and features. It is not a file format: do not copy, move or save it. Needs no workspace. */
ATTNKIT_API attnkit_status attnkit_pack_weights(attnkit_context *context,
                                                const attnkit_pack_weights_args *args, void *memory,
                                                size_t size, const attnkit_packed_weights **packed);

/* Sets *form to a contiguous view with null data, and the dtype and shape that b was given in. */
ATTNKIT_API attnkit_status attnkit_packed_weights_form(const attnkit_packed_weights *packed,
                                                       attnkit_tensor *form);

typedef struct attnkit_unpack_weights_args {
    uint64_t struct_size;
    union {
        const attnkit_packed_weights *packed_b;
        uint64_t packed_b_storage; /* unused: gives 32-bit hosts the same layout */
    };
    attnkit_tensor out; /* the dtype and shape of attnkit_packed_weights_form, with any strides */
} attnkit_unpack_weights_args;

/* Gives b back as it was packed. Only float weights at a precision other than f32 come back
 * rounded, within its class. Needs no workspace. */
ATTNKIT_API attnkit_status attnkit_unpack_weights(attnkit_context *context,
                                                  const attnkit_unpack_weights_args *args);

#ifdef __cplusplus
}
#endif

#endif
