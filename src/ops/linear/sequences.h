/* What the recurrent operators share: which tokens and which state belong to each sequence. */
#ifndef AK_OPS_LINEAR_SEQUENCES_H
#define AK_OPS_LINEAR_SEQUENCES_H

#include "core/heads.h"
#include "core/scratch_layout.h"

/* The views are the driver's own copies, and any may be absent. */
typedef struct {
    const attnkit_tensor *starts, *slots, *saves, *state_in, *state_out;
    const char *input_name;
    int64_t batch, tokens; /* of the inputs */
    int64_t count;         /* set by ak_check_sequence_shapes */
    int64_t saved;         /* states that `saves` names; set by ak_check_sequence_indices */
} ak_sequences;

typedef struct {
    int64_t batch, first, length; /* its tokens */
    int64_t slot;                 /* the state that it starts from; zeros if negative */
} ak_linear_sequence;

/* Under save_slots, a sequence is cut after each saved token into legs, which run as separate
 * calls would. Only the first starts from state_in, and only the last may have no slot to go to. */
typedef struct {
    int64_t first, end; /* its tokens, counted from the sequence's first */
    int64_t from, to;   /* slots; negative for none */
} ak_linear_leg;

/* Checks all that needs no data. `state_shape` has `rank` sizes, of which the first is ignored. */
attnkit_status ak_check_sequence_shapes(ak_sequences *sequences, int32_t rank,
                                        const int64_t *state_shape);

/* Scratch that ak_check_sequence_indices needs. */
int64_t ak_sequence_scratch_bytes(const ak_sequences *sequences);

/* Checks the starts and the slots, whose memory has been checked. */
attnkit_status ak_check_sequence_indices(ak_sequences *sequences, char *scratch);

static inline ak_linear_sequence ak_linear_sequence_at(const ak_sequences *s, int64_t n)
{
    const int64_t slot = ak_present(s->slots) ? ak_index_at(s->slots, n) : n;
    if (!ak_present(s->starts))
        return (ak_linear_sequence){n, 0, s->tokens, slot};
    const int64_t first = ak_index_at(s->starts, n);
    return (ak_linear_sequence){0, first, ak_index_at(s->starts, n + 1) - first, slot};
}

static inline int64_t ak_saved_slot(const ak_sequences *s, int64_t batch, int64_t token)
{
    return ak_load_index(s->saves->dtype, ak_address(s->saves, batch, token, 0));
}

static inline ak_linear_leg ak_before_first_leg(const ak_linear_sequence *sequence)
{
    return (ak_linear_leg){.to = sequence->slot};
}

/* For a `last` that ends before the sequence does. */
static inline ak_linear_leg ak_leg_after(const ak_sequences *s, const ak_linear_sequence *sequence,
                                         ak_linear_leg last)
{
    ak_linear_leg leg = {last.end, last.end, last.to, -1};
    while (leg.to < 0 && leg.end < sequence->length)
        leg.to = ak_saved_slot(s, sequence->batch, sequence->first + leg.end++);
    return leg;
}

static inline bool ak_sequences_write_anything(const ak_sequences *s, const attnkit_tensor *out)
{
    const bool has_states = ak_present(s->saves) ? s->saved > 0 : ak_present(s->state_out);
    return s->count > 0 && (!ak_is_empty(out) || (has_states && !ak_is_empty(s->state_out)));
}

#endif
