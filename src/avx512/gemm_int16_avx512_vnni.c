#include "avx512/words.h"

/* 24 sums, from 10 loads. */
enum { STRIP_ROWS = 6, PANEL_VECS = 4 };

/* From the intrinsic, GCC copies each sum to another register and back. */
AK_INLINE words dot_pairs(words sums, words b, words a)
{
    __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(b), "v"(a));
    return sums;
}

#include "generic/gemm/int16.h"

const ak_gemm_kernel ak_gemm_int16_avx512_vnni = {
    {"gemm/avx512/int16-avx512_vnni", AK_CPU_AVX512_VNNI, AK_PRECISION_F16}, GEMM_INT16_KERNEL};
