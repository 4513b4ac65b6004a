/* Without VNNI, int16's peak is only f32's. It serves where it has less to decode. */
#include "avx512/int16_spans.h"

enum { MAX_THIN_ROWS = 24 };
#define THIN_WIDTH 8

#include "avx2/in_order.h"
#include "generic/attention/int16_codes.h"

AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    (void)role;
    const words word = words_broadcast((const char *)(quad + lane));
    return add_words(sums, (words)_mm512_madd_epi16((__m512i)lanes, (__m512i)word));
}

#include "generic/attention/thin_codes.h"

const ak_attention_products ak_attention_int16_thin_avx512 = {
    {"attention/avx512/int16-thin", .precision = AK_PRECISION_F16}, THIN_CODES_PRODUCTS};
