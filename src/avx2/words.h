/* Integer vectors for AVX2. scalar/words.h has the contract. */
#ifndef AK_AVX2_WORDS_H
#define AK_AVX2_WORDS_H

#include "avx2/vec.h"

typedef uint32_t words __attribute__((vector_size(32)));
typedef int32_t signed_words __attribute__((vector_size(32)));

AK_INLINE vec words_as_vec(words x) { return (vec)x; }
AK_INLINE words vec_as_words(vec x) { return (words)x; }
AK_INLINE vec words_to_vec(words x) { return _mm256_cvtepi32_ps((__m256i)x); }

AK_INLINE void words_store_low_bytes(char *to, const words *x)
{
    const __m256i first = _mm256_packus_epi32((__m256i)(x[0] & 0xFF), (__m256i)(x[1] & 0xFF));
    const __m256i second = _mm256_packus_epi32((__m256i)(x[2] & 0xFF), (__m256i)(x[3] & 0xFF));
    const __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256((void *)to,
                        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second), in_order));
}

/* Transposes each 128-bit half of four vectors. */
AK_INLINE void transpose_halves(words to[4], const vec x[4])
{
    const vec upper[2] = {_mm256_shuffle_ps(x[0], x[1], 0x44), _mm256_shuffle_ps(x[0], x[1], 0xEE)};
    const vec lower[2] = {_mm256_shuffle_ps(x[2], x[3], 0x44), _mm256_shuffle_ps(x[2], x[3], 0xEE)};
    AK_UNROLLED_FOR (i, 2) {
        to[2 * i] = (words)_mm256_shuffle_ps(upper[i], lower[i], 0x88);
        to[2 * i + 1] = (words)_mm256_shuffle_ps(upper[i], lower[i], 0xDD);
    }
}

AK_INLINE void words_load_quartets(words quartet[4], const char *first, int64_t pitch)
{
    vec rows[4];
    AK_UNROLLED_FOR (i, 4)
        rows[i] = (vec)_mm256_loadu2_m128i((const void *)(first + (i + 4) * pitch),
                                           (const void *)(first + i * pitch));
    transpose_halves(quartet, rows);
}

#endif
