#include "avx512/codes.h"

/* 24 sums from 11 loads. */
enum { WIDE_ROWS = 8, WIDE_VECS = 3, MIN_ROUNDING_ROWS = 17, MAX_THIN_ROWS = 24 };
#define THIN_WIDTH 8
#define UNSIGNED_KEYS true
#define UNSIGNED_WEIGHTS true

#include "generic/attention/int8_codes.h"

AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    const unaligned_word *word = (const unaligned_word *)quad + lane;
    if (role == THIN_QK)
        __asm__ volatile("vpdpbusd %2%{1to16%}, %1, %0" : "+v"(sums) : "v"(lanes), "m"(*word));
    else if (role == WIDE_QK)
        __asm__ volatile("vpdpbusd %1, %2, %0" : "+v"(sums) : "v"(lanes), "v"(words_set(*word)));
    else
        __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(lanes), "v"(words_set(*word)));
    return sums;
}

AK_INLINE words widen_quad(words quad, int64_t part)
{
    (void)part;
    return quad;
}

/* A block's bytes fill only the low part of a vector. */
AK_INLINE words load_span(int32_t dtype, const char *codes, int64_t span)
{
    (void)span;
    return (words)(dtype == ATTNKIT_Q8_0
                       ? _mm512_castsi256_si512(_mm256_loadu_si256((const void *)codes))
                       : _mm512_castsi128_si512(_mm_loadu_si128((const void *)codes)));
}

/* Each 128-bit quarter gets a word of each row, and transposes their bytes. */
AK_INLINE void interleave_spans(int32_t dtype, words x[4])
{
    const __m512i by_column = _mm512_set4_epi32(0x0F0B0703, 0x0E0A0602, 0x0D090501, 0x0C080400);
    AK_UNROLLED_FOR (i, 2) {
        const __m512i first = (__m512i)x[2 * i];
        const __m512i second = (__m512i)x[2 * i + 1];
        x[i] = (words)(dtype == ATTNKIT_Q8_0
                           ? _mm512_inserti64x4(first, _mm512_castsi512_si256(second), 1)
                           : _mm512_inserti32x4(first, _mm512_castsi512_si128(second), 2));
    }
    pick_words(x, (words){0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27}, 4);
    const words low = (words)_mm512_shuffle_epi8((__m512i)x[0], by_column);
    const words high = (words)_mm512_shuffle_epi8((__m512i)x[1], by_column);
    x[0] = dtype == ATTNKIT_Q8_0 ? low ^ 0x80808080 : low & 0x0F0F0F0F;
    x[1] = dtype == ATTNKIT_Q8_0 ? high ^ 0x80808080 : low >> 4 & 0x0F0F0F0F;
}

AK_INLINE void order_columns(const words x[2]) { (void)x; }

#include "generic/attention/thin_codes.h"
#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int8_thin_avx512_vnni = {
    {"attention/avx512/int8-thin-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_INT8},
    THIN_CODES_PRODUCTS};
const ak_attention_products ak_attention_int8_wide_avx512_vnni = {
    {"attention/avx512/int8-wide-avx512_vnni", ATTNKIT_CPU_AVX512_VNNI, AK_PRECISION_INT8},
    WIDE_CODES_PRODUCTS};
