/* Random attention calls, and checking a call against the reference. */
#ifndef ATTENTION_CASES_H
#define ATTENTION_CASES_H

#include "core/attention_products.h"
#include "harness/harness.h"

/* A valid call in the arena with random sizes, dtypes, layouts and options, `lse` included. Slots
 * that must never be read hold NaN, and page table entries that are not needed are out of range.
 * With `serving`, the queries or the keys are ragged or paged. */
attnkit_attention_args random_attention(rng *r, bool serving);

/* The same at the default precision, with sizes and dtypes that suit `products`, unless null. */
attnkit_attention_args random_attention_for(rng *r, bool serving,
                                            const ak_attention_products *products);

/* An attnkit_precision, mostly the default. */
int32_t random_precision(rng *r);

/* The error that an attnkit_precision permits. */
double class_error(int32_t precision);

/* Runs the call and compares `out`, and `lse` if it is present, with the reference. At a narrow
 * precision it compares their RMS errors with the class, so inputs must be about unit-normal. */
void check_attention(attnkit_context *context, const attnkit_attention_args *args);

/* Runs the call again into poisoned outputs, and checks that it gives the bits that it holds. */
void check_attention_repeats(attnkit_context *context, const attnkit_attention_args *args);

#endif
