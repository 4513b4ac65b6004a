#include "scalar/vec.h"

#define LINEAR_TILE_ROWS INT64_C(4)
#define LINEAR_TILE_VECS INT64_C(2)
#define LINEAR_STEP_VECS INT64_C(4)
#define LINEAR_FMA_IS_EXACT false

#include "generic/linear.h"

const ak_linear_kernels ak_linear_scalar = {LINEAR_KERNELS};
