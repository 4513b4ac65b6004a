/* Checking the values of state_slots and save_slots.
 *
 * `marks` has a bit for each slot of state_out. Only the bytes in use are cleared, so the time does
 * not depend on the pool's size. */
#include "core/error.h"
#include "core/overlap.h"
#include "ops/linear/sequences.h"

static void clear_mark(uint8_t *marks, int64_t slot) { marks[slot / 8] = 0; }
static bool is_marked(const uint8_t *marks, int64_t slot)
{
    return marks[slot / 8] >> slot % 8 & 1;
}
static void mark(uint8_t *marks, int64_t slot) { marks[slot / 8] |= (uint8_t)(1 << slot % 8); }

/* Without save_slots, each sequence writes the slot that it starts from. */
static attnkit_status check_own_slots(const ak_sequences *s, uint8_t *marks)
{
    AK_TRY(ak_check_indices("state_slots", s->slots, 0, s->state_out->shape[0] - 1));
    for (int64_t n = 0; n < s->count; n++)
        clear_mark(marks, ak_index_at(s->slots, n));
    for (int64_t n = 0; n < s->count; n++) {
        const int64_t slot = ak_index_at(s->slots, n);
        if (is_marked(marks, slot))
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "state_slots: entry %" PRId64 " repeats slot %" PRId64
                           "; slots must be distinct, unless save_slots says where states go",
                           n, slot);
        mark(marks, slot);
    }
    return ATTNKIT_OK;
}

/* Two entries along a broadcast axis show all that more would. */
static int64_t entries_to_check(const attnkit_tensor *t, int32_t axis)
{
    if (ak_is_empty(t))
        return 0;
    return t->strides[axis] ? t->shape[axis] : ak_min(t->shape[axis], 2);
}

static attnkit_status check_start_range(const ak_sequences *s)
{
    for (int64_t n = 0, count = entries_to_check(s->slots, 0); n < count; n++) {
        const int64_t slot = ak_index_at(s->slots, n);
        if (slot >= 0 && !ak_present(s->state_in))
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "state_in: is absent, but state_slots starts sequence %" PRId64
                           " from slot %" PRId64 "; give the pool, or -1 to start from zeros",
                           n, slot);
        if (slot >= 0 && slot >= s->state_in->shape[0])
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "state_slots: entry %" PRId64 " is %" PRId64
                           ", but the pool has %" PRId64
                           " slots; name one of those, or -1 to start from zeros",
                           n, slot, s->state_in->shape[0]);
    }
    return ATTNKIT_OK;
}

/* Also clears the marks of the saved slots. */
static attnkit_status check_save_range(const ak_sequences *s, uint8_t *marks)
{
    const int64_t pool = s->state_out->shape[0];
    const int64_t tokens = entries_to_check(s->saves, 1);
    for (int64_t b = 0, batch = entries_to_check(s->saves, 0); b < batch; b++)
        for (int64_t t = 0; t < tokens; t++) {
            const int64_t slot = ak_saved_slot(s, b, t);
            if (slot >= pool)
                return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                               "save_slots: entry [%" PRId64 ",%" PRId64 "] is %" PRId64
                               ", but state_out has %" PRId64
                               " slots; name one of those, or -1 to save nothing",
                               b, t, slot, pool);
            if (slot >= 0)
                clear_mark(marks, slot);
        }
    return ATTNKIT_OK;
}

static attnkit_status mark_saves(ak_sequences *s, uint8_t *marks)
{
    const int64_t tokens = entries_to_check(s->saves, 1);
    for (int64_t b = 0, batch = entries_to_check(s->saves, 0); b < batch; b++)
        for (int64_t t = 0; t < tokens; t++) {
            const int64_t slot = ak_saved_slot(s, b, t);
            if (slot < 0)
                continue;
            if (is_marked(marks, slot))
                return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                               "save_slots: entry [%" PRId64 ",%" PRId64 "] repeats slot %" PRId64
                               "; give each saved state its own slot, and -1 to the other tokens",
                               b, t, slot);
            mark(marks, slot);
            s->saved++;
        }
    return ATTNKIT_OK;
}

static bool saves_to(const ak_sequences *s, const ak_linear_sequence *sequence, int64_t slot)
{
    for (int64_t t = 0; t < sequence->length; t++)
        if (ak_saved_slot(s, sequence->batch, sequence->first + t) == slot)
            return true;
    return false;
}

/* A slot is saved once, so of two sequences that start from it, one finds that it is not its own.
 */
static attnkit_status check_starts_survive(const ak_sequences *s, const uint8_t *marks)
{
    for (int64_t n = 0; n < s->count; n++) {
        const ak_linear_sequence sequence = ak_linear_sequence_at(s, n);
        if (sequence.slot >= 0 && is_marked(marks, sequence.slot) &&
            !saves_to(s, &sequence, sequence.slot))
            return AK_FAIL(ATTNKIT_ERROR_OVERLAP,
                           "save_slots: sequence %" PRId64 " starts from slot %" PRId64
                           ", which another saves over; save to a free slot, or to a separate pool",
                           n, sequence.slot);
    }
    return ATTNKIT_OK;
}

static attnkit_status check_saves(ak_sequences *s, uint8_t *marks)
{
    if (ak_present(s->slots))
        AK_TRY(check_start_range(s));
    AK_TRY(check_save_range(s, marks));
    const bool is_one_pool = ak_present(s->state_in) && !ak_is_empty(s->state_in) &&
                             ak_same_view(s->state_in, s->state_out);
    for (int64_t n = 0; is_one_pool && n < s->count; n++) {
        const int64_t slot = ak_linear_sequence_at(s, n).slot;
        if (slot >= 0)
            clear_mark(marks, slot);
    }
    AK_TRY(mark_saves(s, marks));
    return is_one_pool ? check_starts_survive(s, marks) : ATTNKIT_OK;
}

int64_t ak_sequence_scratch_bytes(const ak_sequences *sequences)
{
    const attnkit_tensor *pool = sequences->state_out;
    return ak_ceil_div(ak_present(pool) ? pool->shape[0] : sequences->count, 8);
}

attnkit_status ak_check_sequence_indices(ak_sequences *sequences, char *scratch)
{
    if (ak_present(sequences->starts))
        AK_TRY(ak_check_starts("q_starts", sequences->starts, sequences->tokens, true));
    sequences->saved = 0;
    if (ak_present(sequences->saves))
        return check_saves(sequences, (uint8_t *)scratch);
    return ak_present(sequences->slots) ? check_own_slots(sequences, (uint8_t *)scratch)
                                        : ATTNKIT_OK;
}
