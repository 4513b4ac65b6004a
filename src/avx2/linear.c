#include "avx2/vec.h"

/* 12 sums, 3 vectors of a row and a broadcast fill the 16 registers. */
#define LINEAR_TILE_ROWS INT64_C(4)
#define LINEAR_TILE_VECS INT64_C(3)
#define LINEAR_STEP_VECS INT64_C(4)

#include "avx2/stream_as.h"
#include "generic/linear.h"

const ak_linear_kernels ak_linear_avx2 = {LINEAR_KERNELS};
