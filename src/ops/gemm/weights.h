/* Packed weights: a header, then for each matrix its panels [N / panel_width][K][panel_width],
 * in b's own dtype and padded with zero columns. */
#ifndef AK_OPS_GEMM_WEIGHTS_H
#define AK_OPS_GEMM_WEIGHTS_H

#include "attnkit/gemm.h"

/* Checks that the weights suit this call. `b` gets their shape and dtype, and the strides that
 * address each first panel, and `bytes` is a view of all their memory. */
attnkit_status ak_open_weights(const attnkit_packed_weights *packed, attnkit_isa isa,
                               bool transpose_b, attnkit_tensor *b, attnkit_tensor *bytes);

#endif
