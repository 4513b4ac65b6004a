/* What the mask and the row lists of FLASH_ATTN_EXT come to. A model's layers share them, so they
 * are read once in each run of a graph. */
#ifndef GGML_ATTNKIT_MASKS_H
#define GGML_ATTNKIT_MASKS_H

#include "host.h"

typedef struct {
    const struct ggml_tensor *mask, *rows; /* what was read; `rows` may be null */
    int64_t sequences, queries, keys;

    int32_t *lengths; /* [sequences]: no later key is visible */
    int32_t *table;   /* [sequences, keys]: `rows`, with 0 for its negative entries */
    size_t capacity;  /* of both together */

    bool is_causal; /* the mask says no more than that, and the lengths */
    bool has_holes; /* a negative entry of `rows` hides a key within a length */
    bool is_run;    /* there is one sequence, and its rows follow each other */
} mask_summary;

/* Models alternate between a few masks, such as a window and the whole context. */
enum { CACHED_MASKS = 4 };

typedef struct {
    mask_summary entries[CACHED_MASKS];
    int32_t next;
    float *scratch;
    size_t scratch_count;
} mask_cache;

/* Of a node that has a mask. Both return null if there is no memory. */
const mask_summary *masks_summarise(mask_cache *cache, const struct ggml_tensor *node);

/* [queries, keys]: one head's mask, times `slope`, and -inf at the holes of the row list. */
const float *masks_expand(mask_cache *cache, const struct ggml_tensor *node, int64_t sequence,
                          int64_t head, float slope);

void masks_forget(mask_cache *cache);
void masks_release(mask_cache *cache);

#endif
