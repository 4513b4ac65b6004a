#include "fusion.h"

#include "views.h"

static int32_t next_computed(const struct ggml_cgraph *graph, int32_t index)
{
    do
        index++;
    while (index < graph->n_nodes && !is_computed(graph->nodes[index]));
    return index;
}

static bool overlap(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
    const uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return first < second + ggml_nbytes(b) && second < first + ggml_nbytes(a);
}

/* The allocator counts on a node's sources being dead once it is computed. */
static bool can_run(const step *s)
{
    for (int32_t i = 0; i < GGML_MAX_SRC; i++)
        if (s->node->src[i] && overlap(s->node->src[i], s->out))
            return false;
    for (int32_t i = 0; i < s->epilogue_count; i++) {
        const struct ggml_tensor *y = s->epilogue[i].operand;
        if (y && overlap(y, s->out) &&
            !(y->data == s->out->data && y->type == s->out->type &&
              ggml_are_same_shape(y, s->out) && ggml_are_same_stride(y, s->out)))
            return false;
    }
    return product_step(NULL, s) == ATTNKIT_OK;
}

static bool append(step *s, attnkit_step_op op, const struct ggml_tensor *operand)
{
    if (s->epilogue_count == MAX_FUSED_STEPS)
        return false;
    s->epilogue[s->epilogue_count].op = op;
    s->epilogue[s->epilogue_count++].operand = operand;
    return true;
}

/* ggml repeats an operand whose size divides the result's. An epilogue repeats only size 1. */
static bool broadcasts(const struct ggml_tensor *operand, const struct ggml_tensor *out)
{
    for (int32_t axis = 0; axis < GGML_MAX_DIMS; axis++)
        if (operand->ne[axis] != 1 && operand->ne[axis] != out->ne[axis])
            return false;
    return true;
}

/* `gate` is the step before, if nothing but `next` reads its result. Changes nothing if false. */
static bool absorb(step *s, const struct ggml_tensor *next, step *gate)
{
    const attnkit_step_op activation = gated_unit_activation(next);
    if (!activation && next->op != GGML_OP_ADD && next->op != GGML_OP_MUL)
        return false;
    const bool is_first = next->src[0] == s->out;
    const struct ggml_tensor *other = next->src[is_first];
    if (next->src[!is_first] != s->out || next->type != GGML_TYPE_F32 ||
        !ggml_are_same_shape(next, s->out) || !broadcasts(other, next))
        return false;

    step longer = *s;
    longer.out = next;
    if (activation && is_first && !append(&longer, activation, NULL))
        return false;
    if (!append(&longer, next->op == GGML_OP_ADD ? ATTNKIT_STEP_ADD : ATTNKIT_STEP_MUL, other) ||
        !can_run(&longer))
        return false;
    if (activation && !is_first && !(gate && gate->out == other && append(gate, activation, NULL)))
        return false;
    *s = longer;
    return true;
}

int32_t fuse(const struct ggml_cgraph *graph, int32_t index, step *s, step *before,
             int32_t before_index)
{
    if (!is_product(s->node))
        return index;
    const bool may_be_gate =
        before && is_product(before->node) && ggml_node_has_n_uses(graph, before_index, 1);
    for (;;) {
        const int32_t next = next_computed(graph, index);
        if (next == graph->n_nodes || !ggml_node_has_n_uses(graph, index, 1) ||
            !absorb(s, graph->nodes[next], may_be_gate ? before : NULL))
            return index;
        index = next;
    }
}

void fusion_keep_inputs(const struct ggml_cgraph *graph,
                        const struct ggml_backend_graph_optimize_params *params)
{
    for (int32_t i = 1; i < graph->n_nodes; i++) {
        struct ggml_tensor *product = graph->nodes[i - 1], *unit = graph->nodes[i];
        if (is_product(product) && gated_unit_activation(unit))
            params->add_alloc_dep(params->user_data, product->src[1], unit);
    }
}
