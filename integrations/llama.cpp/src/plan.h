/* A graph in which custom nodes stand for those that attnkit computes. llama.cpp runs one graph for
 * many tokens, so the latest plan is kept. */
#ifndef GGML_ATTNKIT_PLAN_H
#define GGML_ATTNKIT_PLAN_H

#include "step.h"

/* Starts zeroed. */
typedef struct {
    struct ggml_cgraph graph; /* shares all but its list of nodes with the original */
    uint64_t generation;      /* of the stores, when it was made */
    step *steps;
    size_t step_capacity, node_capacity;
    mask_cache masks;
} plan;

enum ggml_status plan_compute(plan *p, team *t, const struct ggml_cgraph *graph);
void plan_release(plan *p);

#endif
