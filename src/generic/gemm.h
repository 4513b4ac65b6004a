/* The bodies of core/gemm_kernels.h. Before including this, an ISA defines its register tiles:
 *
 *   STRIP_ROWS, PANEL_VECS   rows and vectors of the outer-product tile
 *   DOT_ROWS                 rows of the dot-product tile, which has four columns
 *   BF16_FEWER_ROWS          optional: rows that a tile gives up to convert bf16
 *   CACHED_ROWS              `cached_rows`
 *
 * It may also define its own operations for generic/tile_fma.h. */
#ifndef AK_GENERIC_GEMM_H
#define AK_GENERIC_GEMM_H

#include "generic/gemm_dot.h"
#include "generic/gemm_pack.h"
#include "generic/gemm_step.h"
#include "generic/gemm_tile.h"

_Static_assert(PANEL_WIDTH <= AK_GEMM_MAX_PANEL, "packing has no room for this panel");

#define GEMM_KERNELS                                                                               \
    .panel_width = PANEL_WIDTH, .group_width = AK_GEMM_GROUP / PANEL_WIDTH * PANEL_WIDTH,          \
    .strip_rows = STRIP_ROWS, .cached_rows = CACHED_ROWS, .multiply = gemm_multiply,               \
    .stream = gemm_stream, .dot = gemm_dot, .pack = gemm_pack, .step = gemm_step

#endif
