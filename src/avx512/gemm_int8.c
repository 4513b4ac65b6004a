#include "avx512/words.h"

/* 12 integer sums and their 12 totals, as with VNNI. */
enum { STRIP_ROWS = 3, PANEL_VECS = 4, DECODING_ROWS = 2 };
#define TOTALS_IN_REGISTERS true

AK_INLINE words multiply_bytes(words b, words a)
{
    return (words)_mm512_maddubs_epi16((__m512i)b, (__m512i)a);
}

/* `a` is never -128, which has no negative. As an unsigned magnitude, b's is fine. */
AK_INLINE words multiply_signed_bytes(words b, words a)
{
    const __m512i signed_a = _mm512_mask_sub_epi8((__m512i)a, _mm512_movepi8_mask((__m512i)b),
                                                  _mm512_setzero_si512(), (__m512i)a);
    return multiply_bytes((words)_mm512_abs_epi8((__m512i)b), (words)signed_a);
}

AK_INLINE words widen_halves(words x)
{
    return (words)_mm512_madd_epi16((__m512i)x, _mm512_set1_epi16(1));
}

#include "avx2/add_in_order.h"
#include "generic/gemm/dot_halves.h"
#include "generic/gemm/int8.h"

const ak_gemm_kernel ak_gemm_int8_avx512 = {{"gemm/avx512/int8", .precision = AK_PRECISION_INT8},
                                            GEMM_INT8_KERNEL};
