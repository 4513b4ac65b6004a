#include "neon/sdot.h"

/* 16 sums, 4 vectors of b, and 4 that each hold four quads of a. */
enum { STRIP_ROWS = 4, PANEL_VECS = 4, DECODING_ROWS = 2 };

#include "generic/gemm/int8.h"

const ak_gemm_kernel ak_gemm_int8_dotprod = {
    {"gemm/neon/int8-dotprod", AK_CPU_DOTPROD, AK_PRECISION_INT8}, GEMM_INT8_KERNEL};
