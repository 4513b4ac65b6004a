/* The norm kernels for grids of any strides. Those that are not dense pass through a stage in L1,
 * with the same bits as a result. */
#ifndef AK_OPS_NORM_PASSES_H
#define AK_OPS_NORM_PASSES_H

#include "core/kernels.h"
#include "core/norm_kernels.h"

/* Sets each row's sums. */
void ak_norm_measure(const ak_kernels *kernels, ak_norm_sums *sums, const ak_grid *x,
                     const ak_norm_frame *frame, bool needs_sum, int64_t rows, int64_t columns);

/* Whether a pass with this dense `out` may set `streams`. */
bool ak_norm_can_stream(const ak_grid *out, int64_t columns);

void ak_norm_write(const ak_kernels *kernels, const ak_norm_pass *pass, const ak_norm_map *maps,
                   int64_t rows, int64_t columns);

#endif
