/* The exact integer sums of one run of a tile. Besides its tile, an ISA defines the dot product of
 * a quad of weights in each lane with one quad of `a`, for codes of `bits` bits:
 *
 *   dot_codes(bits, quad)          a decoded quad, as the next two take it
 *   dot_first(bits, codes, a, seed), dot_next(bits, sums, codes, a, quad)
 *                                  a dot_sums up to the run's first quad, or up to a later one
 *   dot_total(bits, sums, seed)    AK_INTEGER_BIAS_BITS plus the run's sum
 *   dot_seed(bits, first, last)    a word that those need, from the sums of a's codes in the first
 *                                  two and the last two places of each quad
 *
 * In that sum a code of under 8 bits counts from the middle of its range. Nothing may saturate,
 * whatever the codes. `a` is the start of the run. */
#ifndef AK_GENERIC_GEMM_INT8_RUNS_H
#define AK_GENERIC_GEMM_INT8_RUNS_H

#include "generic/gemm/int8_rows.h"

/* A run of weights and of rows. The weights are decoded from `packed`, one vector wide, unless they
 * are `expanded`: [run / 4][PANEL_WIDTH] words from expanded_codes. */
typedef struct {
    lanes packed;
    bool is_expanded;
    const char *expanded;
    const rounded_row *rows;
    int64_t block_octet, octet; /* counting from the block's first, and from the slice's */
    int64_t index;              /* of the run in the octet */
} run_operands;

AK_INLINE words codes_at(const run_operands *r, int64_t quad, int64_t v)
{
    const format_row row = row_of(r->packed.f);
    if (r->is_expanded)
        return words_load(r->expanded + word_offset(quad, v * VEC_LANES));
    return dot_codes(row.bits,
                     decode_quad(r->packed, r->block_octet, r->index * row.run / 4 + quad));
}

AK_INLINE const char *row_codes(const run_operands *r, int64_t row)
{
    return r->rows[row].codes + r->octet * OCTET + r->index * row_of(r->packed.f).run;
}

AK_INLINE const uint32_t *row_seed(const run_operands *r, int64_t row)
{
    return &r->rows[row].octets[r->octet].seeds[r->index];
}

AK_INLINE void sum_rows(const run_operands *r, int64_t rows, int64_t vecs,
                        dot_sums sums[][PANEL_VECS])
{
    const format_row row = row_of(r->packed.f);
    AK_UNROLLED_FOR (quad, row.run / 4) {
        words codes[PANEL_VECS];
        AK_UNROLLED_FOR (v, vecs)
            codes[v] = codes_at(r, quad, v);
        AK_UNROLLED_FOR (i, rows)
            AK_UNROLLED_FOR (v, vecs)
                sums[i][v] = quad == 0
                                 ? dot_first(row.bits, codes[v], row_codes(r, i), row_seed(r, i))
                                 : dot_next(row.bits, sums[i][v], codes[v], row_codes(r, i), quad);
    }
}

#endif
