/* What a worker holds while it runs a task of linear attention. */
#ifndef AK_OPS_LINEAR_WORKER_H
#define AK_OPS_LINEAR_WORKER_H

#include "ops/linear/bands.h"
#include "ops/linear/ranges.h"
#include "ops/linear/tokens.h"

typedef struct {
    const ak_linear_job *job;
    ak_linear_tokens tokens;
    ak_row_copies copies;

    /* For each unit of a band: its decay debt and then its strips, or a dense state. */
    float *states;
    int64_t debt_floats, state_floats;
    bool holds_dense_states; /* those that the last band saved */
    ak_range_list *ranges;
} ak_linear_worker;

/* Takes a band through the sequential form, from the caller's states to the caller's. Does nothing
 * and returns false if it has too many tokens for that, or states that are not dense alike. */
bool ak_try_stepping(ak_linear_worker *w, const ak_linear_band *band, const ak_linear_band *next);

#endif
