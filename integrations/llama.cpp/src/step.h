/* A step is a node of ggml's graph that attnkit computes, with any that are fused into it. */
#ifndef GGML_ATTNKIT_STEP_H
#define GGML_ATTNKIT_STEP_H

#include "masks.h"
#include "store.h"
#include "team.h"

enum { MAX_FUSED_STEPS = 4 };

typedef struct {
    team_node call;
    const struct ggml_tensor *node;
    const struct ggml_tensor *out; /* the node, or the last one fused into it */

    /* Of a product. */
    const attnkit_packed_weights *packed;
    struct {
        attnkit_step_op op;
        const struct ggml_tensor *operand; /* or null */
    } epilogue[MAX_FUSED_STEPS];
    int32_t epilogue_count;

    mask_cache *masks; /* of attention */
} step;

/* Each computes a step. With a null context it only says whether it could, and reads no data. */
typedef attnkit_status (*step_fn)(attnkit_context *context, const step *s);
attnkit_status product_step(attnkit_context *context, const step *s);
attnkit_status attention_step(attnkit_context *context, const step *s);
attnkit_status gated_delta_step(attnkit_context *context, const step *s);
attnkit_status gated_linear_step(attnkit_context *context, const step *s);
attnkit_status convolution_step(attnkit_context *context, const step *s);
attnkit_status gated_unit_step(attnkit_context *context, const step *s);

/* Null for an operator that attnkit does not have. */
step_fn step_function(enum ggml_op op);

/* Whether attnkit has the node's operator, with its dtypes and options. */
bool step_is_possible(const struct ggml_tensor *node);

/* GGML_ATTNKIT_ONLY=1, for tests: a node of one of those operators is computed by attnkit or
 * declined, and never passed to ggml. */
bool step_is_forced(void);

static inline bool is_product(const struct ggml_tensor *node)
{
    return node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID;
}

/* Describes the product's first source, if that looks like weights that are worth packing. */
bool product_weights(const struct ggml_tensor *node, weights *w);

/* Whether ggml's own code is faster than attnkit's on plain weights. */
bool product_is_better_left(const struct ggml_tensor *node);

/* What a GLU of two sources does to its first, before it multiplies by the second. Else 0. */
attnkit_step_op gated_unit_activation(const struct ggml_tensor *node);

#endif
