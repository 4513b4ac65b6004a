#include "ops/linear/sequences.h"

#include "core/error.h"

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

    int64_t shape[ATTNKIT_MAX_RANK];
    memcpy(shape, state_shape, (size_t)rank * sizeof *shape);
    shape[0] = sequences->count;
    if (ak_present(sequences->slots)) {
        AK_TRY(ak_check_form("state_slots", sequences->slots, AK_INDICES, 1));
        AK_TRY(ak_check_shape("state_slots", sequences->slots, 1, &sequences->count));
        if (!ak_present(out))
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "state_out: is required with state_slots");
        AK_TRY(ak_check_leading_axes("state_out", out, 1));
        shape[0] = out->shape[0];
    }
    if (ak_present(in))
        AK_TRY(ak_check_shape("state_in", in, rank, shape));
    return ak_present(out) ? ak_check_shape("state_out", out, rank, shape) : ATTNKIT_OK;
}

int64_t ak_sequence_scratch_bytes(const ak_sequences *sequences)
{
    const attnkit_tensor *pool = sequences->state_out;
    return ak_ceil_div(ak_present(pool) ? pool->shape[0] : sequences->count, 8);
}

/* `seen` has a bit for each entry of the pool. Only the bytes in use are cleared, so the time does
 * not depend on the pool's size. */
static attnkit_status check_distinct(const attnkit_tensor *slots, uint8_t *seen)
{
    for (int64_t n = 0; n < slots->shape[0]; n++)
        seen[ak_index_at(slots, n) / 8] = 0;
    for (int64_t n = 0; n < slots->shape[0]; n++) {
        const int64_t slot = ak_index_at(slots, n);
        if (seen[slot / 8] >> slot % 8 & 1)
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "state_slots: entry %" PRId64 " repeats slot %" PRId64
                           "; slots must be distinct",
                           n, slot);
        seen[slot / 8] |= (uint8_t)(1 << slot % 8);
    }
    return ATTNKIT_OK;
}

attnkit_status ak_check_sequence_indices(const ak_sequences *sequences, char *scratch)
{
    if (ak_present(sequences->starts))
        AK_TRY(ak_check_starts("q_starts", sequences->starts, sequences->tokens, true));
    if (!ak_present(sequences->slots))
        return ATTNKIT_OK;
    AK_TRY(
        ak_check_indices("state_slots", sequences->slots, 0, sequences->state_out->shape[0] - 1));
    return check_distinct(sequences->slots, (uint8_t *)scratch);
}
