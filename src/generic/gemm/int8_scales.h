/* Turning a run's integer sum into its part of an int8 product.
 *
 * An ISA whose sums are 16 bits wide has to widen them, and can apply a K format's whole scale in
 * the same instruction. It defines HAS_DOT_SCALED and dot_scaled(sums, scale): the run's sum times
 * the 16-bit `scale` that is in both halves of each lane. In that sum a code of 4 bits counts from
 * 0. The block's f16 scale is then left for the slice's end, since such a block is a slice. */
#ifndef AK_GENERIC_GEMM_INT8_SCALES_H
#define AK_GENERIC_GEMM_INT8_SCALES_H

#include "generic/gemm/int8_runs.h"

typedef struct {
    vec scale;
    vec min;    /* for the codes as the sum counts them */
    vec unbias; /* -AK_INTEGER_BIAS * scale, which is exact */
} run_factors;

AK_INLINE bool defers_scale(format f)
{
#ifdef HAS_DOT_SCALED
    return block_values(f) == AK_GEMM_SLICE;
#else
    (void)f;
    return false;
#endif
}

/* A block whose scale is 0 may still have mins. It gets a scale of 1, and whole scales of 0. */
AK_INLINE vec unless_scale_is_zero(lanes l, vec x, vec instead)
{
    return row_of(l.f).has_mins ? vec_select(vec_eq(half_at(l, 0), vec_zero()), instead, x) : x;
}

AK_INLINE vec deferred_scale(lanes l) { return unless_scale_is_zero(l, half_at(l, 0), vec_set(1)); }

AK_INLINE run_factors deferred_factors(lanes l, int64_t run)
{
    const words whole =
        vec_as_words(unless_scale_is_zero(l, words_as_vec(whole_scale(l, 0, run)), vec_zero()));
    const words halves = row_of(l.f).has_mins ? whole : whole & 0xFFFF;
    run_factors by = {.scale = words_as_vec(halves | halves << 16)};
    if (!row_of(l.f).has_mins)
        return by;
    by.min =
        vec_mul(vec_div(half_at(l, 1), deferred_scale(l)), words_to_vec(whole_scale(l, 1, run)));
    if (row_of(l.f).bits > 4)
        by.min = vec_fnma(words_to_vec(whole), vec_set((float)middle_code(l.f)), by.min);
    return by;
}

AK_INLINE run_factors factors_of(lanes l, int64_t run)
{
    if (defers_scale(l.f))
        return deferred_factors(l, run);
    const run_scales s = decode_scales(l, run);
    return (run_factors){s.scale, vec_fnma(s.scale, vec_set((float)middle_code(l.f)), s.min),
                         vec_mul(s.scale, vec_set(-AK_INTEGER_BIAS))};
}

AK_INLINE vec scale_sum(const run_operands *r, int64_t row, dot_sums sums, run_factors by)
{
#ifdef HAS_DOT_SCALED
    if (defers_scale(r->packed.f))
        return words_to_vec(dot_scaled(sums, vec_as_words(by.scale)));
#endif
    const vec biased = words_as_vec(dot_total(row_of(r->packed.f).bits, sums, row_seed(r, row)));
    /* Without a fused multiply-add, the biased product would be rounded. */
    return VEC_LANES > 1 ? vec_fma(biased, by.scale, by.unbias)
                         : vec_mul(vec_sub(biased, vec_set(AK_INTEGER_BIAS)), by.scale);
}

AK_INLINE vec add_run(const run_operands *r, int64_t row, dot_sums sums, run_factors by, vec total)
{
    vec part = scale_sum(r, row, sums, by);
    if (row_of(r->packed.f).has_mins)
        part = vec_fnma(by.min, vec_set(r->rows[row].octets[r->octet].sum), part);
    return vec_fma(part, vec_set(r->rows[row].octets[r->octet].scale), total);
}

/* Writes a tile's totals over the slice, whose packed blocks are at `blocks`. */
AK_INLINE void finish_runs(format f, int64_t rows, vec totals[][PANEL_VECS], const char *blocks,
                           const ak_gemm_product *p, int64_t first)
{
    AK_UNROLLED_FOR (v, defers_scale(f) * PANEL_VECS) {
        const vec scale = deferred_scale((lanes){f, blocks, v * VEC_LANES});
        AK_UNROLLED_FOR (i, rows)
            totals[i][v] = vec_mul(totals[i][v], scale);
    }
    finish_tile(rows, totals, p, sums_at(p, first, 0));
}

#endif
