/* Operations on integer vectors that need nothing of an ISA but its words.h. */
#ifndef AK_GENERIC_WORDS_H
#define AK_GENERIC_WORDS_H

#include "core/dtype.h"

#define WORDS_BYTES (4 * VEC_LANES)

/* 1.5 * 2^23. Adding it to a float below 2^22 in size leaves the nearest integer in the low bits,
 * and adding such an integer to its bits gives their sum as a float, with no conversion. */
#define INTEGER_BIAS 12582912.0F
#define INTEGER_BIAS_BITS UINT32_C(0x4B400000)

typedef words unaligned_words __attribute__((aligned(1), may_alias));
typedef uint32_t unaligned_word __attribute__((aligned(1), may_alias));

AK_INLINE words words_set(uint32_t x) { return (words){0} + x; }
AK_INLINE words words_load(const char *p) { return *(const unaligned_words *)p; }
AK_INLINE void words_store(char *p, words x) { *(unaligned_words *)p = x; }
AK_INLINE words words_broadcast(const char *p) { return words_set(*(const unaligned_word *)p); }

/* Byte `index` of each lane, as a signed integer. */
AK_INLINE words words_signed_byte(words x, int64_t index)
{
    return (words)((signed_words)(x << (int)(24 - 8 * index)) >> 24);
}

/* The largest lane, or the lanes' sum, in every lane. */
AK_INLINE vec vec_spread_max(vec x)
{
    AK_UNROLLED_FOR (step, __builtin_ctz(VEC_LANES))
        x = vec_max(x, vec_swap_lanes(x, INT64_C(1) << step));
    return x;
}

AK_INLINE vec vec_spread_sum(vec x)
{
    AK_UNROLLED_FOR (step, __builtin_ctz(VEC_LANES))
        x = vec_add(x, vec_swap_lanes(x, INT64_C(1) << step));
    return x;
}

AK_INLINE float vec_first(vec x)
{
    float lanes[VEC_LANES];
    vec_store(lanes, x);
    return lanes[0];
}

#endif
