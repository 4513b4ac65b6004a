/* What the recurrent operators share: which tokens and which state belong to each sequence. */
#ifndef AK_OPS_LINEAR_SEQUENCES_H
#define AK_OPS_LINEAR_SEQUENCES_H

#include "core/heads.h"
#include "core/scratch_layout.h"

/* The views are the driver's own copies, and any may be absent. */
typedef struct {
    const attnkit_tensor *starts, *slots, *state_in, *state_out;
    const char *input_name;
    int64_t batch, tokens; /* of the inputs */
    int64_t count;         /* set by ak_check_sequence_shapes */
} ak_sequences;

typedef struct {
    int64_t batch, first, length; /* its tokens */
    int64_t slot;                 /* its state */
} ak_linear_sequence;

/* Checks all that needs no data. `state_shape` has `rank` sizes, of which the first is ignored. */
attnkit_status ak_check_sequence_shapes(ak_sequences *sequences, int32_t rank,
                                        const int64_t *state_shape);

/* Scratch that ak_check_sequence_indices needs. */
int64_t ak_sequence_scratch_bytes(const ak_sequences *sequences);

/* Checks the starts and the slots, whose memory has been checked. */
attnkit_status ak_check_sequence_indices(const ak_sequences *sequences, char *scratch);

static inline ak_linear_sequence ak_linear_sequence_at(const ak_sequences *s, int64_t n)
{
    const int64_t slot = ak_present(s->slots) ? ak_index_at(s->slots, n) : n;
    if (!ak_present(s->starts))
        return (ak_linear_sequence){n, 0, s->tokens, slot};
    const int64_t first = ak_index_at(s->starts, n);
    return (ak_linear_sequence){0, first, ak_index_at(s->starts, n + 1) - first, slot};
}

static inline bool ak_sequences_write_anything(const ak_sequences *s, const attnkit_tensor *out)
{
    return s->count > 0 &&
           (!ak_is_empty(out) || (ak_present(s->state_out) && !ak_is_empty(s->state_out)));
}

#endif
