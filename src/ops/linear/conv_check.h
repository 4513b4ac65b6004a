/* The causal convolution's checks. */
#ifndef AK_OPS_LINEAR_CONV_CHECK_H
#define AK_OPS_LINEAR_CONV_CHECK_H

#include "attnkit/linear_attention.h"
#include "ops/linear/sequences.h"

/* Copies the caller's struct to `a`, and checks all that needs no data or strides. `sequences` then
 * points into `a`. */
attnkit_status ak_conv_check_shapes(attnkit_causal_conv_args *a, ak_sequences *sequences,
                                    const void *given);

attnkit_status ak_conv_check_memory(attnkit_causal_conv_args *a);

#endif
