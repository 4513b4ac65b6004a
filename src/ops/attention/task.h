/* One task of a wave: some panels of some groups, through all of their segments or one. */
#ifndef AK_OPS_ATTENTION_TASK_H
#define AK_OPS_ATTENTION_TASK_H

#include "ops/attention/deck.h"

typedef struct {
    ak_wave wave;
    ak_worker_layout layout;
    char *workers; /* layout.end bytes for each */
} ak_attention_job;

/* An attnkit_task_fn over an ak_attention_job. */
void ak_attention_task(void *opaque, int64_t task, int32_t worker);

#endif
