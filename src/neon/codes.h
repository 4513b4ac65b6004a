/* The operations of generic/attention/codes.h for AArch64. Spans are of 8-bit codes. */
#ifndef AK_NEON_CODES_H
#define AK_NEON_CODES_H

#include "core/traits.h"
#include "neon/words.h"

AK_INLINE words words_max(words a, words b) { return vmaxq_u32(a, b); }

AK_INLINE words words_join_halves(words low, words high)
{
    return (words)vtrn1q_u16((uint16x8_t)low, (uint16x8_t)high);
}

AK_INLINE vec vec_pick(vec x, words lanes)
{
    return (vec)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
}

#define GATHERED_WORDS INT64_C(4)

AK_INLINE void words_gather(words *quartet, int64_t count, const char *const *rows, int64_t offset)
{
    (void)count;
    vec x[4];
    AK_UNROLLED_FOR (i, 4)
        x[i] = (vec)vld1q_u8((const uint8_t *)rows[i] + offset);
    vec_transpose(x);
    AK_UNROLLED_FOR (i, 4)
        quartet[i] = (words)x[i];
}

AK_INLINE words widen_quad(words quad, int64_t part)
{
    (void)part;
    return quad;
}

AK_INLINE words load_span(int32_t dtype, const char *codes, int64_t span)
{
    if (dtype == ATTNKIT_Q8_0)
        return (words)vld1q_u8((const uint8_t *)codes + 16 * span);
    const uint8x16_t bytes = vld1q_u8((const uint8_t *)codes);
    return (words)((span ? bytes >> 4 : bytes & 15) - 8);
}

AK_INLINE void interleave_spans(int32_t dtype, words x[4])
{
    (void)dtype;
    uint16x8_t pairs[2][2];
    AK_UNROLLED_FOR (i, 2) {
        pairs[0][i] = (uint16x8_t)vzip1q_u8((uint8x16_t)x[2 * i], (uint8x16_t)x[2 * i + 1]);
        pairs[1][i] = (uint16x8_t)vzip2q_u8((uint8x16_t)x[2 * i], (uint8x16_t)x[2 * i + 1]);
    }
    AK_UNROLLED_FOR (i, 2) {
        x[2 * i] = (words)vzip1q_u16(pairs[i][0], pairs[i][1]);
        x[2 * i + 1] = (words)vzip2q_u16(pairs[i][0], pairs[i][1]);
    }
}

AK_INLINE void order_columns(const words x[4]) { (void)x; }

#endif
