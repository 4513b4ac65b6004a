/* Undoing the offset of codes that an instruction takes unsigned. */
#ifndef AK_GENERIC_ATTENTION_CODE_OFFSETS_H
#define AK_GENERIC_ATTENTION_CODE_OFFSETS_H

#include "generic/attention/codes.h"

/* The offsets in a word of codes. */
#define BYTE_OFFSETS (0x01010101U * (uint32_t)KEY_OFFSET)

/* Adds what those offsets add to a product with the words `x`. */
AK_INLINE words add_excess(words excess, words x)
{
    if (KEY_OFFSET == 0)
        return excess;
    const float word = ak_bits_float(BYTE_OFFSETS);
    const float offsets[4] = {word, word, word, word};
    return dot_lane(excess, x, vec_quad_load(offsets), 0, WIDE_QK);
}

#endif
