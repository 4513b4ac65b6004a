#include "avx512/halves.h"

/* 24 sums, from 10 loads. */
enum { STRIP_ROWS = 6, PANEL_VECS = 4 };

/* From the intrinsic, GCC copies each sum to another register and back. */
AK_INLINE words dot_pairs(words sums, words b, words a)
{
    __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(b), "v"(a));
    return sums;
}

#include "generic/gemm/int16_blocks.h"
#include "generic/gemm/int16_floats.h"

const ak_gemm_kernel ak_gemm_int16_avx512_vnni = {
    {"gemm/avx512/int16-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_F16},
    GEMM_INT16_FLOATS_KERNEL};
const ak_gemm_kernel ak_gemm_int16_blocks_avx512_vnni = {
    {"gemm/avx512/int16-blocks-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_F16},
    GEMM_INT16_BLOCKS_KERNEL};
