/* The QKV splits: three copies between parts of packed rows and tensors of their own. */
#include "attnkit/layout.h"
#include "core/args.h"
#include "core/divide.h"
#include "core/operands.h"
#include "ops/layout/checks.h"
#include "ops/layout/plan.h"

_Static_assert(sizeof(attnkit_split_qkv_args) == 32 + 4 * sizeof(attnkit_tensor), "padding");
_Static_assert(sizeof(attnkit_split_qkv_backward_args) == 8 + 4 * sizeof(attnkit_tensor),
               "padding");
_Static_assert(sizeof(attnkit_split_qkv_heads_args) == 56 + 4 * sizeof(attnkit_tensor), "padding");

enum { PARTS = 3, PACKED = PARTS };

static const char *const width_names[PARTS] = {"q_dim", "k_dim", "v_dim"};

typedef struct {
    ak_operand operands[PARTS + 1]; /* the parts, then the packed rows */
    int32_t part_rank;              /* 2, or 3 with heads first */
    int64_t widths[PARTS];          /* 0 where the caller left it to the part's shape */
} split;

/* Checks forms and dtypes, and settles the widths. */
static attnkit_status check_widths(split *s)
{
    const ak_operand *packed = &s->operands[PACKED];
    AK_TRY(ak_check_form(packed->name, packed->view, AK_ANY_DTYPE, 2));
    int64_t sum = 0;
    for (int32_t i = 0; i < PARTS; i++) {
        const ak_operand *part = &s->operands[i];
        if (s->widths[i] < 0)
            return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: %" PRId64 " is negative", width_names[i],
                           s->widths[i]);
        AK_TRY(ak_check_form(part->name, part->view, AK_ANY_DTYPE, s->part_rank));
        AK_TRY(ak_check_conversion(part->name, part->view, packed->name, packed->view));
        const int64_t *shape = part->view->shape;
        if (s->widths[i] == 0)
            s->widths[i] = s->part_rank == 2 ? shape[1] : shape[0] * shape[2];
        sum = ak_size_add(sum, s->widths[i]);
    }
    if (sum != packed->view->shape[1])
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "%s: width %" PRId64 " is not the sum of its parts, %" PRId64 " + %" PRId64
                       " + %" PRId64,
                       packed->name, packed->view->shape[1], s->widths[0], s->widths[1],
                       s->widths[2]);
    return ATTNKIT_OK;
}

static attnkit_status check_flat_split(split *s)
{
    AK_TRY(check_widths(s));
    const attnkit_tensor *packed = s->operands[PACKED].view;
    for (int32_t i = 0; i < PARTS; i++)
        AK_TRY(ak_check_shape(s->operands[i].name, s->operands[i].view, 2,
                              (int64_t[]){packed->shape[0], s->widths[i]}));
    return ATTNKIT_OK;
}

/* Either direction: the operands say which side is written. */
static attnkit_status run_flat_split(const ak_call *call, split *s)
{
    AK_TRY(ak_check_operands(s->operands, PARTS + 1));
    const attnkit_tensor *packed = s->operands[PACKED].view;
    ak_copy_plan plans[PARTS];
    int64_t start = 0;
    for (int32_t i = 0; i < PARTS; start += s->widths[i++]) {
        const attnkit_tensor columns =
            attnkit_tensor_slice(*packed, 1, start, start + s->widths[i]);
        if (s->operands[i].is_output)
            ak_plan_copy(&plans[i], s->operands[i].view, &columns, NULL);
        else
            ak_plan_copy(&plans[i], &columns, s->operands[i].view, NULL);
    }
    ak_run_copies(call, plans, PARTS);
    return ATTNKIT_OK;
}

static attnkit_status check_split(split *s, attnkit_split_qkv_args *args, const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    *s = (split){{{"q", &args->q, true, NULL},
                  {"k", &args->k, true, NULL},
                  {"v", &args->v, true, NULL},
                  {"packed", &args->packed, false, NULL}},
                 2,
                 {args->q_dim, args->k_dim, args->v_dim}};
    return check_flat_split(s);
}

static attnkit_status run_split(const ak_call *call, const void *given)
{
    attnkit_split_qkv_args args;
    split s;
    AK_TRY(check_split(&s, &args, given));
    return run_flat_split(call, &s);
}

static attnkit_status check_split_backward(split *s, attnkit_split_qkv_backward_args *args,
                                           const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    *s = (split){{{"dq", &args->dq, false, NULL},
                  {"dk", &args->dk, false, NULL},
                  {"dv", &args->dv, false, NULL},
                  {"out", &args->out, true, NULL}},
                 2,
                 {0}};
    return check_flat_split(s);
}

