/* The int8 kernel for quantised weights, on the dot products of generic/gemm/int8_runs.h.
 *
 * A run's sum is an exact integer, and both routes scale and add the runs by the same steps, so
 * they give the same bits. Up to DECODING_ROWS rows decode the weights in registers. For more, a
 * slice is expanded to whole bytes in L1 first. An ISA may define:
 *
 *   INT8_DTYPES            the formats that it takes, if not all
 *   TOTALS_IN_REGISTERS    true if they have room for an f32 total beside each integer sum
 *   HAS_SUM_TILE           along with its own expanded_codes and sum_tile */
#ifndef AK_GENERIC_GEMM_INT8_H
#define AK_GENERIC_GEMM_INT8_H

#include "generic/gemm/blocks.h"
#include "generic/gemm/int8_scales.h"

#ifndef INT8_DTYPES
#define INT8_DTYPES AK_BLOCK_DTYPES
#endif

#ifndef TOTALS_IN_REGISTERS
#define TOTALS_IN_REGISTERS false
#endif

#ifndef HAS_SUM_TILE
/* What an expanded run holds in a quad's place. */
AK_INLINE words expanded_codes(const run_operands *r, int64_t quad) { return codes_at(r, quad, 0); }

AK_INLINE void sum_tile(const run_operands *r, int64_t rows, dot_sums sums[][PANEL_VECS])
{
    sum_rows(r, rows, PANEL_VECS, sums);
}
#endif

AK_INLINE bool is_taken(format f) { return f == ROUNDED || ak_dtype_in(f, INT8_DTYPES); }
AK_INLINE int64_t runs_in_octet(format f) { return OCTET / row_of(f).run; }

/* Adds one block of a vector's columns to `totals`. `octet` is its first in the slice. */
AK_INLINE void add_block(lanes l, int64_t rows, const rounded_row *a, int64_t octet,
                         vec totals[][PANEL_VECS], lookahead *ahead)
{
    vec kept[DECODING_ROWS];
    AK_UNROLLED_FOR (i, rows)
        kept[i] = totals[i][l.column / VEC_LANES];
    AK_UNROLLED_FOR (run, octets_in(l.f) * runs_in_octet(l.f)) {
        const int64_t own = run / runs_in_octet(l.f);
        const run_operands r = {l, false, NULL, a, own, octet + own, run % runs_in_octet(l.f)};
        if (r.index == 0)
            look_ahead(ahead, 1);
        dot_sums sums[DECODING_ROWS][PANEL_VECS];
        sum_rows(&r, rows, 1, sums);
        const run_factors by = factors_of(l, run);
        AK_UNROLLED_FOR (i, rows)
            kept[i] = add_run(&r, i, sums[i][0], by, kept[i]);
    }
    AK_UNROLLED_FOR (i, rows)
        totals[i][l.column / VEC_LANES] = kept[i];
}

AK_INLINE void clear_totals(int64_t rows, vec totals[][PANEL_VECS])
{
    /* GCC would hold a constant zero in a register through all the strips. */
    static const float zero = 0;
    const vec zeros = vec_set(*(const float *)ak_opaque((float *)&zero));
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            totals[i][v] = zeros;
}

AK_INLINE void multiply_in_registers(format f, int64_t rows, const ak_gemm_product *p,
                                     const char *blocks, lookahead ahead)
{
    const char *block = blocks;
    vec totals[DECODING_ROWS][PANEL_VECS];
    clear_totals(rows, totals);
    for (int64_t octet = 0; octet < p->b.depth / OCTET;
         octet += octets_in(f), block += packed_block_bytes(f)) {
        AK_ROLLED
        for (int64_t column = 0; column < PANEL_WIDTH; column += VEC_LANES)
            add_block((lanes){f, block, column}, rows, (const rounded_row *)p->a, octet, totals,
                      &ahead);
    }
    finish_runs(f, rows, totals, blocks, p, 0);
}

AK_INLINE void multiply_few_rows(format f, const ak_gemm_product *p, const char *blocks,
                                 const lookahead *ahead)
{
    _Static_assert(DECODING_ROWS <= 2, "each height is a copy of every decoder");
    if (!is_taken(f))
        return;
    if (DECODING_ROWS == 1 || p->rows == 1)
        multiply_in_registers(f, 1, p, blocks, *ahead);
    else
        multiply_in_registers(f, DECODING_ROWS, p, blocks, *ahead);
}

/* The steps of look_ahead on either route. */
AK_INLINE int64_t int8_steps(const ak_gemm_product *p)
{
    return (PANEL_VECS + (p->rows > DECODING_ROWS ? p->rows : 0)) * (p->b.depth / OCTET);
}

static void multiply_int8_thin(const ak_gemm_product *p)
{
    lookahead ahead;
    const char *blocks = open_blocks(p, int8_steps(p), &ahead);
    CALL_WITH_FORMAT(p->b.dtype, multiply_few_rows, p, blocks, &ahead)
}

/* An expanded run is its quads, then those run_factors that it needs, each PANEL_WIDTH words. */
AK_INLINE int64_t expanded_run_bytes(format f)
{
    return word_offset(row_of(f).run / 4 + 1 + row_of(f).has_mins + !defers_scale(f), 0);
}

AK_INLINE int64_t factor_offset(format f, int64_t factor, int64_t column)
{
    return word_offset(row_of(f).run / 4 + factor, column);
}

