/* What the mask does to one panel's scores over one block. */
#ifndef AK_OPS_ATTENTION_MASK_H
#define AK_OPS_ATTENTION_MASK_H

#include "ops/attention/deck.h"

typedef enum { AK_MASK_KEEPS_ALL, AK_MASK_HIDES_ALL, AK_MASK_MIXED } ak_mask_effect;

/* Shrinks p->visited by the keys that the mask hides from all rows at either end, and sets
 * p->unmasked. One sweep along each row settles causal, padding and window masks. */
void ak_trim_to_mask(const ak_deck *deck, ak_deck_panel *p, int64_t segment);

/* Most tiles of real masks are uniform, and then cost only this look. */
ak_mask_effect ak_classify_mask(const attnkit_tensor *mask, const ak_deck_panel *p, ak_range keys);

void ak_apply_mask(const ak_deck *deck, const ak_deck_panel *p, ak_range keys,
                   const ak_score_tile *scores);

/* What the mask, which may be absent, adds to one score: -inf if it hides that key. */
float ak_mask_addend(const attnkit_tensor *mask, const ak_query_row *row, int64_t key);

/* How many of `count` keys, from `key` on in `direction` (1 or -1), are known to get the same
 * addend as it does. At least 1. */
int64_t ak_mask_run(const attnkit_tensor *mask, const ak_query_row *row, int64_t key, int64_t count,
                    int64_t direction);

#endif
