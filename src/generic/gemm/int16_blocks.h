/* The int16 kernel for quantised weights. They stay in their packed blocks, and each product
 * rescales a slice's runs to one scale for each column. One row does that in registers, and more
 * rows into L1; the codes, and so the bits, are the same. */
#ifndef AK_GENERIC_GEMM_INT16_BLOCKS_H
#define AK_GENERIC_GEMM_INT16_BLOCKS_H

#include "generic/gemm/blocks.h"
#include "generic/gemm/int16_tile.h"

/* A slice of one vector's columns. Within a run, value = reach * x - min, where x is the code as a
 * fraction from -1 up to 1. */
typedef struct {
    vec reaches[AK_GEMM_SLICE / 16], mins[AK_GEMM_SLICE / 16];
    vec scale, inverse;
} slice_scales;

/* The scale keeps the norm within bounds whatever the codes are, so they need not be read yet. */
AK_INLINE void find_slice_scales(slice_scales *s, lanes l, int64_t depth)
{
    const format_row row = row_of(l.f);
    const int64_t block_runs = ak_element_values(l.f) / row.run;
    vec squares = vec_set(0x1p-100F);
    vec widest = vec_zero();
    for (int64_t first = 0; first * row.run < depth; first += block_runs) {
        AK_UNROLLED_FOR (run, block_runs) {
            const run_scales own = decode_scales(l, run);
            const vec reach = vec_mul(own.scale, vec_set((float)middle_code(l.f)));
            vec largest = s->reaches[first + run] = reach;
            if (row.has_mins) {
                s->mins[first + run] = vec_sub(own.min, reach);
                largest = vec_add(vec_abs(reach), vec_abs(s->mins[first + run]));
            }
            widest = vec_max(widest, vec_abs(own.scale));
            squares = vec_fma(largest, largest, squares);
        }
        l.block += packed_block_bytes(l.f);
    }
    const vec least = vec_mul(vec_sqrt(squares), vec_set(sqrtf((float)row.run) / MOST_NORM));
    /* With a whole number of units in the widest run's step, that run and its equals are exact. */
    const vec below = vec_sub(vec_div(widest, least), vec_set(0.5F));
    const vec units = vec_sub(vec_add(below, vec_set(AK_INTEGER_BIAS)), vec_set(AK_INTEGER_BIAS));
    s->scale = vec_select(vec_le(vec_set(8), units), vec_div(widest, units), least);
    s->inverse = vec_div(vec_set(1), s->scale);
}

AK_INLINE words in_both_halves(vec x, vec inverse)
{
    const words code = round_values(x, inverse);
    return (code & 0xFFFF) | code << 16;
}

/* What becomes of the pairs: with a row of `a` they are added to `sums`, else stored. */
typedef struct {
    words sums[2];
    const rounded_row *a;
    char *pairs;
    bool multiplies;
} pair_sink;

/* `first` is the block's first value in the slice. */
AK_INLINE void rescale_block(lanes l, const slice_scales *s, int64_t first, pair_sink *sink,
                             lookahead *ahead)
{
    const format_row row = row_of(l.f);
    AK_UNROLLED_FOR (run, ak_element_values(l.f) / row.run) {
        const int64_t index = (uint64_t)first / row.run + run;
        const words reach = in_both_halves(s->reaches[index], s->inverse);
        const words min = row.has_mins ? in_both_halves(s->mins[index], s->inverse) : words_set(0);
        if (run * row.run % OCTET == 0)
            look_ahead(ahead, 1);
        AK_UNROLLED_FOR (quad, row.run / 4) {
            const int64_t k = run * row.run + 4 * quad;
            words x = decode_quad(l, k / OCTET, k % OCTET / 4);
            if (row.bits < 8)
                x = x << (int)(8 - row.bits) ^ UINT32_C(0x80808080);
            AK_UNROLLED_FOR (odd, 2) {
                words pair = words_scale_halves(
                    odd ? x & UINT32_C(0xFF00FF00) : words_shift_halves_up(x), reach);
                if (row.has_mins)
                    pair = words_subtract_halves(pair, min);
                const int64_t at = first + k + 2 * odd;
                if (sink->multiplies)
                    sink->sums[odd] =
                        dot_pairs(sink->sums[odd], pair,
                                  words_broadcast((const char *)(sink->a->codes + at)));
                else
                    words_store(sink->pairs + at * (PANEL_BYTES / 2), pair);
            }
        }
    }
}

AK_INLINE void rescale_slice(format f, bool multiplies, const ak_gemm_product *p,
                             const char *blocks, char *pairs, lookahead *ahead)
{
    const int64_t depth = p->b.depth;
    slice_scales scales[PANEL_VECS];
    vec totals[1][PANEL_VECS];
    AK_ROLLED
    for (int64_t v = 0; v < PANEL_VECS; v++)
        find_slice_scales(&scales[v], (lanes){f, blocks, v * VEC_LANES}, depth);
    AK_ROLLED
    for (int64_t v = 0; v < PANEL_VECS; v++) {
        pair_sink sink = {.a = (const rounded_row *)p->a, .multiplies = multiplies};
        sink.pairs = pairs + v * WORDS_BYTES;
        lanes l = {f, blocks, v * VEC_LANES};
        for (int64_t k = 0; k < depth; k += ak_element_values(f), l.block += packed_block_bytes(f))
            rescale_block(l, &scales[v], k, &sink, ahead);
        if (multiplies)
            totals[0][v] = scale_sums(sink.sums[0] + sink.sums[1], scales[v].scale, sink.a);
        else
            vec_store((float *)(sink.pairs + pairs_in(depth) * PANEL_BYTES), scales[v].scale);
    }
    if (multiplies)
        finish_tile(1, totals, p, sums_at(p, 0, 0));
}

static void multiply_one_row_rescaled(const ak_gemm_product *p)
{
    lookahead ahead;
    const char *blocks = open_blocks(p, PANEL_VECS * p->b.depth / OCTET, &ahead);
    CALL_WITH_FORMAT(p->b.dtype, rescale_slice, true, p, blocks, p->scratch, &ahead)
}

static void multiply_rescaled(const ak_gemm_product *p)
{
    lookahead ahead;
    const char *blocks = open_blocks(p, PANEL_VECS * p->b.depth / OCTET + pair_steps(p), &ahead);
    char *pairs = scratch_past_blocks(p);
    CALL_WITH_FORMAT(p->b.dtype, rescale_slice, false, p, blocks, pairs, &ahead)
    multiply_pair_strips(p, pairs, ahead);
}

static ak_gemm_route route_rescaled(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return route_by_panels(rows == 1 ? multiply_one_row_rescaled : multiply_rescaled, rows);
}

#define GEMM_INT16_BLOCKS_KERNEL                                                                   \
    GEMM_TILE_SIZES, GEMM_INT16_ROWS, GEMM_BLOCK_LAYOUT, .dtypes = AK_BLOCK_DTYPES,                \
                                                         .route = route_rescaled

#endif
