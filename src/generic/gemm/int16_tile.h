/* The int16 tile. Besides its size and the operations of avx2/halves.h, an ISA defines
 * dot_pairs(sums, b, a), which adds the two products of each lane's 16-bit halves to its sum.
 *
 * It reads a slice of `b` as pairs, [padded depth / 2][PANEL_WIDTH], and then the columns' scales.
 * Each four values of K make two pairs, the even ones and the odd ones, as a quad's bytes do. */
#ifndef AK_GENERIC_GEMM_INT16_TILE_H
#define AK_GENERIC_GEMM_INT16_TILE_H

#include "generic/gemm/int16_rows.h"
#include "generic/gemm/lookahead.h"

/* Values of K in a pass of the tile's loop. Slices are padded with zeros to a multiple. */
#define INT16_STEP INT64_C(8)

AK_INLINE int64_t pairs_in(int64_t depth) { return ak_round_up(depth, INT16_STEP) / 2; }

AK_INLINE vec scale_sums(words sums, vec column_scales, const rounded_row *row)
{
    return vec_mul(vec_mul(words_to_vec(sums), column_scales), vec_set(row->scale));
}

AK_INLINE void multiply_pairs(int64_t rows, const ak_gemm_product *p, int64_t first, const char *b,
                              lookahead *ahead)
{
    const rounded_row *a = (const rounded_row *)p->a + first;
    words sums[STRIP_ROWS][PANEL_VECS];
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i][v] = words_set(0);
    for (int64_t k = 0, depth = p->b.depth; k < depth; k += INT16_STEP) {
        look_ahead(ahead, 1);
        AK_UNROLLED_FOR (pair, INT16_STEP / 2) {
            words codes[PANEL_VECS];
            AK_UNROLLED_FOR (v, PANEL_VECS)
                codes[v] = words_load(b + v * WORDS_BYTES);
            b += PANEL_BYTES;
            AK_UNROLLED_FOR (i, rows) {
                const words both = words_broadcast((const char *)(a[i].codes + k + 2 * pair));
                AK_UNROLLED_FOR (v, PANEL_VECS)
                    sums[i][v] = dot_pairs(sums[i][v], codes[v], both);
            }
        }
    }
    vec totals[STRIP_ROWS][PANEL_VECS];
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (v, PANEL_VECS) {
            const vec scales = vec_load((const float *)b + v * VEC_LANES);
            totals[i][v] = scale_sums(sums[i][v], scales, &a[i]);
        }
    finish_tile(rows, totals, p, sums_at(p, first, 0));
}

/* The steps of look_ahead in multiply_pair_strips. */
AK_INLINE int64_t pair_steps(const ak_gemm_product *p)
{
    return ak_ceil_div(p->rows, STRIP_ROWS) * ak_ceil_div(p->b.depth, INT16_STEP);
}

__attribute__((noinline)) static void multiply_pair_strips(const ak_gemm_product *p, const char *b,
                                                           lookahead ahead)
{
    for (int64_t first = 0, rows; first < p->rows; first += rows) {
        rows = next_strip(p->rows - first, STRIP_ROWS);
        warm_rows(p, first, rows, 0);
        AK_UNROLLED_FOR (spare, STRIP_ROWS)
            if (rows == STRIP_ROWS - spare)
                multiply_pairs(STRIP_ROWS - spare, p, first, b, &ahead);
    }
}

#define GEMM_INT16_ROWS .round_a = round_to_int16, .a_bytes = sizeof(rounded_row)

#endif
