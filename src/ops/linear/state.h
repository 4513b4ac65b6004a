/* Moving a unit's state between the caller's memory and the strips in a worker's scratch. */
#ifndef AK_OPS_LINEAR_STATE_H
#define AK_OPS_LINEAR_STATE_H

#include "ops/linear/unit.h"

/* An absent state loads as zeros, and is not stored. */
void ak_linear_load_state(const ak_linear_job *job, const ak_linear_unit *unit, float *strips);
void ak_linear_store_state(const ak_linear_job *job, const ak_linear_unit *unit, float *strips);

#endif
