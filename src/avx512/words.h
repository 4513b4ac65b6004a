/* Integer vectors for AVX-512. scalar/words.h has the contract. */
#ifndef AK_AVX512_WORDS_H
#define AK_AVX512_WORDS_H

#include "avx512/vec.h"

typedef uint32_t words __attribute__((vector_size(64)));
typedef int32_t signed_words __attribute__((vector_size(64)));

AK_INLINE vec words_as_vec(words x) { return (vec)x; }
AK_INLINE words vec_as_words(vec x) { return (words)x; }
AK_INLINE vec words_to_vec(words x) { return _mm512_cvtepi32_ps((__m512i)x); }

AK_INLINE void words_store_low_bytes(char *to, const words *x)
{
    AK_UNROLLED_FOR (i, 2)
        _mm_storeu_si128((void *)(to + 16 * i), _mm512_cvtepi32_epi8((__m512i)x[i]));
}

/* Transposes each 128-bit quarter of four vectors. */
AK_INLINE void transpose_quarters(words to[4], const __m512i x[4])
{
    const __m512i upper[2] = {_mm512_unpacklo_epi32(x[0], x[1]), _mm512_unpackhi_epi32(x[0], x[1])};
    const __m512i lower[2] = {_mm512_unpacklo_epi32(x[2], x[3]), _mm512_unpackhi_epi32(x[2], x[3])};
    AK_UNROLLED_FOR (i, 2) {
        to[2 * i] = (words)_mm512_unpacklo_epi64(upper[i], lower[i]);
        to[2 * i + 1] = (words)_mm512_unpackhi_epi64(upper[i], lower[i]);
    }
}

AK_INLINE void words_load_quartets(words quartet[4], const char *first, int64_t pitch)
{
    __m512i rows[4];
    AK_UNROLLED_FOR (part, 4) {
        /* GCC would keep all sixteen offsets, on the stack. */
        first = ak_opaque((char *)first + (part ? 4 * pitch : 0));
        AK_UNROLLED_FOR (i, 4) {
            const __m128i row = _mm_loadu_si128((const void *)(first + i * pitch));
            rows[i] = part ? _mm512_mask_broadcast_i32x4(rows[i], (__mmask16)(0xF << 4 * part), row)
                           : _mm512_broadcast_i32x4(row);
        }
    }
    transpose_quarters(quartet, rows);
}

#endif
