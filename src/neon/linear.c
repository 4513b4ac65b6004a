#include "neon/vec.h"

/* The sums, a row and 4 quads take 24 of the 32 registers on AArch64, and 14 of 16 on ARMv7. */
#define LINEAR_TILE_ROWS INT64_C(4)
#ifdef __aarch64__
#define LINEAR_TILE_VECS INT64_C(4)
#define LINEAR_STEP_VECS INT64_C(8)
#else
#define LINEAR_TILE_VECS INT64_C(2)
#define LINEAR_STEP_VECS INT64_C(4)
#endif

#include "generic/linear.h"

const ak_linear_kernels ak_linear_neon = {LINEAR_KERNELS};
