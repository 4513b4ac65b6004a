#include "ops/linear/sequences.h"

#include "core/error.h"

/* Checks a state of `slots` entries, if it is present. */
static attnkit_status check_state_shape(const char *name, const attnkit_tensor *state,
                                        int64_t slots, int32_t rank, const int64_t *state_shape)
{
    if (!ak_present(state))
        return ATTNKIT_OK;
    int64_t shape[ATTNKIT_MAX_RANK];
    memcpy(shape, state_shape, (size_t)rank * sizeof *shape);
    shape[0] = slots;
    return ak_check_shape(name, state, rank, shape);
}

static attnkit_status check_slot_shapes(const ak_sequences *s)
{
    if (ak_present(s->slots)) {
        AK_TRY(ak_check_form("state_slots", s->slots, AK_INDICES, 1));
        AK_TRY(ak_check_shape("state_slots", s->slots, 1, &s->count));
    }
    if (ak_present(s->saves)) {
        AK_TRY(ak_check_form("save_slots", s->saves, AK_INDICES, 2));
        AK_TRY(ak_check_shape("save_slots", s->saves, 2, (const int64_t[]){s->batch, s->tokens}));
    }
    if (!ak_present(s->state_out))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "state_out: is required with %s",
                       ak_present(s->saves) ? "save_slots" : "state_slots");
    return ak_check_leading_axes("state_out", s->state_out, 1);
}

/* Under save_slots, state_in is a pool of its own size, if state_slots picks from it. */
static attnkit_status count_start_slots(const ak_sequences *s, int64_t *slots)
{
    *slots = s->state_in->shape[0];
    if (!ak_present(s->slots) && *slots != s->count)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "state_in: has %" PRId64 " states for %" PRId64
                       " sequences; if it is a pool, give state_slots to say where each starts",
                       *slots, s->count);
    return ak_check_leading_axes("state_in", s->state_in, 1);
}

attnkit_status ak_check_sequence_shapes(ak_sequences *sequences, int32_t rank,
                                        const int64_t *state_shape)
{
    sequences->count = sequences->batch;
    if (ak_present(sequences->starts))
        AK_TRY(ak_count_ragged_sequences(sequences->starts, sequences->input_name, sequences->batch,
                                         &sequences->count));
    const attnkit_tensor *in = sequences->state_in;
    const attnkit_tensor *out = sequences->state_out;
    if (ak_present(in))
        AK_TRY(ak_check_form("state_in", in, AK_F32_ONLY, rank));
    if (ak_present(out))
        AK_TRY(ak_check_form("state_out", out, AK_F32_ONLY, rank));

    int64_t out_slots = sequences->count;
    if (ak_present(sequences->slots) || ak_present(sequences->saves)) {
        AK_TRY(check_slot_shapes(sequences));
        out_slots = out->shape[0];
    }
    int64_t in_slots = out_slots;
    if (ak_present(sequences->saves) && ak_present(in))
        AK_TRY(count_start_slots(sequences, &in_slots));
    AK_TRY(check_state_shape("state_in", in, in_slots, rank, state_shape));
    return check_state_shape("state_out", out, out_slots, rank, state_shape);
}
