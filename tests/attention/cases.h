/* Random attention calls, and checking a call against the reference. */
#ifndef ATTENTION_CASES_H
#define ATTENTION_CASES_H

#include "harness/harness.h"

/* A valid call in the arena with random sizes, dtypes, layouts and options, `lse` included. Slots
 * that must never be read hold NaN, and page table entries that are not needed are out of range.
 * With `serving`, the queries or the keys are ragged or paged. */
attnkit_attention_args random_attention(rng *r, bool serving);

/* Runs the call and compares `out`, and `lse` if it is present, with the reference. */
void check_attention(attnkit_context *context, const attnkit_attention_args *args);

/* Runs the call again into poisoned outputs, and checks that it gives the bits that it holds. */
void check_attention_repeats(attnkit_context *context, const attnkit_attention_args *args);

#endif
