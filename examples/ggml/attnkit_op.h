/* attnkit as a node of a ggml graph, in place of ggml_flash_attn_ext. It uses ggml's public
 * custom-op API, and runs on ggml's own tensors and threads. */
#ifndef ATTNKIT_OP_H
#define ATTNKIT_OP_H

#include <ggml.h>

#include "attnkit/attnkit.h"

enum { ATTNKIT_OP_MAX_THREADS = 64 };

/* What one of ggml's threads owns. */
typedef struct {
    attnkit_context *context; /* single-threaded */
    char error[256];          /* ggml's callback cannot return a status */
} attnkit_op_worker;

/* Settings and scratch, for any number of nodes in one graph at a time. Start from
 * `attnkit_op op = {.scale = ...}`, and keep it for as long as the nodes. */
typedef struct {
    float scale;
    float softcap; /* 0 for none */
    attnkit_op_worker workers[ATTNKIT_OP_MAX_THREADS];
} attnkit_op;

/* Takes and returns the shapes of ggml_flash_attn_ext. k and v are f32, f16, bf16, q8_0 or q4_0.
 * `mask` may be NULL, and has one head or one for each of q's. */
struct ggml_tensor *attnkit_op_attention(struct ggml_context *ggml, attnkit_op *op,
                                         struct ggml_tensor *q, struct ggml_tensor *k,
                                         struct ggml_tensor *v, struct ggml_tensor *mask);

/* After computing a graph: why a node has failed, or NULL if none has. */
const char *attnkit_op_error(const attnkit_op *op);

void attnkit_op_free(attnkit_op *op);

#endif
