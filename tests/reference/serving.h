/* kv_append, rope and merge_attention, value by value. The arguments are valid. */
#ifndef REFERENCE_SERVING_H
#define REFERENCE_SERVING_H

#include "attnkit/serving.h"

/* Writes the caches exactly as the library must. */
void ref_kv_append(const attnkit_kv_append_args *args);

/* These give float64 results in row-major order, and leave the args' outputs alone. */
void ref_rope(const attnkit_rope_args *args, double *out);
void ref_merge_attention(const attnkit_merge_attention_args *args, double *out, double *lse);

#endif
