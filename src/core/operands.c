#include "core/operands.h"

#include "core/error.h"
#include "core/overlap.h"

typedef struct {
    const ak_operand *operand;
    ak_footprint footprint;
} placed_operand;

static bool is_in_place(const ak_operand *input, const ak_operand *output)
{
    return input->in_place_with == output->view && ak_same_view(input->view, output->view);
}

static attnkit_status refuse_undecided(const char *name, const char *other)
{
    return AK_FAIL(ATTNKIT_ERROR_OVERLAP,
                   "%s: may overlap %s, with strides too irregular to tell quickly; write to a "
                   "separate contiguous buffer, and copy from there",
                   name, other);
}

static attnkit_status check_output(const placed_operand *output, const placed_operand *first,
                                   const placed_operand *end)
{
    const char *name = output->operand->name;
    const attnkit_tensor *view = output->operand->view;
    const ak_overlap own = ak_overlaps_itself(&output->footprint);
    if (own == AK_OVERLAPPING)
        return AK_FAIL(ATTNKIT_ERROR_OVERLAP, "%s: elements overlap each other (byte strides %s)",
                       name, ak_format_shape(view->rank, view->strides).text);
    if (own == AK_UNDECIDED)
        return refuse_undecided(name, "itself");
    for (const placed_operand *other = first; other < end; other++) {
        if (!ak_footprints_meet(&output->footprint, &other->footprint) || other == output ||
            is_in_place(other->operand, output->operand))
            continue;
        const ak_overlap shared = ak_views_overlap(&output->footprint, &other->footprint);
        if (shared == AK_OVERLAPPING)
            return AK_FAIL(ATTNKIT_ERROR_OVERLAP, "%s: overlaps %s", name, other->operand->name);
        if (shared == AK_UNDECIDED)
            return refuse_undecided(name, other->operand->name);
    }
    return ATTNKIT_OK;
}

attnkit_status ak_check_operands(const ak_operand *operands, int64_t count)
{
    placed_operand present[AK_MAX_OPERANDS];
    placed_operand *end = present;
    for (const ak_operand *operand = operands; operand < operands + count; operand++)
        if (ak_present(operand->view)) {
            end->operand = operand;
            AK_TRY(ak_check_memory(operand->name, operand->view, &end->footprint));
            end++;
        }
    for (const placed_operand *placed = present; placed < end; placed++)
        if (placed->operand->is_output)
            AK_TRY(check_output(placed, present, end));
    return ATTNKIT_OK;
}
