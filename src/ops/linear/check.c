/* Checking the arguments of linear attention. */
#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"
#include "ops/linear/job.h"

_Static_assert(sizeof(attnkit_linear_attention_args) == 8 + 12 * sizeof(attnkit_tensor) + 16,
               "the arguments have no implicit padding");

static attnkit_status check_like_q(const char *name, const attnkit_tensor *t,
                                   const attnkit_tensor *q, int32_t axis)
{
    static const char *const sizes[] = {"batch", "head count", "token count", "head size"};
    if (t->shape[axis] != q->shape[axis])
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: %s %" PRId64 " differs from q's %" PRId64, name,
                       sizes[axis], t->shape[axis], q->shape[axis]);
    return ATTNKIT_OK;
}

static bool divides(int64_t part, int64_t whole)
{
    return part == whole || (part && whole % part == 0);
}

static attnkit_status check_heads(int64_t q_heads, int64_t k_heads, int64_t v_heads)
{
    if (!divides(k_heads, v_heads))
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "k: %" PRId64 " heads do not divide v's %" PRId64,
                       k_heads, v_heads);
    if (!divides(ak_min(q_heads, v_heads), ak_max(q_heads, v_heads)))
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "q: %" PRId64 " heads neither divide v's %" PRId64 " nor are a multiple",
                       q_heads, v_heads);
    return ATTNKIT_OK;
}

static attnkit_status check_inputs(const attnkit_linear_attention_args *a)
{
    AK_TRY(ak_check_heads_form("q", &a->q, AK_FLOATS));
    AK_TRY(ak_check_heads_form("k", &a->k, AK_FLOATS));
    AK_TRY(ak_check_heads_form("v", &a->v, AK_FLOATS));
    AK_TRY(check_like_q("k", &a->k, &a->q, 0));
    AK_TRY(check_like_q("k", &a->k, &a->q, 2));
    AK_TRY(check_like_q("k", &a->k, &a->q, 3));
    AK_TRY(check_like_q("v", &a->v, &a->q, 0));
    AK_TRY(check_like_q("v", &a->v, &a->q, 2));
    return check_heads(a->q.shape[1], a->k.shape[1], a->v.shape[1]);
}

static attnkit_status check_gate(const char *name, const attnkit_tensor *t, int32_t rank,
                                 const int64_t *shape)
{
    if (!ak_present(t))
        return ATTNKIT_OK;
    AK_TRY(ak_check_form(name, t, AK_FLOATS, rank));
    for (int32_t axis = 0; axis < rank; axis++)
        if (t->shape[axis] != 1 && t->shape[axis] != shape[axis])
            return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: shape is %s; expected %s, or 1 on any axis",
                           name, ak_format_shape(rank, t->shape).text,
                           ak_format_shape(rank, shape).text);
    return ATTNKIT_OK;
}

static attnkit_status check_gates(const attnkit_linear_attention_args *a)
{
    if (ak_present(&a->decay) && ak_present(&a->log_decay))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "log_decay: give decay or log_decay, not both");
    const int64_t shape[] = {a->v.shape[0], a->v.shape[1], a->v.shape[2], a->k.shape[3]};
    AK_TRY(check_gate("decay", &a->decay, 4, shape));
    AK_TRY(check_gate("log_decay", &a->log_decay, 4, shape));
    return check_gate("beta", &a->beta, 3, shape);
}

attnkit_status ak_linear_check_shapes(ak_linear_job *job, const attnkit_linear_attention_args *args)
{
    const attnkit_linear_attention_args *a = &job->args;
    AK_TRY(ak_read_args("args", &job->args, sizeof job->args, args));
    AK_TRY(ak_check_reserved(a->reserved, sizeof a->reserved));
    AK_TRY(ak_check_head_mapping(a->head_mapping));
    AK_TRY(ak_check_float("scale", a->scale));
    AK_TRY(check_inputs(a));
    AK_TRY(check_gates(a));

    job->gates = ak_present(&a->decay) ? &a->decay : &a->log_decay;
    job->heads = a->v.shape[1];
    job->key_dim = a->k.shape[3];
    job->value_dim = a->v.shape[3];
    job->queries = a->q.shape[1] > job->heads ? a->q.shape[1] / job->heads : 1;
    job->sequences = (ak_sequences){.input_name = "q",
                                    .starts = &a->q_starts,
                                    .slots = &a->state_slots,
                                    .saves = &a->save_slots,
                                    .state_in = &a->state_in,
                                    .state_out = &a->state_out,
                                    .batch = a->q.shape[0],
                                    .tokens = a->q.shape[2]};
    const int64_t out_shape[] = {a->q.shape[0], job->heads * job->queries, a->q.shape[2],
                                 job->value_dim};
    const int64_t state_shape[] = {0, job->heads, job->key_dim, job->value_dim};
    AK_TRY(ak_check_form("out", &a->out, AK_FLOATS, 4));
    AK_TRY(ak_check_shape("out", &a->out, 4, out_shape));
    return ak_check_sequence_shapes(&job->sequences, 4, state_shape);
}

attnkit_status ak_linear_check_memory(ak_linear_job *job)
{
    attnkit_linear_attention_args *a = &job->args;
    const ak_operand operands[] = {
        {.name = "q", .view = &a->q},
        {.name = "k", .view = &a->k},
        {.name = "v", .view = &a->v},
        {.name = "decay", .view = &a->decay},
        {.name = "log_decay", .view = &a->log_decay},
        {.name = "beta", .view = &a->beta},
        {.name = "q_starts", .view = &a->q_starts},
        {.name = "state_slots", .view = &a->state_slots},
        {.name = "save_slots", .view = &a->save_slots},
        {.name = "state_in", .view = &a->state_in, .in_place_with = &a->state_out},
        {.name = "out", .view = &a->out, .is_output = true},
        {.name = "state_out", .view = &a->state_out, .is_output = true},
    };
    AK_TRY(ak_check_operands(operands, AK_COUNT_OF(operands)));
    job->gate_per_head =
        !ak_present(job->gates) || (job->gates->strides[3] == 0 && job->gates->shape[3] > 0);
    return ATTNKIT_OK;
}
