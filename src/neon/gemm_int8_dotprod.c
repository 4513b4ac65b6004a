#include "neon/sdot.h"

/* 12 sums, their totals, 4 vectors of b, and 3 that each hold four quads of a. A fourth row would
 * send the totals to L1, and a store takes a vector pipe. */
enum { STRIP_ROWS = 3, PANEL_VECS = 4, DECODING_ROWS = 2 };
#define TOTALS_IN_REGISTERS true

#include "generic/gemm/int8_floats.h"

const ak_gemm_kernel ak_gemm_int8_dotprod = {
    {"gemm/neon/int8-dotprod", ATTNKIT_CPU_DOTPROD, AK_PRECISION_INT8}, GEMM_INT8_KERNEL};
const ak_gemm_kernel ak_gemm_int8_floats_dotprod = {
    {"gemm/neon/int8-floats-dotprod", ATTNKIT_CPU_DOTPROD, AK_PRECISION_INT8},
    GEMM_INT8_FLOATS_KERNEL};
