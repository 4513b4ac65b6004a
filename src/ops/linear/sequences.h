/* What the recurrent operators share: which tokens and which state belong to each sequence. */
#ifndef AK_OPS_LINEAR_SEQUENCES_H
#define AK_OPS_LINEAR_SEQUENCES_H

#include "core/tensor.h"

/* The views are the driver's own copies, and any may be absent. */
typedef struct {
    const attnkit_tensor *starts, *slots, *state_in, *state_out;
    int64_t batch, tokens; /* of the inputs */
    int64_t count;         /* set by ak_check_sequence_shapes */
} ak_sequences;

typedef struct {
    int64_t batch, first, length; /* its tokens */
    int64_t slot;                 /* its state */
} ak_sequence;

/* Checks all that needs no data. `state_shape` has `rank` sizes, of which the first is ignored. */
attnkit_status ak_check_sequence_shapes(ak_sequences *sequences, int32_t rank,
                                        const int64_t *state_shape);

/* Scratch that ak_check_sequence_indices needs. */
int64_t ak_sequence_scratch_bytes(const ak_sequences *sequences);

/* Checks the starts and the slots, whose memory has been checked. */
attnkit_status ak_check_sequence_indices(const ak_sequences *sequences, char *scratch);

/* Refuses a size of the first `axes` axes that is past ATTNKIT_MAX_LENGTH. */
attnkit_status ak_check_leading_axes(const char *name, const attnkit_tensor *t, int32_t axes);

static inline ak_sequence ak_sequence_at(const ak_sequences *s, int64_t n)
{
    const int64_t slot = ak_present(s->slots) ? ak_index_at(s->slots, n) : n;
    if (!ak_present(s->starts))
        return (ak_sequence){n, 0, s->tokens, slot};
    const int64_t first = ak_index_at(s->starts, n);
    return (ak_sequence){0, first, ak_index_at(s->starts, n + 1) - first, slot};
}

static inline bool ak_sequences_write_anything(const ak_sequences *s, const attnkit_tensor *out)
{
    return s->count > 0 &&
           (!ak_is_empty(out) || (ak_present(s->state_out) && !ak_is_empty(s->state_out)));
}

/* Floats in a scratch row of `width`: an odd number of cache lines, so that a column of such rows
 * spreads over all the cache's sets. */
static inline int64_t ak_spread_pitch(int64_t width)
{
    const int64_t line = AK_CACHE_LINE / (int64_t)sizeof(float);
    return (ak_ceil_div(width, line) | 1) * line;
}

/* Takes `bytes`, rounded up to cache lines, from the scratch at `base` of which `*used` bytes are
 * taken. With a null `base` it only counts. */
static inline void *ak_take_scratch(char *base, int64_t *used, int64_t bytes)
{
    void *taken = base ? base + *used : NULL;
    *used = ak_size_add(*used, ak_round_up(ak_min(bytes, INT64_MAX / 2), AK_CACHE_LINE));
    return taken;
}

#endif
