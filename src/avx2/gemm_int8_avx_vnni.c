#include "avx2/words.h"

/* Of 16 registers: 12 sums, 2 of b and a broadcast. */
enum { STRIP_ROWS = 6, PANEL_VECS = 2, DECODING_ROWS = 2 };

/* From the intrinsic, GCC copies each sum to another register and back. */
AK_INLINE words dot_quads(words sums, words b, words a)
{
    __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(b), "x"(a));
    return sums;
}

#include "generic/gemm/dot_unsigned.h"
#include "generic/gemm/int8_floats.h"

const ak_gemm_kernel ak_gemm_int8_avx_vnni = {
    {"gemm/avx2/int8-avx_vnni", ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_INT8}, GEMM_INT8_KERNEL};
const ak_gemm_kernel ak_gemm_int8_floats_avx_vnni = {
    {"gemm/avx2/int8-floats-avx_vnni", ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_INT8},
    GEMM_INT8_FLOATS_KERNEL};
