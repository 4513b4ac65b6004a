/* The checks of form that softmax and linear attention share. They read no data. */
#ifndef AK_CORE_HEADS_H
#define AK_CORE_HEADS_H

#include "core/tensor.h"

/* None of a view's first `axes` axes is past ATTNKIT_MAX_LENGTH. */
attnkit_status ak_check_leading_axes(const char *name, const attnkit_tensor *t, int32_t axes);

/* ak_check_form for [batch, heads, tokens, head size], and the limits on those sizes. */
attnkit_status ak_check_heads_form(const char *name, const attnkit_tensor *t, uint32_t dtypes);

/* The argument `name`, whose tokens `starts_name` divides into sequences, has a batch of 1. */
attnkit_status ak_check_packed(const char *name, int64_t batch, const char *starts_name);

/* Checks `q_starts` for the argument `name`, and sets `count` to the number of sequences. */
attnkit_status ak_count_ragged_sequences(const attnkit_tensor *q_starts, const char *name,
                                         int64_t batch, int64_t *count);

#endif
