#include "core/operands.h"

#include "core/error.h"
#include "core/overlap.h"

static attnkit_status check_output(const ak_operand *output, const ak_operand *operands,
                                   int64_t count)
{
    if (ak_overlaps_itself(output->view))
        return AK_FAIL(ATTNKIT_ERROR_OVERLAP, "%s: elements overlap each other (byte strides %s)",
                       output->name,
                       ak_format_shape(output->view->rank, output->view->strides).text);
    for (const ak_operand *other = operands; other < operands + count; other++) {
        if (other == output || !ak_present(other->view) ||
            (other->in_place_with == output->view && ak_same_view(other->view, output->view)))
            continue;
        if (ak_views_overlap(output->view, other->view))
            return AK_FAIL(ATTNKIT_ERROR_OVERLAP, "%s: overlaps %s", output->name, other->name);
    }
    return ATTNKIT_OK;
}

attnkit_status ak_check_operands(const ak_operand *operands, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (ak_present(operands[i].view))
            AK_TRY(ak_check_memory(operands[i].name, operands[i].view));
    for (int64_t i = 0; i < count; i++)
        if (operands[i].is_output && ak_present(operands[i].view))
            AK_TRY(check_output(&operands[i], operands, count));
    return ATTNKIT_OK;
}
