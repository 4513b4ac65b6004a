/* Cutting a sequence's keys into segments. It fixes the bits, so only the sequence's own shape may
 * enter, and never the threads. */
#ifndef AK_OPS_ATTENTION_SEGMENTS_H
#define AK_OPS_ATTENTION_SEGMENTS_H

#include "ops/attention/plan.h"

/* Sets `segments` and `segment_keys`, from the fields of the arithmetic before them. */
void ak_cut_into_segments(ak_sequence_plan *plan, int64_t groups);

#endif
