/* The bodies of core/linear_kernels.h. Before including this, an ISA defines:
 *
 *   LINEAR_TILE_ROWS  4 or 8: tokens or key channels in a register tile
 *   LINEAR_TILE_VECS  2 to 4: vectors across it
 *   LINEAR_STEP_VECS  4 or 8: vectors of a row that a step takes at once, in two registers each
 *
 * It may also define its own operations for generic/tile_fma.h, a stream_as, and
 * LINEAR_FMA_IS_EXACT as false if its vec_fma rounds the product. */
#ifndef AK_GENERIC_LINEAR_H
#define AK_GENERIC_LINEAR_H

#ifndef LINEAR_FMA_IS_EXACT
#define LINEAR_FMA_IS_EXACT true
#endif

#include "generic/linear/chunk.h"
#include "generic/linear/conv.h"
#include "generic/linear/prepare.h"
#include "generic/linear/reset.h"
#include "generic/linear/step.h"

#define LEAST_CHUNK INT64_C(5) /* fewer tokens are faster one by one than padded to a chunk */

static void run_steps(ak_linear_tokens *t, const ak_linear_state *state)
{
    prepare_tokens(t);
    spread_head_gates(t);
    const bool splits_gates = split_token_gates(t);
    if (has_reset(t))
        step_state_with_resets(t, *state, splits_gates);
    else
        step_state(t, state, splits_gates);
}

typedef struct {
    bool is_matrix, splits_gates, resets;
} chunk_form;

/* Prepares the tokens for the matrix form if it suits them, and else for the sequential one. */
AK_INLINE chunk_form choose_form(ak_linear_tokens *t, const ak_linear_strips *state)
{
    prepare_tokens(t);
    if (t->count >= LEAST_CHUNK && t->key_dim > 0) {
        pad_chunk(t);
        if (fold_gates(t, state->decay_debt) && multiplying_resets(t, state->strips)) {
            const bool splits = carry_debt(t, state);
            if (splits)
                split_chunk_decay(t, state->settles_debt);
            return (chunk_form){.is_matrix = true, .splits_gates = splits};
        }
    }
    spread_head_gates(t);
    return (chunk_form){.splits_gates = split_token_gates(t), .resets = has_reset(t)};
}

static void run_chunk(ak_linear_tokens *t, const ak_linear_strips *state, ak_lookahead *lookahead)
{
    const chunk_form form = choose_form(t, state);
    paced_lookahead ahead = start_prefetching(lookahead, prefetch_turns(t));
    for (int64_t column = 0, vecs; column < t->columns; column += vecs * VEC_LANES) {
        const strip s = {state->strips + column * t->key_dim, t->u, column};
        vecs = strip_width(t->columns - column) / VEC_LANES;
        if (form.is_matrix)
            WITH_CONSTANT_VECS(vecs, multiply_strip, t, s, form.splits_gates, &ahead);
        else if (form.resets)
            step_strip_with_resets(t, s, form.splits_gates, vecs);
        else
            step_strip(t, s, form.splits_gates, vecs);
    }
    stop_prefetching(&ahead);
}

#define LINEAR_KERNELS                                                                             \
    .steps = run_steps, .strip_width = strip_width, .copy_strip = copy_strip, .chunk = run_chunk,  \
    .convolve = convolve

#endif
