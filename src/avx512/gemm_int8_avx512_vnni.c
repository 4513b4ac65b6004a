#include "avx512/words.h"

/* 12 integer sums and their 12 totals. With 24 sums, storing the totals costs a quarter more. */
enum { STRIP_ROWS = 3, PANEL_VECS = 4, DECODING_ROWS = 2 };
#define TOTALS_IN_REGISTERS true

/* From the intrinsic, GCC copies each sum to another register and back. */
AK_INLINE words dot_quads(words sums, words b, words a)
{
    __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(b), "v"(a));
    return sums;
}

#include "generic/gemm/dot_unsigned.h"
#include "generic/gemm/int8_floats.h"

const ak_gemm_kernel ak_gemm_int8_avx512_vnni = {
    {"gemm/avx512/int8-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_INT8}, GEMM_INT8_KERNEL};
const ak_gemm_kernel ak_gemm_int8_floats_avx512_vnni = {
    {"gemm/avx512/int8-floats-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_INT8},
    GEMM_INT8_FLOATS_KERNEL};
