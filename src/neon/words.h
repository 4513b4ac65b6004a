/* Integer vectors for NEON. scalar/words.h has the contract. */
#ifndef AK_NEON_WORDS_H
#define AK_NEON_WORDS_H

#include "neon/vec.h"

typedef uint32x4_t words;
typedef int32x4_t signed_words;

AK_INLINE vec words_as_vec(words x) { return vreinterpretq_f32_u32(x); }
AK_INLINE words vec_as_words(vec x) { return vreinterpretq_u32_f32(x); }
AK_INLINE vec words_to_vec(words x) { return vcvtq_f32_s32(vreinterpretq_s32_u32(x)); }

AK_INLINE void words_store_low_bytes(char *to, const words *x)
{
    AK_UNROLLED_FOR (i, 4) {
        const uint16x8_t halves = vcombine_u16(vmovn_u32(x[2 * i]), vmovn_u32(x[2 * i + 1]));
        vst1_u8((uint8_t *)to + 8 * i, vmovn_u16(halves));
    }
}

AK_INLINE void words_load_quartets(words quartet[4], const char *first, int64_t pitch)
{
    vec rows[4];
    AK_UNROLLED_FOR (i, 4)
        rows[i] = vreinterpretq_f32_u8(vld1q_u8((const uint8_t *)first + i * pitch));
    vec_transpose(rows);
    AK_UNROLLED_FOR (i, 4)
        quartet[i] = vec_as_words(rows[i]);
}

#endif
