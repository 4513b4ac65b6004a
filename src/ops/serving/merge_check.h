/* merge_attention's checks. */
#ifndef AK_OPS_SERVING_MERGE_CHECK_H
#define AK_OPS_SERVING_MERGE_CHECK_H

#include "attnkit/serving.h"

/* Copies the caller's struct to `args`, and checks all that needs no data or strides. */
attnkit_status ak_merge_check_shapes(attnkit_merge_attention_args *args, const void *given);

attnkit_status ak_merge_check_memory(attnkit_merge_attention_args *args);

#endif
