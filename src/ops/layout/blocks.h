/* Converting between floats and quantised blocks, on this thread. Sizes are at least 1. */
#ifndef AK_OPS_LAYOUT_BLOCKS_H
#define AK_OPS_LAYOUT_BLOCKS_H

#include "core/grid.h"
#include "core/kernels.h"

enum { AK_ENCODE_WORK = 8 }; /* per value, in multiply-adds */

/* Encodes `rows` rows of `blocks` blocks each, to a dtype in AK_CACHE_DTYPES. The floats have any
 * strides. Needs AK_SUBNORMAL_FLOAT_MODE, since the codes of tiny blocks depend on subnormals. */
void ak_encode_grid(const ak_kernels *kernels, const ak_grid *out, const ak_grid *x, int64_t rows,
                    int64_t blocks);

/* Decodes a column of `count` blocks, each to one row of floats of any dtype and strides. */
void ak_decode_column(const ak_kernels *kernels, const ak_grid *out, const ak_grid *x,
                      int64_t count);

#endif
