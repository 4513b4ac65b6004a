#include "scalar/words.h"

enum { STRIP_ROWS = 2, PANEL_VECS = 4, DECODING_ROWS = 1 };

AK_INLINE words dot_quads(words sums, words b, words a)
{
    AK_UNROLLED_FOR (i, 4)
        sums += (b >> 8 * i & 0xFF) * (words)(int8_t)(a >> 8 * i);
    return sums;
}

#include "generic/gemm/dot_unsigned.h"
#include "generic/gemm/int8.h"

const ak_gemm_kernel ak_gemm_int8_scalar = {{"gemm/scalar/int8", .precision = AK_PRECISION_INT8},
                                            GEMM_INT8_KERNEL};
