/* What the integer products share. A *code* is a rounded value, and a word holds WORD_CODES of
 * them. The ISA's file includes its own codes.h, then int16_codes.h or int8_codes.h, and defines:
 *
 *   dot_lane(sums, lanes, quad, lane, role)   adds to each sum the dot product of its word of
 *                                             `lanes` with word `lane`, a constant, of a vec_quad
 *
 * Every ISA's codes.h has:
 *
 *   words_max(a, b)                  unsigned
 *   words_join_halves(low, high)     the lower halves of two words as one word
 *   vec_pick(x, lanes)               lane i becomes lane lanes[i]
 *   words_gather(x, count, rows, offset)   lane j of x[i] becomes word i of rows[j] + offset, for a
 *                                          `count` of 4 or GATHERED_WORDS
 *
 * Thin panels also need these. A *span* is the part of a quantised block that PV takes at once.
 *
 *   widen_quad(quad, part)           a word of codes from four bytes, in store_codes's order
 *   load_span(dtype, codes, span)    one row's span
 *   interleave_spans(dtype, x)       makes a word for each column from WORD_CODES rows' spans.
 *                                    With UNSIGNED_KEYS, their codes count from the least.
 *   order_columns(x)                 puts the columns of sums of such words back in order */
#ifndef AK_GENERIC_ATTENTION_CODES_H
#define AK_GENERIC_ATTENTION_CODES_H

#include "core/attention_products.h"
#include "generic/words.h"

/* Which product a dot_lane serves. In THIN_QK, each word of a quad is used only once. */
typedef enum { WIDE_QK, WIDE_PV, THIN_QK, THIN_PV } dot_role;

/* Values that are rounded at a time. */
#define CODE_STEP INT64_C(32)
#define VECS_PER_STEP (CODE_STEP / VEC_LANES)

/* Keeps each scale and its inverse normal. */
#define LEAST_PEAK 0x1p-110F

/* Peaks are found on the bits of magnitudes, where a NaN is the largest and so is never lost. */
AK_INLINE words magnitude_of(vec x) { return vec_as_words(vec_abs(x)); }
AK_INLINE words least_peak(void) { return vec_as_words(vec_set(LEAST_PEAK)); }

/* The peak of the first `size` values in each of VEC_LANES rows, which are padded with zeros. */
AK_INLINE vec find_row_peaks(const float *rows, int64_t pitch, int64_t size)
{
    vec peaks[VEC_LANES];
    AK_UNROLLED_FOR (i, VEC_LANES)
        peaks[i] = vec_set(LEAST_PEAK);
    for (int64_t d = 0; d < size; d += VEC_LANES)
        AK_UNROLLED_FOR (i, VEC_LANES)
            peaks[i] = words_as_vec(
                words_max(vec_as_words(peaks[i]), magnitude_of(vec_load(rows + i * pitch + d))));
    vec_transpose(peaks);
    words all = vec_as_words(peaks[0]);
    AK_UNROLLED_FOR (i, VEC_LANES - 1)
        all = words_max(all, vec_as_words(peaks[i + 1]));
    return words_as_vec(all);
}

/* The code of x * inverse, plus `offset`, in the low bits of each lane. */
AK_INLINE words round_to_codes(vec x, vec inverse, float offset)
{
    return vec_as_words(vec_fma(x, inverse, vec_set(AK_INTEGER_BIAS + offset)));
}

/* Rounds the next CODE_STEP values of a row that has `left` more, and is padded with zeros. */
AK_INLINE void round_step(words codes[VECS_PER_STEP], const float *row, int64_t left, vec inverse,
                          float offset)
{
    AK_UNROLLED_FOR (v, VECS_PER_STEP) {
        const vec x = v == 0 || v * VEC_LANES < left ? vec_load(row + v * VEC_LANES) : vec_zero();
        codes[v] = round_to_codes(x, inverse, offset);
    }
}

#endif
