/* ALiBi. A bias that all of a row's weighty keys share would only round their differences away. So
 * the row's scores are held with no bias at the key that the bias and the mask together favour
 * most. That key is `alibi_gap` further from the query than its nearest key is. */
#ifndef AK_OPS_ATTENTION_ALIBI_H
#define AK_OPS_ATTENTION_ALIBI_H

#include <stdlib.h>

#include "ops/attention/deck.h"

/* For a row whose other fields are set. */
int32_t ak_find_alibi_gap(const ak_deck *deck, const ak_query_row *row);

void ak_add_alibi(const ak_deck *deck, const ak_deck_panel *p, ak_range keys,
                  const ak_score_tile *scores);

static inline int64_t ak_nearest_key(const ak_sequence *sequence, const ak_query_row *row)
{
    return ak_clamp(row->position, 0, sequence->kv_len - 1);
}

/* How much higher a row's scores are held than they truly are. */
static inline double ak_alibi_lift(const ak_sequence *sequence, const ak_query_row *row)
{
    const int64_t distance = llabs(row->position - ak_nearest_key(sequence, row)) + row->alibi_gap;
    return distance ? row->slope * (double)distance : 0;
}

#endif
