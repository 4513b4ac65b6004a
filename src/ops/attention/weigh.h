/* All that lies between QK and PV. */
#ifndef AK_OPS_ATTENTION_WEIGH_H
#define AK_OPS_ATTENTION_WEIGH_H

#include "ops/attention/deck.h"

/* Turns a panel's scores for a block's `keys` into weights, under every option and, if `masked`,
 * the mask. Sets `rescale` for PV. */
void ak_weigh_scores(const ak_deck *deck, ak_deck_panel *p, ak_range keys, bool masked,
                     const ak_score_tile *scores, float *rescale);

#endif
