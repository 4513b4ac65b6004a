/* The quantised formats of weights: a row and two small decoders for each.
 *
 * A packed block holds the format's own bytes for a panel's columns, one column in each lane: its
 * 32-bit words, then its f16 scales. So it is no larger, and a decoder is the format's formula on
 * all lanes at once. A quad is four codes along K in the bytes of a word, and an octet is eight
 * quads. A run is the codes that share a scale. */
#ifndef AK_GENERIC_GEMM_FORMATS_H
#define AK_GENERIC_GEMM_FORMATS_H

#include "generic/gemm/strips.h"
#include "generic/words.h"

#define OCTET INT64_C(32)

typedef enum {
    Q8_0 = ATTNKIT_Q8_0,
    Q4_0 = ATTNKIT_Q4_0,
    Q5_0 = ATTNKIT_Q5_0,
    Q4_K = ATTNKIT_Q4_K,
    Q5_K = ATTNKIT_Q5_K,
    Q6_K = ATTNKIT_Q6_K,
    ROUNDED = ATTNKIT_F32, /* float weights, packed as an octet of signed codes and an f32 scale */
} format;
_Static_assert(AK_BLOCK_DTYPES ==
                   (1 << Q8_0 | 1 << Q4_0 | 1 << Q5_0 | 1 << Q4_K | 1 << Q5_K | 1 << Q6_K),
               "list each format");

/* Calls body(f, ...) with the format of a quantised `dtype` as a constant. */
#define CALL_WITH_FORMAT(dtype, body, ...)                                                         \
    switch ((format)(dtype)) {                                                                     \
    case Q8_0: body(Q8_0, __VA_ARGS__); break;                                                     \
    case Q4_0: body(Q4_0, __VA_ARGS__); break;                                                     \
    case Q5_0: body(Q5_0, __VA_ARGS__); break;                                                     \
    case Q4_K: body(Q4_K, __VA_ARGS__); break;                                                     \
    case Q5_K: body(Q5_K, __VA_ARGS__); break;                                                     \
    case Q6_K: body(Q6_K, __VA_ARGS__); break;                                                     \
    case ROUNDED: __builtin_unreachable();                                                         \
    }

/* A value is scale * code - min. Without mins, a code counts from the middle of its range, but
 * for 8 bits, where it is signed. */
typedef struct {
    int64_t bits, run;
    bool has_mins;
    int64_t halves, halves_at, words_at; /* its f16 scales, and where they and the words start */
} format_row;

AK_INLINE format_row row_of(format f)
{
    switch (f) {
    case Q8_0: return (format_row){8, 32, false, 1, 0, 2};
    case Q4_0: return (format_row){4, 32, false, 1, 0, 2};
    case Q5_0: return (format_row){5, 32, false, 1, 0, 2};
    case Q4_K: return (format_row){4, 32, true, 2, 0, 4};
    case Q5_K: return (format_row){5, 32, true, 2, 0, 4};
    case Q6_K: return (format_row){6, 16, false, 1, 208, 0};
    case ROUNDED: return (format_row){8, 32, false, 0, 0, 0};
    }
    __builtin_unreachable();
}

AK_INLINE int64_t block_values(format f) { return f == ROUNDED ? OCTET : ak_element_values(f); }
AK_INLINE int64_t block_bytes(format f) { return f == ROUNDED ? OCTET + 4 : ak_element_bytes(f); }
AK_INLINE int64_t words_in(format f) { return (block_bytes(f) - 2 * row_of(f).halves) / 4; }
AK_INLINE int64_t octets_in(format f) { return block_values(f) / OCTET; }
AK_INLINE int64_t packed_block_bytes(format f) { return block_bytes(f) * PANEL_WIDTH; }
AK_INLINE int64_t middle_code(format f) { return INT64_C(1) << (row_of(f).bits - 1); }

/* Where a column's word or half is in a packed block. */
AK_INLINE int64_t word_offset(int64_t word, int64_t column)
{
    return 4 * (word * PANEL_WIDTH + column);
}

AK_INLINE int64_t half_offset(format f, int64_t half, int64_t column)
{
    return word_offset(words_in(f), 0) + 2 * (half * PANEL_WIDTH + column);
}

/* One vector's columns of a packed block. */
typedef struct {
    format f;
    const char *block;
    int64_t column;
} lanes;

