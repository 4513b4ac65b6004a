#include "avx2/halves.h"

/* Of 16 registers: 12 sums, 2 of b and a broadcast. */
enum { STRIP_ROWS = 6, PANEL_VECS = 2 };

/* From the intrinsic, GCC copies each sum to another register and back. */
AK_INLINE words dot_pairs(words sums, words b, words a)
{
    __asm__ volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(b), "x"(a));
    return sums;
}

#include "generic/gemm/int16_blocks.h"
#include "generic/gemm/int16_floats.h"

const ak_gemm_kernel ak_gemm_int16_avx_vnni = {
    {"gemm/avx2/int16-avx_vnni", ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_F16}, GEMM_INT16_FLOATS_KERNEL};
const ak_gemm_kernel ak_gemm_int16_blocks_avx_vnni = {
    {"gemm/avx2/int16-blocks-avx_vnni", ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_F16},
    GEMM_INT16_BLOCKS_KERNEL};
