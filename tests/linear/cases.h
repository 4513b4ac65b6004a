/* Random calls of the recurrent operators, and checking them against the references. */
#ifndef LINEAR_CASES_H
#define LINEAR_CASES_H

#include "harness/harness.h"
#include "reference/linear_attention.h"

/* The sequences of a random call. Any of the views may be absent. */
typedef struct {
    int64_t batch, tokens, count;
    attnkit_tensor starts, slots, saves, state_in, state_out;
} random_sequences;

/* A plain batch, or with `serving` maybe a ragged, pooled or saving one. Without it both states are
 * there. The first size of `state_shape` is ignored. */
random_sequences make_sequences(rng *r, int64_t longest, bool serving, int32_t rank,
                                const int64_t *state_shape);

/* Every option, dtype and layout, with gates of all kinds that keep the state bounded. */
attnkit_linear_attention_args random_linear_call(rng *r, bool serving);

/* A serving call with read-only f32 inputs, whose rows are dense and a multiple of 16 long. */
attnkit_linear_attention_args whole_vector_linear_call(rng *r);

/* A call that saves over 2 MiB of dense states, which the library then streams. */
attnkit_linear_attention_args much_saving_linear_call(rng *r);

/* A plain call cut down to a range of one axis: 0 for sequences, or 2 for tokens. */
attnkit_linear_attention_args linear_part(attnkit_linear_attention_args a, int32_t axis,
                                          int64_t start, int64_t stop);

/* A copy of a state's values, for a reference to update. Null for an absent one. */
double *values_of(const attnkit_tensor *state);

/* Runs the call, and compares its output and final state with the reference's. */
void check_linear_call(attnkit_context *context, const attnkit_linear_attention_args *args);

#endif
