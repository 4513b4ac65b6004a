/* Linear attention and the causal convolution by their definitions, in float64. They take
 * arguments that the library accepts, and write to none of them. */
#ifndef REFERENCE_LINEAR_ATTENTION_H
#define REFERENCE_LINEAR_ATTENTION_H

#include "attnkit/linear_attention.h"

/* `out` is row-major in the shape of args->out. So is `states` in that of args->state_out; it may
 * be null, and entries of a pool that nothing is written to are left alone.
 *
 * Returns m of the error bound in docs/linear-attention.md. */
double ref_linear_attention(const attnkit_linear_attention_args *args, double *out, double *states);

void ref_causal_conv(const attnkit_causal_conv_args *args, double *out, double *states);

#endif
