/* A second GEMM tile, for matrices whose columns fill its panels. */
#include "avx512/vec.h"

/* The same 24 sums as in gemm.c, from 11 loads in place of 14. */
enum { STRIP_ROWS = 8, PANEL_VECS = 3, DOT_ROWS = 4 };

/* For an L2 of 1 MiB. */
enum { CACHED_ROWS = 384 };

#define FOLDED_ROWS 0x11 /* 2 of 8 */

#include "avx512/tile_fma.h"
#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_avx512_wide = {GEMM_KERNELS};
