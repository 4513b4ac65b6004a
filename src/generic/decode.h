/* Decoders of the quantised formats. Each writes a block's values as dense f32.
 *
 * A decoder spreads the codes to one byte each, and then scales them in runs. Every product of an
 * f16, a run's scale and a code fits an f32, so the bits are ggml's with or without an FMA. */
#ifndef AK_GENERIC_DECODE_H
#define AK_GENERIC_DECODE_H

#include "generic/storage.h"

/* The compiler's own vectors serve here, since every ISA shifts and masks bytes. */
enum { CODE_LANES = VEC_LANES >= 8 ? 32 : 16 };
typedef uint8_t code_vec __attribute__((vector_size(CODE_LANES)));

AK_INLINE code_vec load_codes(const char *bytes)
{
    code_vec x;
    memcpy(&x, bytes, sizeof x);
    return x;
}

AK_INLINE void store_codes(int8_t *codes, code_vec x) { memcpy(codes, &x, sizeof x); }

/* values[i] = step * codes[i]. */
AK_INLINE void scale_codes(float *values, const int8_t *codes, int64_t count, vec step)
{
    AK_UNROLLED_FOR (i, count / VEC_LANES)
        vec_store(values + i * VEC_LANES, vec_mul(step, vec_load_i8(codes + i * VEC_LANES)));
}

AK_INLINE void decode_q8_0(float *values, const char *block)
{
    scale_codes(values, (const int8_t *)block + 2, 32, vec_block_scale(block));
}

typedef uint8_t bytes16 __attribute__((vector_size(16)));

/* As one store, which vector loads can follow. The barrier keeps gcc 12 from forwarding it to two
 * half loads, which crashes it. */
AK_INLINE void store_whole(int8_t bytes[16], bytes16 x)
{
    memcpy(bytes, &x, sizeof x);
    __asm__("" : "+m"(*(int8_t(*)[16])bytes));
}

/* All ones in lane i where bit i of the two bytes is clear. */
AK_INLINE bytes16 clear_bits(const uint8_t *two_bytes)
{
    typedef uint64_t words2 __attribute__((vector_size(16)));
    const bytes16 bit_of_lane = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint64_t eight_copies = 0x0101010101010101;
    const words2 copies = {two_bytes[0] * eight_copies, two_bytes[1] * eight_copies};
    return (bytes16)(((bytes16)copies & bit_of_lane) == 0);
}

/* f16 d; for q5_0, a fifth bit for each value, in order; 16 bytes with value i in the low nibble
 * and i + 16 in the high. A value is d * (code - 8), or with five bits d * (code - 16).
 * vec_dequantise would not do: it may lose the sign of a zero, and make NaN of an infinite d. */
AK_INLINE void decode_q4_or_q5_0(bool has_fifths, float *values, const char *block)
{
    const uint8_t *fifths = (const uint8_t *)block + 2;
    const vec d = vec_block_scale(block);
    bytes16 nibbles;
    memcpy(&nibbles, has_fifths ? fifths + 4 : fifths, sizeof nibbles);
    AK_UNROLLED_FOR (half, 2) {
        const bytes16 low = half ? nibbles >> 4 : nibbles & 15;
        const bytes16 centred = has_fifths ? low | (clear_bits(fifths + 2 * half) & 0xF0) : low - 8;
        int8_t codes[16];
        store_whole(codes, centred);
        scale_codes(values + 16 * half, codes, 16, d);
    }
}

/* Spreads the 12 bytes that hold 6-bit scales and minima for 8 runs: the scales, then the minima.
 */
AK_INLINE void unpack_k_scales(int8_t unpacked[16], const char *packed)
{
    uint32_t words[3];
    memcpy(words, packed, sizeof words);
    const uint32_t low_6 = 0x3F3F3F3F;
    const uint32_t low_4 = 0x0F0F0F0F;
    const uint32_t top_2 = 0x30303030;
    typedef uint32_t words4 __attribute__((vector_size(16)));
    const words4 whole = {words[0] & low_6, (words[2] & low_4) | (words[0] >> 2 & top_2),
                          words[1] & low_6, (words[2] >> 4 & low_4) | (words[1] >> 2 & top_2)};
    store_whole(unpacked, (bytes16)whole);
}

