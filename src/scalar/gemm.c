#include "scalar/vec.h"

/* Eight adjacent sums a row, which compilers turn into two baseline vectors. */
enum { STRIP_ROWS = 4, PANEL_VECS = 8, DOT_ROWS = 2 };

/* For an L2 of 512 KiB. */
enum { CACHED_ROWS = 288 };

#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_scalar = {GEMM_KERNELS};
