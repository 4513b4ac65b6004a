#include "avx2/words.h"

/* Of 16 registers: 12 sums, 2 of b, a broadcast and a product. */
enum { STRIP_ROWS = 6, PANEL_VECS = 2, DECODING_ROWS = 2 };

AK_INLINE words multiply_bytes(words b, words a)
{
    return (words)_mm256_maddubs_epi16((__m256i)b, (__m256i)a);
}

AK_INLINE words multiply_halves(words x, words y)
{
    return (words)_mm256_madd_epi16((__m256i)x, (__m256i)y);
}

#include "avx2/in_order.h"
#include "generic/gemm/dot_halves.h"
#include "generic/gemm/int8.h"

const ak_gemm_kernel ak_gemm_int8_avx2 = {{"gemm/avx2/int8", .precision = AK_PRECISION_INT8},
                                          GEMM_INT8_KERNEL};