/* f16 d and dmin; the scales; for q5_K, 32 bytes whose bit r is the fifth of run r; and 32 bytes of
 * nibbles for each two runs of 32. A value is d * scale * code - dmin * minimum. */
AK_INLINE void decode_q4_or_q5_k(bool has_fifths, float *values, const char *block)
{
    int8_t scales[16];
    float steps[16];
    float offsets[16];
    unpack_k_scales(scales, block + 4);
    AK_UNROLLED_FOR (i, 16 / VEC_LANES) {
        const vec scale = vec_load_i8(scales + i * VEC_LANES);
        vec_store(steps + i * VEC_LANES, vec_mul(vec_block_scale(block), scale));
        vec_store(offsets + i * VEC_LANES,
                  vec_mul(vec_block_scale(block + 2), vec_mul(scale, vec_set(-1.0F))));
    }
    const char *fifths = block + 16;
    const char *nibbles = has_fifths ? fifths + 32 : fifths;
    int8_t codes[256];
    AK_UNROLLED_FOR (run, 8)
        for (int64_t i = 0; i < 32; i += CODE_LANES) {
            const code_vec pair = load_codes(nibbles + run / 2 * 32 + i);
            code_vec code = run % 2 ? pair >> 4 : pair & 15;
            if (has_fifths)
                code |= (load_codes(fifths + i) >> run & 1) << 4;
            store_codes(codes + 32 * run + i, code);
        }
    for (int64_t run = 0; run < 8; run++)
        AK_UNROLLED_FOR (i, 32 / VEC_LANES) {
            const int64_t at = 32 * run + i * VEC_LANES;
            vec_store(values + at, vec_fma(vec_set(steps[run]), vec_load_i8(codes + at),
                                           vec_set(offsets[8 + run])));
        }
}

/* 64 bytes of nibbles for each 128 values; 32 bytes of their top two bits for each 128; an int8
 * scale for each 16; f16 d. A value is d * scale * (code - 32). */
AK_INLINE void decode_q6_k(float *values, const char *block)
{
    float steps[16];
    scale_codes(steps, (const int8_t *)block + 192, 16, vec_block_scale(block + 208));
    int8_t codes[256];
    AK_UNROLLED_FOR (part, 8)
        for (int64_t i = 0; i < 32; i += CODE_LANES) {
            const code_vec pair = load_codes(block + part / 4 * 64 + part % 2 * 32 + i);
            const code_vec tops = load_codes(block + 128 + part / 4 * 32 + i);
            const code_vec low = part % 4 >= 2 ? pair >> 4 : pair & 15;
            store_codes(codes + 32 * part + i, (low | (tops >> part % 4 * 2 & 3) << 4) - 32);
        }
    AK_UNROLL_TWICE for (int64_t run = 0; run < 16; run++)
        scale_codes(values + 16 * run, codes + 16 * run, 16, vec_set(steps[run]));
}

/* Any dtype that has blocks, as a constant. */
AK_INLINE void decode_block(int32_t dtype, float *values, const char *block)
{
    switch ((attnkit_dtype)dtype) {
    case ATTNKIT_Q8_0: decode_q8_0(values, block); break;
    case ATTNKIT_Q4_0: decode_q4_or_q5_0(false, values, block); break;
    case ATTNKIT_Q5_0: decode_q4_or_q5_0(true, values, block); break;
    case ATTNKIT_Q4_K: decode_q4_or_q5_k(false, values, block); break;
    case ATTNKIT_Q5_K: decode_q4_or_q5_k(true, values, block); break;
    case ATTNKIT_Q6_K: decode_q6_k(values, block); break;
    case ATTNKIT_NONE:
    case ATTNKIT_F32:
    case ATTNKIT_F16:
    case ATTNKIT_BF16:
    case ATTNKIT_BOOL:
    case ATTNKIT_I32:
    case ATTNKIT_I64: break;
    }
}

#endif
