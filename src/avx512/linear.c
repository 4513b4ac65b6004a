#include "avx512/vec.h"

/* A whole chunk by 32 columns: the state is read once, and a strip of 128 channels is 16 KiB. */
#define LINEAR_TILE_ROWS INT64_C(8)
#define LINEAR_TILE_VECS INT64_C(2)
#define LINEAR_STEP_VECS INT64_C(8)
#define FOLDED_ROWS 0x49 /* 3 of 8 */

#include "avx512/tile_fma.h"
#include "generic/linear.h"

const ak_linear_kernels ak_linear_avx512 = LINEAR_KERNELS;
