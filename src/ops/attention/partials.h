/* The partial results of a split sequence, and merging them.
 *
 * Each group has a count of finished tasks for each panel, and then `slots` softmax states. Slot 0
 * starts as segment 0's, and the others are merged into it in order, as one task would merge them.
 * If there are more segments than slots, they take the other slots in rounds. */
#ifndef AK_OPS_ATTENTION_PARTIALS_H
#define AK_OPS_ATTENTION_PARTIALS_H

#include "ops/attention/deck.h"

/* Where a deck's running softmax is for one segment of this round. */
float *ak_partial_state(const ak_deck *deck, int64_t segment);

/* For a plan without `merge_parts`, after each segment. The task that finishes a deck's last of the
 * round merges them all, and after the last round stores the deck. */
void ak_finish_segment(const ak_deck *deck);

/* For a plan with `merge_parts`, once all of the round's segments are done: the same for one part
 * of the columns of a deck of one panel. */
void ak_merge_part(const ak_deck *deck, int64_t part);

#endif
