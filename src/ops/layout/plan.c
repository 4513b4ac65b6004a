#include "ops/layout/plan.h"

#include <stdlib.h>

#include "core/overlap.h"

enum {
    TILE_BYTES = 128 * 1024,     /* read and written: inside any L2 */
    LARGE_COPY_BYTES = 16 << 20, /* it comes from memory, which repays tiles twice as large */
    READ_PREFERENCE = 16, /* x's runs over out's: a core waits for reads, and not for writes */
    FEW_ROWS = 8,         /* too few to repay a kernel call */
};

/* Adds an axis, keeping the axes in the order of the output's memory, and walking it upwards. */
static void insert_axis(ak_copy_plan *plan, ak_copy_axis axis)
{
    if (axis.strides[AK_COPY_OUT] < 0)
        for (int32_t operand = 0; operand < AK_COPY_OPERANDS; operand++) {
            plan->data[operand] += axis.strides[operand] * (axis.size - 1);
            axis.strides[operand] = -axis.strides[operand];
        }
    int32_t slot = plan->rank++;
    for (; slot > 0 && plan->axes[slot - 1].strides[AK_COPY_OUT] > axis.strides[AK_COPY_OUT];
         slot--)
        plan->axes[slot] = plan->axes[slot - 1];
    plan->axes[slot] = axis;
}

static bool continues(const ak_copy_axis *inner, const ak_copy_axis *outer)
{
    for (int32_t operand = 0; operand < AK_COPY_OPERANDS; operand++)
        if (outer->strides[operand] != inner->strides[operand] * inner->size)
            return false;
    return true;
}

static void merge_axes(ak_copy_plan *plan)
{
    int32_t kept = 0;
    for (int32_t axis = 0; axis < plan->rank; axis++) {
        if (kept > 0 && continues(&plan->axes[kept - 1], &plan->axes[axis]))
            plan->axes[kept - 1].size *= plan->axes[axis].size;
        else
            plan->axes[kept++] = plan->axes[axis];
    }
    for (plan->rank = kept; plan->rank < 2; plan->rank++) {
        ak_copy_axis *unit = &plan->axes[plan->rank];
        *unit = (ak_copy_axis){.size = 1, .tile = 1};
        for (int32_t operand = 0; operand < AK_COPY_OPERANDS; operand++)
            unit->strides[operand] = plan->rank ? 0 : ak_element_bytes(plan->dtypes[operand]);
    }
}

/* An axis's place in an operand's memory. Repeating an element brings no new ones, so is last. */
static int64_t distance(const ak_copy_axis *axis, int32_t operand)
{
    return axis->strides[operand] ? llabs(axis->strides[operand]) : INT64_MAX;
}

/* The operand's innermost axis that a tile does not cover yet. Some axis must be such. */
static ak_copy_axis *growing_axis(ak_copy_plan *plan, int32_t operand)
{
    ak_copy_axis *best = plan->axes;
    for (ak_copy_axis *axis = plan->axes + 1; axis < plan->axes + plan->rank; axis++)
        if (best->tile == best->size ||
            (axis->tile < axis->size && distance(axis, operand) < distance(best, operand)))
            best = axis;
    return best;
}

/* Memory is fast in long runs, so the tile doubles along whichever of x and out has the shorter
 * ones, until it holds `limit` elements. That is fewer than the whole copy has. */
static void grow_tile(ak_copy_plan *plan, int64_t limit)
{
    for (int64_t elements = 1; 2 * elements <= limit;) {
        ak_copy_axis *for_out = growing_axis(plan, AK_COPY_OUT);
        ak_copy_axis *for_x = growing_axis(plan, AK_COPY_X);
        const int64_t out_run = ak_size_mul(for_out->tile, distance(for_out, AK_COPY_OUT));
        const int64_t x_run = ak_size_mul(for_x->tile, distance(for_x, AK_COPY_X));
        ak_copy_axis *axis = x_run / READ_PREFERENCE < out_run ? for_x : for_out;
        /* Three indices are taken whole, rather than as two and one. */
        const int64_t grown = 3 * axis->tile >= axis->size ? axis->size : 2 * axis->tile;
        elements = elements / axis->tile * grown;
        axis->tile = grown;
    }
}

