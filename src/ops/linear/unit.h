/* A unit of linear attention: a range of columns of one head of one sequence. unit.c moves its
 * tokens and state between the caller's memory and a worker's scratch. */
#ifndef AK_OPS_LINEAR_UNIT_H
#define AK_OPS_LINEAR_UNIT_H

#include "core/linear_kernels.h"
#include "ops/linear/job.h"

typedef struct {
    int64_t length, columns;
    /* Its first element in each view that is present. */
    char *q, *k, *v, *out, *gates, *beta, *state_in, *state_out;
} ak_linear_unit;

ak_linear_unit ak_linear_unit_at(const ak_linear_job *job, int64_t index);

/* `count` tokens from `first` on, at most a chunk. Loading also prepares them. */
void ak_linear_load_tokens(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                           int64_t count, ak_linear_tokens *tokens);
void ak_linear_store_outputs(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                             int64_t count, const ak_linear_tokens *tokens);

/* `state` is [key_dim][pitch]. An absent state loads as zeros, and is not stored. */
void ak_linear_load_state(const ak_linear_job *job, const ak_linear_unit *unit, float *state,
                          int64_t pitch);
void ak_linear_store_state(const ak_linear_job *job, const ak_linear_unit *unit, const float *state,
                           int64_t pitch);

/* Lists the memory that the chunk at `first` reads and writes, as far as it lies in runs, and
 * returns the end of the list. */
#define AK_MAX_RANGES (11 * AK_CHUNK) /* enough for four queries */
ak_byte_range *ak_linear_list_ranges(const ak_linear_job *job, const ak_linear_unit *unit,
                                     int64_t first, ak_byte_range ranges[AK_MAX_RANGES]);

#endif
