#include "neon/codes.h"

/* 16 sums, 4 vectors of rows and 4 quads of keys. */
enum { WIDE_ROWS = 4, WIDE_VECS = 4, MIN_ROUNDING_ROWS = 13, MAX_THIN_ROWS = 20 };
#define THIN_WIDTH 4
#define DOT_IS_MIXED false

#include "neon/dot_signed.h"
#include "neon/tile_fma.h"

#include "generic/attention/int8_codes.h"

#define SDOT_BY_LANE(lane)                                                                         \
    ASM_IN_ORDER("sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sums) : "w"(lanes), "w"(quad))

AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    (void)role;
    switch (lane) { // NOLINT(bugprone-branch-clone): the instructions differ
    case 0: SDOT_BY_LANE(0); break;
    case 1: SDOT_BY_LANE(1); break;
    case 2: SDOT_BY_LANE(2); break;
    default: SDOT_BY_LANE(3); break;
    }
    return sums;
}

#include "generic/attention/thin_codes.h"
#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int8_thin_dotprod = {
    {"attention/neon/int8-thin-dotprod", ATTNKIT_CPU_DOTPROD, AK_PRECISION_INT8},
    THIN_CODES_PRODUCTS};
const ak_attention_products ak_attention_int8_wide_dotprod = {
    {"attention/neon/int8-wide-dotprod", ATTNKIT_CPU_DOTPROD, AK_PRECISION_INT8},
    WIDE_CODES_PRODUCTS};