/* Brings to axis 1 the best axis for a kernel's rows: x's innermost if that is not the columns,
 * else the output's next, or failing those the tile's longest. */
static void choose_rows(ak_copy_plan *plan)
{
    ak_copy_axis *axes = plan->axes;
    int32_t innermost = 0;
    int32_t longest = 1;
    for (int32_t axis = 1; axis < plan->rank; axis++) {
        if (axes[axis].size > 1 &&
            distance(&axes[axis], AK_COPY_X) < distance(&axes[innermost], AK_COPY_X))
            innermost = axis;
        if (axes[axis].tile > axes[longest].tile)
            longest = axis;
    }
    const int32_t preferred = innermost ? innermost : 1;
    const int32_t chosen = axes[preferred].tile < FEW_ROWS ? longest : preferred;
    const ak_copy_axis rows = axes[chosen];
    memmove(axes + 2, axes + 1, (size_t)(chosen - 1) * sizeof *axes);
    axes[1] = rows;
}

/* `element_bytes` are read and written for each step of the plan. */
static void cut_tiles(ak_copy_plan *plan, int64_t elements, int64_t element_bytes)
{
    plan->bytes = ak_size_mul(elements, element_bytes);
    plan->tiles = 1;
    if (plan->bytes <= TILE_BYTES) {
        for (int32_t axis = 0; axis < plan->rank; axis++)
            plan->axes[axis].tile = plan->axes[axis].size;
        return;
    }
    const int64_t tile_bytes = plan->bytes < LARGE_COPY_BYTES ? TILE_BYTES : 2 * TILE_BYTES;
    grow_tile(plan, tile_bytes / ak_max(element_bytes, 1));
    for (int32_t axis = 0; axis < plan->rank; axis++)
        plan->tiles *= ak_ceil_div(plan->axes[axis].size, plan->axes[axis].tile);
}

/* Sets `runs` to the first of each block's worth of floats, and returns it. */
static const attnkit_tensor *in_runs(ak_copy_plan *plan, attnkit_tensor *runs,
                                     const attnkit_tensor *floats, int32_t block_dtype)
{
    const int32_t last = floats->rank - 1;
    plan->changes_blocks = true;
    plan->value_stride = floats->strides[last];
    *runs = *floats;
    runs->shape[last] = ak_elements(block_dtype, floats->shape[last]);
    runs->strides[last] *= ak_element_values(block_dtype);
    return runs;
}

void ak_plan_copy(ak_copy_plan *plan, const attnkit_tensor *out, const attnkit_tensor *x,
                  const attnkit_tensor *bias)
{
    const bool has_bias = bias && ak_present(bias);
    *plan = (ak_copy_plan){
        .data = {out->data, x->data, has_bias ? bias->data : x->data},
        .dtypes = {out->dtype, x->dtype, has_bias ? bias->dtype : ATTNKIT_NONE},
    };
    if (ak_is_empty(out) || (!has_bias && ak_same_view(out, x)))
        return;

    int64_t out_bytes = ak_element_bytes(out->dtype);
    int64_t x_bytes = ak_element_bytes(x->dtype);
    attnkit_tensor runs;
    if (ak_element_values(out->dtype) > ak_element_values(x->dtype)) {
        x_bytes *= ak_element_values(out->dtype);
        x = in_runs(plan, &runs, x, out->dtype);
    } else if (ak_element_values(x->dtype) > ak_element_values(out->dtype)) {
        out_bytes *= ak_element_values(x->dtype);
        out = in_runs(plan, &runs, out, x->dtype);
    }

    int64_t elements = 1;
    for (int32_t axis = 0; axis < out->rank; axis++) {
        const int64_t size = ak_axis_elements(out, axis);
        const int32_t bias_axis = has_bias ? axis - (out->rank - bias->rank) : -1;
        const int64_t bias_stride = bias_axis < 0 ? 0 : bias->strides[bias_axis];
        if (size > 1)
            insert_axis(
                plan, (ak_copy_axis){size, 1, {out->strides[axis], x->strides[axis], bias_stride}});
        elements *= size;
    }
    merge_axes(plan);
    cut_tiles(plan, elements, out_bytes + x_bytes);
    choose_rows(plan);
}
