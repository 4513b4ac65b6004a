/* Keeping a hidden value out of the result.
 *
 * A hidden key weighs exactly 0, which silences any finite value but turns the others into NaN.
 * Looking at every value would cost decode a second pass, so a segment first runs unchecked. If a
 * total then is not finite, it runs again and *screens* each block: rows of V that are not finite
 * are erased from the product, and added only to the query rows that see them. The other query rows
 * get the bits that any finite value would have given. */
#ifndef AK_OPS_ATTENTION_HIDDEN_H
#define AK_OPS_ATTENTION_HIDDEN_H

#include "ops/attention/stream.h"

/* Whether the segment that the band has just attended must run again. */
bool ak_needs_screening(const ak_band *band, int64_t segment);

typedef struct {
    int64_t count;
    int32_t keys[AK_MAX_KEY_BLOCK];
} ak_erased_values;

/* Loads a block as ak_stream_load does, and erases its rows that are not finite. */
void ak_load_screened(ak_stream *values, ak_block block, ak_erased_values *erased);

/* Adds those rows for a panel that has just attended `keys`, and whose weights the deck holds. */
void ak_add_erased_values(const ak_deck *deck, const ak_deck_panel *p, ak_range keys,
                          const ak_stream *values, const ak_erased_values *erased);

#endif
