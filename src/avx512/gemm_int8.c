#include "avx512/words.h"

/* 12 integer sums and their 12 totals, as with VNNI. */
enum { STRIP_ROWS = 3, PANEL_VECS = 4, DECODING_ROWS = 2 };
#define TOTALS_IN_REGISTERS true

AK_INLINE words multiply_bytes(words b, words a)
{
    return (words)_mm512_maddubs_epi16((__m512i)b, (__m512i)a);
}

AK_INLINE words multiply_halves(words x, words y)
{
    return (words)_mm512_madd_epi16((__m512i)x, (__m512i)y);
}

#include "avx2/in_order.h"
#include "generic/gemm/dot_halves.h"
#include "generic/gemm/int8.h"

const ak_gemm_kernel ak_gemm_int8_avx512 = {{"gemm/avx512/int8", .precision = AK_PRECISION_INT8},
                                            GEMM_INT8_KERNEL};
