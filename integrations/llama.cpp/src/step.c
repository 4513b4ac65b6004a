#include "step.h"

#include <stdlib.h>
#include <string.h>

step_fn step_function(enum ggml_op op)
{
    switch (op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID: return product_step;
    case GGML_OP_FLASH_ATTN_EXT: return attention_step;
    case GGML_OP_GATED_DELTA_NET: return gated_delta_step;
    case GGML_OP_GATED_LINEAR_ATTN: return gated_linear_step;
    case GGML_OP_SSM_CONV: return convolution_step;
    case GGML_OP_GLU: return gated_unit_step;
    default: return NULL;
    }
}

bool step_is_possible(const struct ggml_tensor *node)
{
    const step_fn function = step_function(node->op);
    if (!function || ggml_is_empty(node))
        return function != NULL;
    const step trial = {.node = node, .out = node};
    return function(NULL, &trial) == ATTNKIT_OK;
}

bool step_is_forced(void)
{
    static _Atomic enum { UNREAD, NO, YES } setting;
    if (setting == UNREAD) {
        const char *text = getenv("GGML_ATTNKIT_ONLY");
        setting = text && strcmp(text, "1") == 0 ? YES : NO;
    }
    return setting == YES;
}
