#include "neon/vec.h"

#ifdef __aarch64__
/* 16 sums, 4 vectors of b, and 4 that each hold four values of a for FMA by lane. The rest of the
 * 32 registers let the compiler load early; with a fifth row, GCC spills. */
enum { STRIP_ROWS = 4, PANEL_VECS = 4, DOT_ROWS = 4 };
#else
/* Of 16 registers: 8 sums, 2 of b and the broadcasts. */
enum { STRIP_ROWS = 4, PANEL_VECS = 2, DOT_ROWS = 2 };
#endif

/* For an L2 of 512 KiB. */
enum { CACHED_ROWS = 288 };

#include "neon/tile_fma.h"

#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_neon = {GEMM_KERNELS};
