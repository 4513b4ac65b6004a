/* Bringing a unit's tokens to the kernels, and their results back. */
#ifndef AK_OPS_LINEAR_TOKENS_H
#define AK_OPS_LINEAR_TOKENS_H

#include "ops/linear/unit.h"

/* Scratch for the rows of a chunk that kernels cannot use where they lie. */
typedef struct {
    ak_token_rows q, k, gates, log_gates, v, out;
} ak_row_copies;

/* Points `tokens` at `count` tokens from `first` on, at most a chunk. With `may_pad`, a kernel may
 * use the rows of a whole chunk. */
void ak_linear_load_tokens(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                           int64_t count, bool may_pad, const ak_row_copies *copies,
                           ak_linear_tokens *tokens);

/* Writes out those tokens' results, unless the kernel has. */
void ak_linear_store_outputs(const ak_linear_job *job, const ak_linear_unit *unit, int64_t first,
                             const ak_row_copies *copies, const ak_linear_tokens *tokens);

#endif
