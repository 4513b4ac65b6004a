/* Operations on integer vectors that need nothing of an ISA but its words.h. */
#ifndef AK_GENERIC_WORDS_H
#define AK_GENERIC_WORDS_H

#include "core/dtype.h"
#include "generic/reduce.h"

#define WORDS_BYTES (4 * VEC_LANES)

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

#endif
