#include "neon/vec.h"

#ifdef __aarch64__
/* Of 32 registers: 20 sums, 4 of b, and 5 that each hold four values of a for FMA by lane. */
enum { STRIP_ROWS = 5, PANEL_VECS = 4, DOT_ROWS = 4 };
#else
/* Of 16 registers: 8 sums, 2 of b and the broadcasts. */
enum { STRIP_ROWS = 4, PANEL_VECS = 2, DOT_ROWS = 2 };
#endif

#include "generic/gemm.h"

const ak_gemm_kernels ak_gemm_neon = GEMM_KERNELS;
