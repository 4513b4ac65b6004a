/* The bodies of core/linear_kernels.h. Before including this, an ISA defines:
 *
 *   LINEAR_TILE_ROWS  4 or 8: tokens or key channels in a register tile
 *   LINEAR_TILE_VECS  2 to 4: vectors across it */
#ifndef AK_GENERIC_LINEAR_H
#define AK_GENERIC_LINEAR_H

#include "generic/linear/chunk.h"
#include "generic/linear/conv.h"
#include "generic/linear/prepare.h"
#include "generic/linear/step.h"

#define LINEAR_KERNELS                                                                             \
    {                                                                                              \
        .prepare = prepare_tokens, .step = run_step, .chunk = run_chunk, .convolve = convolve      \
    }

#endif
