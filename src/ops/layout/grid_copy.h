/* Copying one grid to another, whatever their strides and dtypes. */
#ifndef AK_OPS_LAYOUT_GRID_COPY_H
#define AK_OPS_LAYOUT_GRID_COPY_H

#include "core/layout_kernels.h"

/* out = x + bias, on this thread. `bias` may be null. The dtypes are floats, or else x's and out's
 * are equal and there is no bias. Sizes are at least 1. */
void ak_copy_grid(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                  const ak_grid *bias, int64_t rows, int64_t columns);

/* The same through the `stream` kernel, if the output's runs are long enough to gain by it. */
void ak_stream_grid(const ak_layout_kernels *kernels, const ak_grid *out, const ak_grid *x,
                    const ak_grid *bias, int64_t rows, int64_t columns);

#endif
