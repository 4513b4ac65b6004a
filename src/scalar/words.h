/* Vectors of 32-bit integers, with as many lanes as `vec`, here one. Shared bodies use C's own
 * operators on them. This file is also the contract of every ISA's words.h. */
#ifndef AK_SCALAR_WORDS_H
#define AK_SCALAR_WORDS_H

#include "scalar/vec.h"

typedef uint32_t words;
typedef int32_t signed_words;

/* The same bits as the other type. */
AK_INLINE vec words_as_vec(words x) { return ak_bits_float(x); }
AK_INLINE words vec_as_words(vec x) { return ak_float_bits(x); }

/* Each lane's value as a signed integer. */
AK_INLINE vec words_to_vec(words x) { return (float)(int32_t)x; }

/* Stores the lowest byte of each lane of x[0] to x[32 / VEC_LANES - 1]. */
AK_INLINE void words_store_low_bytes(char *to, const words *x)
{
    AK_UNROLLED_FOR (i, 32)
        to[i] = (char)x[i];
}

/* Lane j of quartet[i] becomes word i of the 16 bytes at first + j * pitch, at any alignment. */
AK_INLINE void words_load_quartets(words quartet[4], const char *first, int64_t pitch)
{
    (void)pitch;
    memcpy(quartet, first, 16);
}

#endif
