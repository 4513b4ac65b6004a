#include "ops/linear/conv_check.h"

#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"

_Static_assert(sizeof(attnkit_causal_conv_args) == 8 + 9 * sizeof(attnkit_tensor) + 8,
               "the arguments have no implicit padding");

attnkit_status ak_conv_check_shapes(attnkit_causal_conv_args *a, ak_sequences *sequences,
                                    const void *given)
{
    AK_TRY(ak_read_args("args", a, sizeof *a, given));
    AK_TRY(ak_check_reserved(a->reserved, sizeof a->reserved));
    if (a->activation != ATTNKIT_CONV_IDENTITY && a->activation != ATTNKIT_CONV_SILU)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "activation: is %" PRId32 "; expected 0 (identity) or 1 (silu)",
                       a->activation);
    AK_TRY(ak_check_form("x", &a->x, AK_FLOATS, 3));
    AK_TRY(ak_check_leading_axes("x", &a->x, 3));
    AK_TRY(ak_check_form("weight", &a->weight, AK_FLOATS, 2));
    AK_TRY(ak_check_leading_axes("weight", &a->weight, 2));
    const int64_t channels = a->x.shape[2];
    const int64_t width = a->weight.shape[1];
    if (width == 0)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "weight: has 0 taps; it needs at least 1");
    AK_TRY(ak_check_shape("weight", &a->weight, 2, (const int64_t[]){channels, width}));
    if (ak_present(&a->bias)) {
        AK_TRY(ak_check_form("bias", &a->bias, AK_FLOATS, 1));
        AK_TRY(ak_check_shape("bias", &a->bias, 1, &channels));
    }
    AK_TRY(ak_check_form("out", &a->out, AK_FLOATS, 3));
    AK_TRY(ak_check_shape("out", &a->out, 3, a->x.shape));
    *sequences = (ak_sequences){.input_name = "x",
                                .starts = &a->q_starts,
                                .slots = &a->state_slots,
                                .saves = &a->save_slots,
                                .state_in = &a->state_in,
                                .state_out = &a->state_out,
                                .batch = a->x.shape[0],
                                .tokens = a->x.shape[1]};
    return ak_check_sequence_shapes(sequences, 3, (const int64_t[]){0, width - 1, channels});
}

attnkit_status ak_conv_check_memory(attnkit_causal_conv_args *a)
{
    const ak_operand operands[] = {
        {.name = "x", .view = &a->x},
        {.name = "weight", .view = &a->weight},
        {.name = "bias", .view = &a->bias},
        {.name = "q_starts", .view = &a->q_starts},
        {.name = "state_slots", .view = &a->state_slots},
        {.name = "save_slots", .view = &a->save_slots},
        {.name = "state_in", .view = &a->state_in, .in_place_with = &a->state_out},
        {.name = "out", .view = &a->out, .is_output = true},
        {.name = "state_out", .view = &a->state_out, .is_output = true},
    };
    return ak_check_operands(operands, AK_COUNT_OF(operands));
}
