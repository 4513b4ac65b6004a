#include "avx2/halves.h"

/* Of 16 registers: 12 sums, 2 of b, a broadcast and a product. */
enum { STRIP_ROWS = 6, PANEL_VECS = 2 };

#include "avx2/in_order.h"

AK_INLINE words dot_pairs(words sums, words b, words a)
{
    return add_words(sums, (words)_mm256_madd_epi16((__m256i)b, (__m256i)a));
}

#include "generic/gemm/int16_blocks.h"
#include "generic/gemm/int16_floats.h"

const ak_gemm_kernel ak_gemm_int16_avx2 = {{"gemm/avx2/int16", .precision = AK_PRECISION_F16},
                                           GEMM_INT16_FLOATS_KERNEL};
const ak_gemm_kernel ak_gemm_int16_blocks_avx2 = {
    {"gemm/avx2/int16-blocks", .precision = AK_PRECISION_F16}, GEMM_INT16_BLOCKS_KERNEL};
