#include "avx2/codes.h"

/* 12 sums, 3 vectors of rows and a broadcast fill the 16 registers. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, MIN_ROUNDING_ROWS = 21, MAX_THIN_ROWS = 20 };
#define THIN_WIDTH 4

#include "generic/attention/int16_codes.h"

/* From the intrinsic, GCC copies each sum to another register and back. */
AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    (void)role;
    const words word = words_broadcast((const char *)(quad + lane));
    __asm__ volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(lanes), "x"(word));
    return sums;
}

#include "generic/attention/thin_codes.h"
#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int16_thin_avx_vnni = {
    {"attention/avx2/int16-thin-avx_vnni", ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_F16},
    THIN_CODES_PRODUCTS};
const ak_attention_products ak_attention_int16_wide_avx_vnni = {
    {"attention/avx2/int16-wide-avx_vnni", ATTNKIT_CPU_AVX_VNNI, AK_PRECISION_F16},
    WIDE_CODES_PRODUCTS};
