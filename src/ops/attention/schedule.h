/* The part of a plan that follows the threads and the rest of the batch. */
#ifndef AK_OPS_ATTENTION_SCHEDULE_H
#define AK_OPS_ATTENTION_SCHEDULE_H

#include "ops/attention/plan.h"

/* Schedules the first round of a lot whose arithmetic and workers are set. `work` is all of it. */
void ak_schedule_lot(ak_lot *lot, double work);

/* For a lot that `has_more_rounds`, once this one's tasks are done. */
void ak_schedule_next_round(ak_lot *lot);

#endif
