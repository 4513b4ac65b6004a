#include "ops/serving/merge_check.h"

#include <stdio.h>

#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"

_Static_assert(sizeof(attnkit_merge_attention_args) == 32 + 2 * sizeof(attnkit_tensor), "padding");

typedef attnkit_status (*part_check)(attnkit_merge_attention_args *args, int64_t i,
                                     const char *out_name, const char *lse_name);

static attnkit_status check_part_shapes(attnkit_merge_attention_args *args, int64_t i,
                                        const char *out_name, const char *lse_name)
{
    AK_TRY(ak_check_form(out_name, &args->outs[i], AK_FLOATS, args->out.rank));
    AK_TRY(ak_check_shape(out_name, &args->outs[i], args->out.rank, args->out.shape));
    AK_TRY(ak_check_form(lse_name, &args->lses[i], AK_FLOATS, args->out.rank - 1));
    return ak_check_shape(lse_name, &args->lses[i], args->out.rank - 1, args->out.shape);
}

static attnkit_status check_part_memory(attnkit_merge_attention_args *args, int64_t i,
                                        const char *out_name, const char *lse_name)
{
    attnkit_tensor out = args->outs[i];
    attnkit_tensor lse = args->lses[i];
    const ak_operand operands[] = {{out_name, &out, false, &args->out},
                                   {lse_name, &lse, false, &args->lse},
                                   {"out", &args->out, true, NULL},
                                   {"lse", &args->lse, true, NULL}};
    return ak_check_operands(operands, AK_COUNT_OF(operands));
}

/* Formatting names takes longer than checking, so it waits until a part has failed. */
static attnkit_status check_parts(part_check check, attnkit_merge_attention_args *args)
{
    for (int64_t i = 0; i < args->count; i++)
        if (check(args, i, "outs", "lses") != ATTNKIT_OK) {
            char out_name[32];
            char lse_name[32];
            (void)snprintf(out_name, sizeof out_name, "outs[%" PRId64 "]", i);
            (void)snprintf(lse_name, sizeof lse_name, "lses[%" PRId64 "]", i);
            return check(args, i, out_name, lse_name);
        }
    return ATTNKIT_OK;
}

attnkit_status ak_merge_check_shapes(attnkit_merge_attention_args *args, const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    if (args->count < 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "count: %" PRId64 " is negative", args->count);
    if (args->count > 0 && (!args->outs || !args->lses))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is null, but count is %" PRId64,
                       args->outs ? "lses" : "outs", args->count);
    AK_TRY(ak_check_form("out", &args->out, AK_FLOATS, args->out.rank == 0 ? 1 : AK_ANY_RANK));
    if (ak_present(&args->lse)) {
        AK_TRY(ak_check_form("lse", &args->lse, AK_F32_ONLY, args->out.rank - 1));
        AK_TRY(ak_check_shape("lse", &args->lse, args->out.rank - 1, args->out.shape));
    }
    return check_parts(check_part_shapes, args);
}

attnkit_status ak_merge_check_memory(attnkit_merge_attention_args *args)
{
    const ak_operand outputs[] = {{"out", &args->out, true, NULL}, {"lse", &args->lse, true, NULL}};
    return args->count > 0 ? check_parts(check_part_memory, args)
                           : ak_check_operands(outputs, AK_COUNT_OF(outputs));
}
