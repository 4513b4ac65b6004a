#include "plan.h"

#include <stdlib.h>

#include "buffer.h"
#include "fusion.h"

typedef struct {
    team_node call;
    weights *list;
    size_t count;
} packing;

static attnkit_status run_packing(team_node *call)
{
    const packing *p = (const packing *)call;
    store_pack(call->team, p->list, p->count);
    return ATTNKIT_OK;
}

static enum ggml_status pack_new_weights(team *t, const struct ggml_cgraph *graph)
{
    packing p = {0};
    for (int32_t i = 0; i < graph->n_nodes; i++) {
        const struct ggml_tensor *node = graph->nodes[i];
        weights w;
        if (!is_product(node) || !is_computed(node) || !product_weights(node, &w) ||
            !store_wish(&w) || !step_is_possible(node))
            continue;
        p.list = p.list ? p.list : malloc((size_t)graph->n_nodes * sizeof *p.list);
        if (!p.list)
            return GGML_STATUS_ALLOC_FAILED;
        p.list[p.count++] = w;
    }
    team_node_init(&p.call, t, run_packing);
    const enum ggml_status status = p.count > 0 ? team_call(&p.call) : GGML_STATUS_SUCCESS;
    free(p.list);
    return status;
}

static const attnkit_packed_weights *packed_weights_of(const struct ggml_tensor *node)
{
    weights w;
    const attnkit_packed_weights *packed =
        is_product(node) && product_weights(node, &w) ? store_find(&w) : NULL;
    return packed && step_is_possible(node) ? packed : NULL;
}

/* The plan may run again at any time, so what it reads must stay plain. */
static void touch(const struct ggml_tensor *t, touch_kind kind)
{
    store *s = store_of(t);
    if (!s)
        return;
    store_touch(s, t->data, ggml_nbytes(t), TOUCH_KEEP_READING);
    if (kind == TOUCH_WRITE)
        store_touch(s, t->data, ggml_nbytes(t), kind);
}

static void touch_plain_operands(const struct ggml_cgraph *graph)
{
    for (int32_t i = 0; i < graph->n_nodes; i++) {
        const struct ggml_tensor *node = graph->nodes[i];
        if (!is_computed(node))
            continue;
        for (int32_t source = packed_weights_of(node) ? 1 : 0; source < GGML_MAX_SRC; source++)
            if (node->src[source])
                touch(node->src[source], TOUCH_KEEP_READING);
        touch(node, TOUCH_WRITE);
    }
}

static attnkit_status run_step(team_node *call)
{
    const step *s = (const step *)call;
    return step_function(s->node->op)(call->team->context, s);
}

static bool reserve(plan *p, const struct ggml_cgraph *graph)
{
    size_t steps = 0;
    for (int32_t i = 0; i < graph->n_nodes; i++)
        steps += step_function(graph->nodes[i]->op) != NULL;
    if (steps > p->step_capacity) {
        free(p->steps);
        p->steps = malloc(steps * sizeof *p->steps);
        p->step_capacity = p->steps ? steps : 0;
    }
    const size_t nodes = (size_t)graph->n_nodes;
    if (nodes > p->node_capacity) {
        free(p->graph.nodes);
        p->graph.nodes = malloc(nodes * sizeof(struct ggml_tensor *));
        p->node_capacity = p->graph.nodes ? nodes : 0;
    }
    return steps <= p->step_capacity && nodes <= p->node_capacity;
}

static bool takes_plain(const struct ggml_tensor *node)
{
    return step_is_possible(node) &&
           (step_is_forced() || !is_product(node) || !product_is_better_left(node));
}

static void translate(plan *p, team *t, const struct ggml_cgraph *graph)
{
    struct ggml_tensor **nodes = p->graph.nodes;
    p->graph = *graph;
    p->graph.nodes = nodes;
    p->graph.n_nodes = 0;
    step *s = p->steps, *before = NULL;
    for (int32_t i = 0, before_index = 0; i < graph->n_nodes; i++) {
        struct ggml_tensor *node = graph->nodes[i];
        if (!is_computed(node))
            continue;
        const attnkit_packed_weights *packed = packed_weights_of(node);
        if (packed || takes_plain(node)) {
            *s = (step){.node = node, .out = node, .packed = packed, .masks = &p->masks};
            team_node_init(&s->call, t, run_step);
            i = before_index = fuse(graph, i, s, before, before_index);
            node = &s->call.tensor;
            before = s++;
        } else {
            before = NULL;
        }
        nodes[p->graph.n_nodes++] = node;
    }
}

/* Packing comes first, because what is touched may be packed weights, and a write undoes them. */
static enum ggml_status make(plan *p, team *t, const struct ggml_cgraph *graph)
{
    p->graph.uid = 0;
    if (!reserve(p, graph))
        return GGML_STATUS_ALLOC_FAILED;
    store_lock();
    const enum ggml_status status = pack_new_weights(t, graph);
    if (status == GGML_STATUS_SUCCESS) {
        touch_plain_operands(graph);
        translate(p, t, graph);
        p->generation = store_generation();
    }
    store_unlock();
    return status;
}

enum ggml_status plan_compute(plan *p, team *t, const struct ggml_cgraph *graph)
{
    if (graph->uid == 0 || graph->uid != p->graph.uid || p->generation != store_generation()) {
        const enum ggml_status status = make(p, t, graph);
        if (status != GGML_STATUS_SUCCESS)
            return status;
    }
    masks_forget(&p->masks);
    return p->graph.n_nodes > 0 ? team_compute(t, &p->graph) : GGML_STATUS_SUCCESS;
}

void plan_release(plan *p)
{
    free(p->steps);
    free(p->graph.nodes);
    masks_release(&p->masks);
}
