#include "ops/linear/unit.h"

#include "core/divide.h"

/* Which of `few` heads the head-th of `many` uses. */
static int64_t shared_head(const ak_linear_job *job, int64_t head, int64_t many, int64_t few)
{
    if (few == many)
        return head;
    return job->args.head_mapping == ATTNKIT_HEADS_TILED ? head - ak_quotient(head, few) * few
                                                         : ak_quotient(head * few, many);
}

static char *address_if_present(const attnkit_tensor *t, int64_t i0, int64_t i1, int64_t i2,
                                int64_t column)
{
    if (!ak_present(t))
        return NULL;
    return ak_address(t, i0, i1, i2) + (column ? column * t->strides[3] : 0);
}

ak_linear_unit ak_linear_unit_at(const ak_linear_job *job, int64_t index)
{
    const attnkit_linear_attention_args *a = &job->args;
    const int64_t state = ak_quotient(index, job->parts);
    const int64_t sequence = ak_quotient(state, job->heads);
    const ak_linear_sequence s = ak_linear_sequence_at(&job->sequences, sequence);
    const int64_t head = state - sequence * job->heads;
    const int64_t column = (index - state * job->parts) * job->unit_columns;
    const int64_t out_head = a->head_mapping == ATTNKIT_HEADS_TILED ? head : head * job->queries;
    const int64_t q_head = shared_head(job, out_head, a->out.shape[1], a->q.shape[1]);
    const int64_t k_head = shared_head(job, head, job->heads, a->k.shape[1]);
    const int64_t out_slot = ak_present(&a->save_slots) ? 0 : s.slot;
    return (ak_linear_unit){
        .kernels = ak_linear_kernels_for(job, s.length),
        .length = s.length,
        .columns = ak_min(job->unit_columns, job->value_dim - column),
        .q = address_if_present(&a->q, s.batch, q_head, s.first, 0),
        .k = address_if_present(&a->k, s.batch, k_head, s.first, 0),
        .v = address_if_present(&a->v, s.batch, head, s.first, column),
        .out = address_if_present(&a->out, s.batch, out_head, s.first, column),
        .gates = address_if_present(job->gates, s.batch, head, s.first, 0),
        .beta = address_if_present(&a->beta, s.batch, head, s.first, 0),
        .state_in = s.slot < 0 ? NULL : address_if_present(&a->state_in, s.slot, head, 0, column),
        .state_out = address_if_present(&a->state_out, out_slot, head, 0, column),
        .source = &a->state_in,
    };
}

static char *token_if_present(const attnkit_tensor *t, char *origin, int64_t token)
{
    return origin ? origin + token * t->strides[2] : NULL;
}

ak_linear_unit ak_linear_unit_on_leg(const ak_linear_job *job, const ak_linear_unit *whole,
                                     const ak_linear_leg *leg)
{
    const attnkit_linear_attention_args *a = &job->args;
    const int64_t slot_stride = a->state_out.strides[0];
    return (ak_linear_unit){
        .kernels = ak_linear_kernels_for(job, leg->end - leg->first),
        .length = leg->end - leg->first,
        .columns = whole->columns,
        .q = token_if_present(&a->q, whole->q, leg->first),
        .k = token_if_present(&a->k, whole->k, leg->first),
        .v = token_if_present(&a->v, whole->v, leg->first),
        .out = token_if_present(&a->out, whole->out, leg->first),
        .gates = token_if_present(job->gates, whole->gates, leg->first),
        .beta = token_if_present(&a->beta, whole->beta, leg->first),
        .state_in = leg->first == 0 ? whole->state_in : whole->state_out + leg->from * slot_stride,
        .state_out = leg->to < 0 ? NULL : whole->state_out + leg->to * slot_stride,
        .source = leg->first == 0 ? &a->state_in : &a->state_out,
    };
}
