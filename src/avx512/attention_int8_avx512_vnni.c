#include "avx512/codes.h"

/* 24 sums from 11 loads. */
enum { WIDE_ROWS = 8, WIDE_VECS = 3, MIN_ROUNDING_ROWS = 17 };
#define DOT_IS_MIXED true

#include "generic/attention/int8_codes.h"

AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    const words word = words_broadcast((const char *)(quad + lane));
    __asm__ volatile("vpdpbusd %2, %1, %0"
                     : "+v"(sums)
                     : "v"(role == WIDE_QK ? word : lanes), "v"(role == WIDE_QK ? lanes : word));
    return sums;
}

#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int8_wide_avx512_vnni = {
    {"attention/avx512/int8-wide-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_INT8},
    WIDE_CODES_PRODUCTS};
