/* The layout operators, element by element. Each writes its outputs exactly as the library must.
 * The arguments are valid. */
#ifndef REFERENCE_LAYOUT_H
#define REFERENCE_LAYOUT_H

#include "attnkit/layout.h"

void ref_copy(const attnkit_copy_args *args);
void ref_split_qkv(const attnkit_split_qkv_args *args);
void ref_split_qkv_backward(const attnkit_split_qkv_backward_args *args);
void ref_split_qkv_heads(const attnkit_split_qkv_heads_args *args);
void ref_transform_0213(const attnkit_transform_0213_args *args);
void ref_bias_add_transform_20314(const attnkit_bias_add_transform_20314_args *args);
void ref_transform4d_0213(const attnkit_transform4d_0213_args *args);

/* out[to] = x[from]: the bits if the dtypes agree (a whole block if quantised), else the value. */
void ref_move(const attnkit_tensor *out, const int64_t *to, const attnkit_tensor *x,
              const int64_t *from);

#endif
