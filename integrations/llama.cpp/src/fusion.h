/* Folds the elementwise nodes after a product into its epilogue. */
#ifndef GGML_ATTNKIT_FUSION_H
#define GGML_ATTNKIT_FUSION_H

#include "step.h"

/* Whether ggml would compute anything for this node. */
static inline bool is_computed(const struct ggml_tensor *node)
{
    return !ggml_op_is_empty(node->op) && (node->flags & GGML_TENSOR_FLAG_COMPUTE) &&
           !ggml_is_empty(node);
}

/* Extends `s`, the step of node `index`, and returns the index of its last node. `before` is the
 * step that runs just before it, whose last node is `before_index`, or null. */
int32_t fuse(const struct ggml_cgraph *graph, int32_t index, step *s, step *before,
             int32_t before_index);

/* Keeps ggml's allocator from putting a gated unit's result where its product's input is. */
void fusion_keep_inputs(const struct ggml_cgraph *graph,
                        const struct ggml_backend_graph_optimize_params *params);

#endif