AK_INLINE void expand_block(lanes l, char *restrict to, lookahead *ahead)
{
    const format f = l.f;
    AK_UNROLLED_FOR (run, octets_in(f) * runs_in_octet(f)) {
        const run_operands r = {
            .packed = l, .block_octet = run / runs_in_octet(f), .index = run % runs_in_octet(f)};
        char *own = to + run * expanded_run_bytes(f);
        if (r.index == 0)
            look_ahead(ahead, 1);
        AK_UNROLLED_FOR (quad, row_of(f).run / 4)
            words_store(own + word_offset(quad, l.column), expanded_codes(&r, quad));
        const run_factors by = factors_of(l, run);
        vec_store((float *)(own + factor_offset(f, 0, l.column)), by.scale);
        if (row_of(f).has_mins)
            vec_store((float *)(own + factor_offset(f, 1, l.column)), by.min);
        if (!defers_scale(f))
            vec_store((float *)(own + factor_offset(f, 1 + row_of(f).has_mins, l.column)),
                      by.unbias);
    }
}

AK_INLINE void expand_slice(format f, char *to, const char *block, int64_t depth, lookahead *ahead)
{
    for (int64_t k = 0; k < depth; k += block_values(f)) {
        AK_ROLLED
        for (int64_t column = 0; column < PANEL_WIDTH; column += VEC_LANES)
            expand_block((lanes){f, block, column}, to, ahead);
        block += packed_block_bytes(f);
        to += octets_in(f) * runs_in_octet(f) * expanded_run_bytes(f);
    }
}

AK_INLINE run_factors factors_at(format f, const char *run, int64_t v)
{
    const float *first = (const float *)(run + factor_offset(f, 0, v * VEC_LANES));
    const bool has_mins = row_of(f).has_mins;
    return (run_factors){vec_load(first), has_mins ? vec_load(first + PANEL_WIDTH) : vec_zero(),
                         defers_scale(f) ? vec_zero()
                                         : vec_load(first + (1 + has_mins) * PANEL_WIDTH)};
}

/* Totals that do not fit the registers go straight to L1. Left to spill them, GCC stores each
 * twice. */
AK_INLINE void multiply_expanded(format f, int64_t rows, const ak_gemm_product *p, int64_t first,
                                 const char *blocks, const char *expanded, lookahead *ahead)
{
    run_operands r = {.packed.f = f,
                      .is_expanded = true,
                      .expanded = expanded,
                      .rows = (const rounded_row *)p->a + first};
    vec room[STRIP_ROWS][PANEL_VECS];
    vec(*totals)[PANEL_VECS] = room;
    clear_totals(rows, totals);
    for (const int64_t octets = p->b.depth / OCTET; r.octet < octets; r.octet++) {
        look_ahead(ahead, rows);
        AK_ROLLED
        for (r.index = 0; r.index < runs_in_octet(f); r.index++) {
            dot_sums sums[STRIP_ROWS][PANEL_VECS];
            sum_tile(&r, rows, sums);
            AK_UNROLLED_FOR (i, rows) {
                /* The stores come last, so that the row's own factors are loaded once. */
                vec sum[PANEL_VECS];
                AK_UNROLLED_FOR (v, PANEL_VECS)
                    sum[v] = add_run(&r, i, sums[i][v], factors_at(f, r.expanded, v), totals[i][v]);
                AK_UNROLLED_FOR (v, PANEL_VECS)
                    totals[i][v] = sum[v];
            }
            r.expanded += expanded_run_bytes(f);
            if (!TOTALS_IN_REGISTERS)
                totals = ak_opaque(totals);
        }
    }
    finish_runs(f, rows, totals, blocks, p, first);
}

AK_INLINE void multiply_strips(format f, const ak_gemm_product *p, const char *blocks,
                               lookahead ahead)
{
    if (!is_taken(f))
        return;
    /* route_int8 sends fewer rows elsewhere, and next_strip leaves no shorter strip. */
    const int64_t fewest = ak_min(DECODING_ROWS + 1, (STRIP_ROWS + 1) / 2);
    char *expanded = scratch_past_blocks(p);
    expand_slice(f, expanded, blocks, p->b.depth, &ahead);
    for (int64_t first = 0, rows; first < p->rows; first += rows) {
        rows = next_strip(p->rows - first, STRIP_ROWS);
        warm_rows(p, first, rows, 0);
        AK_UNROLLED_FOR (spare, STRIP_ROWS - fewest + 1)
            if (rows == STRIP_ROWS - spare)
                multiply_expanded(f, STRIP_ROWS - spare, p, first, blocks, expanded, &ahead);
    }
}

static void multiply_int8(const ak_gemm_product *p)
{
    lookahead ahead;
    const char *blocks = open_blocks(p, int8_steps(p), &ahead);
    CALL_WITH_FORMAT(p->b.dtype, multiply_strips, p, blocks, ahead)
}

static ak_gemm_route route_int8(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return route_by_panels(rows <= DECODING_ROWS ? multiply_int8_thin : multiply_int8, rows);
}

#define GEMM_INT8_KERNEL                                                                           \
    GEMM_TILE_SIZES, GEMM_BLOCK_LAYOUT, .dtypes = INT8_DTYPES, .route = route_int8,                \
                                        .round_a = round_to_int8, .a_bytes = sizeof(rounded_row)

#endif
