/* What the mask does to one panel's scores over one block. */
#ifndef AK_OPS_ATTENTION_MASK_H
#define AK_OPS_ATTENTION_MASK_H

#include "ops/attention/tile.h"

typedef enum { AK_MASK_KEEPS_ALL, AK_MASK_HIDES_ALL, AK_MASK_MIXED } ak_mask_effect;

/* Narrows p->visited by the keys that the mask hides from all rows at either end, and sets
 * p->unmasked. One sweep along each row settles causal, padding and window masks. */
void ak_trim_to_mask(const ak_tile *tile, ak_tile_panel *p);

/* Most tiles of real masks are uniform, and then cost only this look. */
ak_mask_effect ak_classify_mask(const attnkit_tensor *mask, const ak_tile_panel *p, ak_range keys);

void ak_apply_mask(const ak_tile *tile, const ak_tile_panel *p, ak_range keys,
                   const ak_score_tile *scores);

#endif
