/* The running softmax of a deck's panels, from the start of a segment to its merge.
 *
 * An f32 sum loses up to half an ulp with each term, so none takes more than a block's keys, or
 * AK_UNSETTLED_BLOCKS blocks, or a group's segments. Longer runs of blocks are settled into
 * doubles.
 */
#ifndef AK_OPS_ATTENTION_STATE_H
#define AK_OPS_ATTENTION_STATE_H

#include "ops/attention/deck.h"

/* Whether a panel has a running softmax in a segment: in the first, and in those that it sees. */
static inline bool ak_takes_part_in(const ak_deck *deck, const ak_deck_panel *p, int64_t segment)
{
    if (segment == 0)
        return true;
    const ak_range seen = ak_intersect(ak_segment_keys(deck->plan, segment), p->seen_by_any);
    return seen.begin < seen.end;
}

/* A panel with its running softmax in one of the deck's states. */
ak_panel ak_panel_at(const ak_deck *deck, const ak_deck_panel *p, float *state);

/* Starts the panels' running softmax afresh, at `state`; the first segment's from the sinks. */
void ak_deck_reset(const ak_deck *deck, float *state, int64_t segment);

/* Moves a panel's sum and totals into its settled ones. */
void ak_settle_panel(const ak_deck *deck, const ak_deck_panel *p);

/* Call this before each block that a panel attends. */
static inline void ak_count_block(const ak_deck *deck, ak_deck_panel *p)
{
    if (p->blocks > 0 && p->blocks % AK_UNSETTLED_BLOCKS == 0)
        ak_settle_panel(deck, p);
    p->blocks++;
}

/* At the end of a segment of a plan that settles, takes back what was settled. */
void ak_deck_restore(const ak_deck *deck);

/* Merges a segment's running softmax at `part` into that at `whole`, which becomes the panels' own.
 */
void ak_deck_merge(const ak_deck *deck, float *whole, float *part, int64_t segment);

#endif
