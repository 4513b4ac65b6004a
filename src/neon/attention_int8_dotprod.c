#include "neon/sdot_lane.h"

/* 16 sums, 4 vectors of rows and 4 quads of keys. */
enum { WIDE_ROWS = 4, WIDE_VECS = 4, MIN_ROUNDING_ROWS = 13, MAX_THIN_ROWS = 20 };
#define THIN_WIDTH 4
#define UNSIGNED_KEYS false
#define UNSIGNED_WEIGHTS false

#include "generic/attention/int8_codes.h"
#include "generic/attention/thin_codes.h"
#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int8_thin_dotprod = {
    {"attention/neon/int8-thin-dotprod", ATTNKIT_CPU_DOTPROD, AK_PRECISION_INT8},
    THIN_CODES_PRODUCTS};
const ak_attention_products ak_attention_int8_wide_dotprod = {
    {"attention/neon/int8-wide-dotprod", ATTNKIT_CPU_DOTPROD, AK_PRECISION_INT8},
    WIDE_CODES_PRODUCTS};