AK_INLINE words word_at(lanes l, int64_t word)
{
    return words_load(l.block + word_offset(word, l.column));
}

AK_INLINE vec half_at(lanes l, int64_t half)
{
    return vec_load_as(ATTNKIT_F16, l.block + half_offset(l.f, half, l.column), 0);
}

/* `count` bits of each byte, from bit `from` on, moved to start at bit `to`. */
AK_INLINE words bits_at(words x, int64_t from, int64_t count, int64_t to)
{
    const words moved = from >= to ? x >> (int)(from - to) : x << (int)(to - from);
    return moved & (UINT32_C(0x01010101) * ((1U << count) - 1) << to);
}

/* Swaps each bit under `mask` with the one `distance` above it. */
AK_INLINE words swap_bits(words x, uint32_t mask, int distance)
{
    const words differ = (x ^ x >> distance) & mask;
    return x ^ differ ^ differ << distance;
}

/* Packs a word, or undoes that. Only q5_0's fifth bits change: the one of code 4q + i goes to bit q
 * of byte i, where a shift finds all of quad q's. */
AK_INLINE words reorder_word(format f, int64_t word, words x, bool undoes)
{
    static const uint32_t masks[] = {0x22222222, 0x0A0A0A0A, 0x00CC00CC, 0x0000F0F0};
    static const int distances[] = {1, 3, 6, 12};
    if (f != Q5_0 || word != 0)
        return x;
    AK_UNROLLED_FOR (i, 4)
        x = swap_bits(x, masks[undoes ? 3 - i : i], distances[undoes ? 3 - i : i]);
    return x;
}

AK_INLINE words decode_quad(lanes l, uint64_t octet, uint64_t quad)
{
    switch (l.f) {
    case Q8_0:
    case ROUNDED: return word_at(l, quad);
    case Q4_0: return bits_at(word_at(l, quad % 4), quad / 4 * 4, 4, 0);
    case Q5_0:
        return bits_at(word_at(l, 1 + quad % 4), quad / 4 * 4, 4, 0) |
               bits_at(word_at(l, 0), quad, 1, 4);
    case Q4_K: return bits_at(word_at(l, 3 + octet / 2 * 8 + quad), octet % 2 * 4, 4, 0);
    case Q5_K:
        return bits_at(word_at(l, 11 + octet / 2 * 8 + quad), octet % 2 * 4, 4, 0) |
               bits_at(word_at(l, 3 + quad), octet, 1, 4);
    case Q6_K:
        return bits_at(word_at(l, octet / 4 * 16 + octet % 2 * 8 + quad), octet / 2 % 2 * 4, 4, 0) |
               bits_at(word_at(l, 32 + octet / 4 * 8 + quad), octet % 4 * 2, 2, 4);
    }
    __builtin_unreachable();
}

typedef struct {
    vec scale, min;
} run_scales;

/* A block of several runs has a whole number for each, to multiply its f16 scale (`which` is 0) or
 * min (1). q4_K and q5_K keep their sixteen, of 6 bits, in three words. */
AK_INLINE words whole_scale(lanes l, int64_t which, int64_t run)
{
    if (l.f == Q6_K)
        return words_signed_byte(word_at(l, 48 + run / 4), run % 4);
    const words own = word_at(l, which);
    const words four = run < 4 ? bits_at(own, 0, 6, 0)
                               : bits_at(word_at(l, 2), 4 * which, 4, 0) | bits_at(own, 6, 2, 4);
    return four >> (int)(run % 4 * 8) & 0xFF;
}

AK_INLINE vec run_scale(lanes l, int64_t which, int64_t run)
{
    return vec_mul(half_at(l, which), words_to_vec(whole_scale(l, which, run)));
}

/* In the quantised formats both are exact, with few enough bits that times a code they still are.
 */
AK_INLINE run_scales decode_scales(lanes l, int64_t run)
{
    switch (l.f) {
    case Q8_0:
    case Q4_0:
    case Q5_0: return (run_scales){half_at(l, 0), vec_zero()};
    case Q4_K:
    case Q5_K: return (run_scales){run_scale(l, 0, run), run_scale(l, 1, run)};
    case Q6_K: return (run_scales){run_scale(l, 0, run), vec_zero()};
    case ROUNDED: return (run_scales){words_as_vec(word_at(l, OCTET / 4)), vec_zero()};
    }
    __builtin_unreachable();
}

#endif
