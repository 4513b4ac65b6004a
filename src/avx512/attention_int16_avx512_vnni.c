#include "avx512/int16_spans.h"

/* 24 sums from 11 loads. */
enum { WIDE_ROWS = 8, WIDE_VECS = 3, MIN_ROUNDING_ROWS = 17, MAX_THIN_ROWS = 24 };
#define THIN_WIDTH 8

#include "generic/attention/int16_codes.h"

/* From the intrinsic, GCC copies each sum to another register and back. */
AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    const unaligned_word *word = (const unaligned_word *)quad + lane;
    if (role == THIN_QK)
        __asm__ volatile("vpdpwssd %2%{1to16%}, %1, %0" : "+v"(sums) : "v"(lanes), "m"(*word));
    else
        __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(lanes), "v"(words_set(*word)));
    return sums;
}

#include "generic/attention/thin_codes.h"
#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int16_thin_avx512_vnni = {
    {"attention/avx512/int16-thin-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_F16},
    THIN_CODES_PRODUCTS};
const ak_attention_products ak_attention_int16_wide_avx512_vnni = {
    {"attention/avx512/int16-wide-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_F16},
    WIDE_CODES_PRODUCTS};
