#include "avx2/codes.h"

/* 12 sums, 3 vectors of rows and a broadcast fill the 16 registers. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, MIN_ROUNDING_ROWS = 21 };
#define UNSIGNED_KEYS true
#define UNSIGNED_WEIGHTS true

#include "generic/attention/int8_codes.h"

AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    const words word = words_broadcast((const char *)(quad + lane));
    __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0"
                     : "+x"(sums)
                     : "x"(role == WIDE_QK ? word : lanes), "x"(role == WIDE_QK ? lanes : word));
    return sums;
}

#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int8_wide_avx_vnni = {
    {"attention/avx2/int8-wide-avx_vnni", ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_INT8},
    WIDE_CODES_PRODUCTS};
