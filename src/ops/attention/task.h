/* One task of a lot: some panels of some groups, through all of their segments or one. */
#ifndef AK_OPS_ATTENTION_TASK_H
#define AK_OPS_ATTENTION_TASK_H

#include "ops/attention/deck.h"

typedef struct {
    ak_lot lot;
    ak_worker_layout layout;
    char *workers; /* layout.end bytes for each */
} ak_attention_job;

/* The attnkit_task_fn of each phase. */
void ak_attention_task(void *opaque, int64_t task, int32_t worker);
void ak_attention_merge_task(void *opaque, int64_t task, int32_t worker);

#endif
