#include "avx512/halves.h"

/* 24 sums. Its peak is only f32's, but it has less to decode and to read. */
enum { STRIP_ROWS = 6, PANEL_VECS = 4 };

#include "avx2/in_order.h"

AK_INLINE words dot_pairs(words sums, words b, words a)
{
    return add_words(sums, (words)_mm512_madd_epi16((__m512i)b, (__m512i)a));
}

#include "generic/gemm/int16_blocks.h"
#include "generic/gemm/int16_floats.h"

const ak_gemm_kernel ak_gemm_int16_avx512 = {{"gemm/avx512/int16", .precision = AK_PRECISION_F16},
                                             GEMM_INT16_FLOATS_KERNEL};
const ak_gemm_kernel ak_gemm_int16_blocks_avx512 = {
    {"gemm/avx512/int16-blocks", .precision = AK_PRECISION_F16}, GEMM_INT16_BLOCKS_KERNEL};
