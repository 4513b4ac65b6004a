/* The f32 kernel for quantised weights: the tile of generic/gemm/tile.h on their exact values. */
#ifndef AK_GENERIC_GEMM_DECODED_H
#define AK_GENERIC_GEMM_DECODED_H

#include "generic/gemm/blocks.h"
#include "generic/gemm/tile.h"

/* Leaves value = scale * code - min true of the codes as they are stored. */
AK_INLINE run_scales scales_of_stored_codes(lanes l, int64_t run)
{
    run_scales s = decode_scales(l, run);
    if (!row_of(l.f).has_mins)
        s.min = vec_mul(s.scale, vec_set((float)middle_code(l.f)));
    return s;
}

AK_INLINE vec decode_value(format f, words quad, int64_t index, run_scales s)
{
    if (row_of(f).bits == 8)
        return vec_mul(words_to_vec(words_signed_byte(quad, index)), s.scale);
    const vec minus_min = words_as_vec(vec_as_words(s.min) ^ UINT32_C(0x80000000));
    return vec_fma(words_to_vec(quad >> (int)(8 * index) & 0xFF), s.scale, minus_min);
}

/* One octet of a panel. With a row of `a`, it adds their products to `sums`, in the order that the
 * tile would. Otherwise it writes the values to `panel`. */
AK_INLINE void decode_octet(format f, const char *block, int64_t octet, bool multiplies,
                            const float *a, vec sums[PANEL_VECS], float *panel)
{
    const int64_t run_quads = row_of(f).run / 4;
    run_scales scales[PANEL_VECS];
    AK_UNROLLED_FOR (quad, 8) {
        words codes[PANEL_VECS];
        AK_UNROLLED_FOR (v, PANEL_VECS) {
            const lanes l = {f, block, v * VEC_LANES};
            if (quad % run_quads == 0)
                scales[v] = scales_of_stored_codes(l, octet * (8 / run_quads) + quad / run_quads);
            codes[v] = decode_quad(l, octet, quad);
        }
        AK_UNROLLED_FOR (i, 4)
            AK_UNROLLED_FOR (v, PANEL_VECS) {
                const int64_t k = 4 * quad + i;
                const vec value = decode_value(f, codes[v], i, scales[v]);
                if (multiplies)
                    sums[v] = vec_accumulate(value, vec_set(a[k]), sums[v]);
                else
                    vec_store(panel + k * PANEL_WIDTH + v * VEC_LANES, value);
            }
    }
}

AK_INLINE void decode_slice(format f, bool multiplies, const ak_gemm_product *p, const char *blocks,
                            float *panel, lookahead *ahead)
{
    vec sums[1][PANEL_VECS];
    AK_UNROLLED_FOR (v, PANEL_VECS)
        sums[0][v] = vec_zero();
    for (uint64_t i = 0; i < (uint64_t)p->b.depth / OCTET; i++) {
        look_ahead(ahead, 1);
        decode_octet(f, blocks + i / octets_in(f) * packed_block_bytes(f), i % octets_in(f),
                     multiplies, (const float *)p->a + i * OCTET, sums[0],
                     panel + i * OCTET * PANEL_WIDTH);
    }
    if (multiplies)
        finish_tile(1, sums, p, sums_at(p, 0, 0));
}

static void multiply_one_row_decoded(const ak_gemm_product *p)
{
    lookahead ahead;
    const char *blocks = open_blocks(p, p->b.depth / OCTET, &ahead);
    CALL_WITH_FORMAT(p->b.dtype, decode_slice, true, p, blocks, (float *)p->scratch, &ahead)
}

static void multiply_decoded(const ak_gemm_product *p)
{
    lookahead ahead;
    const char *blocks = open_blocks(p, p->b.depth / OCTET, &ahead);
    float *panel = (float *)scratch_past_blocks(p);
    CALL_WITH_FORMAT(p->b.dtype, decode_slice, false, p, blocks, panel, &ahead)
    const panel_run run = f32_panels(p, panel, (region){.first = (uintptr_t)panel});
    multiply_f32_panels(p, &run);
}

static ak_gemm_route route_decoded(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return route_by_panels(rows == 1 ? multiply_one_row_decoded : multiply_decoded, rows);
}

#define GEMM_DECODED_KERNEL                                                                        \
    GEMM_TILE_SIZES, GEMM_BLOCK_LAYOUT, .dtypes = AK_BLOCK_DTYPES, .route = route_decoded,         \
                                        .a_bytes = AK_GEMM_A_BYTES

#endif
