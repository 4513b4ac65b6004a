/* Choosing what the products prefetch while they work on a block. */
#ifndef AK_OPS_ATTENTION_PREFETCH_H
#define AK_OPS_ATTENTION_PREFETCH_H

#include "ops/attention/stream.h"

/* For wide panels: queues the `next` block, which may be empty. */
void ak_queue_upcoming(const ak_stream *k, const ak_stream *v, ak_block next,
                       ak_prefetch_queue *queue);

/* Has thin panels prefetch, while they read `current`, what they read after it. */
void ak_streams_look_ahead(ak_stream *k, ak_stream *v, ak_block current, ak_block next);

#endif
