/* The bodies of core/linear_kernels.h. Before including this, an ISA defines:
 *
 *   LINEAR_TILE_ROWS  4 or 8: tokens or key channels in a register tile
 *   LINEAR_TILE_VECS  2 to 4: vectors across it
 *   LINEAR_STEP_VECS  4 or 8: vectors of a row that a step takes at once, in two registers each
 *
 * It may also define its own operations for generic/tile_fma.h. */
#ifndef AK_GENERIC_LINEAR_H
#define AK_GENERIC_LINEAR_H

#include "generic/linear/chunk.h"
#include "generic/linear/conv.h"
#include "generic/linear/prepare.h"
#include "generic/linear/step.h"

#define LEAST_CHUNK INT64_C(5) /* fewer tokens are faster one by one than padded to a chunk */

static void run_steps(ak_linear_tokens *t, const ak_linear_state *state)
{
    prepare_tokens(t);
    spread_head_gates(t);
    step_state(t, state);
}

/* Prepares the tokens for the matrix form if it suits them, and else for the sequential one. */
AK_INLINE bool choose_matrix_form(ak_linear_tokens *t, float *debt)
{
    prepare_tokens(t);
    if (t->count >= LEAST_CHUNK && t->key_dim > 0) {
        pad_chunk(t);
        if (fold_gates(t, debt))
            return true;
    }
    spread_head_gates(t);
    return false;
}

static void run_chunk(ak_linear_tokens *t, const ak_linear_strips *state, ak_lookahead *lookahead)
{
    const bool is_matrix_form = choose_matrix_form(t, state->decay_debt);
    paced_lookahead ahead = start_prefetching(lookahead, prefetch_turns(t));
    for (int64_t column = 0, vecs; column < t->columns; column += vecs * VEC_LANES) {
        const strip s = {state->strips + column * t->key_dim, t->u, column};
        vecs = strip_width(t->columns - column) / VEC_LANES;
        if (is_matrix_form)
            WITH_CONSTANT_VECS(vecs, multiply_strip, t, s, &ahead);
        else
            step_strip(t, s, vecs);
    }
    stop_prefetching(&ahead);
}

#define LINEAR_KERNELS                                                                             \
    {                                                                                              \
        .steps = run_steps, .strip_width = strip_width, .copy_strip = copy_strip,                  \
        .chunk = run_chunk, .convolve = convolve                                                   \
    }

#endif