static attnkit_status run_split_backward(const ak_call *call, const void *given)
{
    attnkit_split_qkv_backward_args args;
    split s;
    AK_TRY(check_split_backward(&s, &args, given));
    return run_flat_split(call, &s);
}

static attnkit_status check_heads(const split *s, const attnkit_split_qkv_heads_args *args)
{
    const int64_t heads = args->heads ? args->heads : args->q.shape[0];
    const int64_t kv_heads = args->kv_heads ? args->kv_heads : args->k.shape[0];
    for (int32_t i = 0; i < PARTS; i++) {
        const ak_operand *part = &s->operands[i];
        int64_t shape[] = {i ? kv_heads : heads, args->packed.shape[0], part->view->shape[2]};
        AK_TRY(ak_divide_width(i ? "kv_heads" : "heads", shape[0], width_names[i], s->widths[i],
                               &shape[2]));
        AK_TRY(ak_check_shape(part->name, part->view, 3, shape));
    }
    int64_t group;
    return args->per_group ? ak_divide_width("kv_heads", kv_heads, "heads", heads, &group)
                           : ATTNKIT_OK;
}

/* A row is `groups` equal stretches, and the part's heads lie at `start` within each. */
static void plan_heads(ak_copy_plan *plan, const attnkit_tensor *part, const attnkit_tensor *packed,
                       int64_t groups, int64_t start)
{
    if (ak_is_empty(part)) {
        ak_plan_copy(plan, part, part, NULL);
        return;
    }
    const int64_t size = part->shape[2];
    const int64_t step = packed->strides[1];
    /* Both are [groups,heads,rows,size]. */
    const attnkit_tensor out = attnkit_tensor_split_axis(*part, 0, groups);
    attnkit_tensor x = out;
    x.data = ak_address(packed, 0, ak_elements(packed->dtype, start), 0);
    x.dtype = packed->dtype;
    x.strides[0] = step * ak_quotient(ak_axis_elements(packed, 1), groups);
    x.strides[1] = step * ak_elements(packed->dtype, size);
    x.strides[2] = packed->strides[0];
    x.strides[3] = step;
    ak_plan_copy(plan, &out, &x, NULL);
}

static attnkit_status check_split_heads(split *s, attnkit_split_qkv_heads_args *args,
                                        const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(ak_check_reserved(args->reserved, sizeof args->reserved));
    *s = (split){{{"q", &args->q, true, NULL},
                  {"k", &args->k, true, NULL},
                  {"v", &args->v, true, NULL},
                  {"packed", &args->packed, false, NULL}},
                 3,
                 {args->q_dim, args->k_dim, args->v_dim}};
    AK_TRY(check_widths(s));
    return check_heads(s, args);
}

static attnkit_status run_split_heads(const ak_call *call, const void *given)
{
    attnkit_split_qkv_heads_args args;
    split s;
    AK_TRY(check_split_heads(&s, &args, given));
    AK_TRY(ak_check_operands(s.operands, PARTS + 1));

    const int64_t groups = args.per_group ? ak_max(args.k.shape[0], 1) : 1;
    ak_copy_plan plans[PARTS];
    int64_t start = 0;
    for (int32_t i = 0; i < PARTS; start += ak_quotient(s.widths[i++], groups))
        plan_heads(&plans[i], s.operands[i].view, &args.packed, groups, start);
    ak_run_copies(call, plans, PARTS);
    return ATTNKIT_OK;
}

attnkit_status attnkit_split_qkv(attnkit_context *context, const attnkit_split_qkv_args *args)
{
    return ak_call_run(context, run_split, args);
}

attnkit_status attnkit_split_qkv_backward(attnkit_context *context,
                                          const attnkit_split_qkv_backward_args *args)
{
    return ak_call_run(context, run_split_backward, args);
}

attnkit_status attnkit_split_qkv_heads(attnkit_context *context,
                                       const attnkit_split_qkv_heads_args *args)
{
    return ak_call_run(context, run_split_heads, args);
}

attnkit_status attnkit_split_qkv_supported(const attnkit_context *context,
                                           const attnkit_split_qkv_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_split(&(split){0}, &(attnkit_split_qkv_args){0}, args);
}

attnkit_status attnkit_split_qkv_backward_supported(const attnkit_context *context,
                                                    const attnkit_split_qkv_backward_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_split_backward(&(split){0}, &(attnkit_split_qkv_backward_args){0}, args);
}

attnkit_status attnkit_split_qkv_heads_supported(const attnkit_context *context,
                                                 const attnkit_split_qkv_heads_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_split_heads(&(split){0}, &(attnkit_split_qkv_heads_args){0}, args);
}
