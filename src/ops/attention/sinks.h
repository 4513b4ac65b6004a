/* A sink is a key that came before all others, with a value of zero. */
#ifndef AK_OPS_ATTENTION_SINKS_H
#define AK_OPS_ATTENTION_SINKS_H

#include "ops/attention/deck.h"

/* Adds the sinks to a panel's empty running softmax. */
void ak_start_from_sinks(const ak_deck *deck, const ak_deck_panel *p);

/* A row's lse from its running softmax. One that its sink leads keeps all of the sink's bits. */
float ak_log_sum_exp(const ak_deck *deck, const ak_query_row *row, float largest, float sum);

#endif
