/* The f32 kernel for quantised weights: the tile of generic/gemm/tile.h on their exact values. The
 * ISA defines DECODING_ROWS, up to which they are decoded in registers and never stored. */
#ifndef AK_GENERIC_GEMM_DECODED_H
#define AK_GENERIC_GEMM_DECODED_H

#include "generic/gemm/blocks.h"
#include "generic/gemm/tile.h"

/* True where there are registers for four scales and masks beside the sums. */
#ifndef SCALE_FOR_EACH_BYTE
#define SCALE_FOR_EACH_BYTE false
#endif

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
    /* A code that stays at its byte of the word needs no shift, but a scale of its own. */
    const int place = SCALE_FOR_EACH_BYTE ? (int)(8 * index) : 0;
    const words code = quad >> (int)(8 * index - place) & UINT32_C(0xFF) << place;
    const vec scale = place ? vec_mul(s.scale, vec_set(1.0F / (float)(1 << place))) : s.scale;
    return vec_fma(words_to_vec(code), scale, minus_min);
}

/* One quad of a panel. With `rows` of `a`, it adds their products to `sums`, in the order that the
 * tile would. With none it writes the values to `panel`. */
AK_INLINE void use_quad(format f, const words codes[PANEL_VECS],
                        const run_scales scales[PANEL_VECS], int64_t rows, const float *a,
                        vec sums[][PANEL_VECS], float *panel)
{
    AK_UNROLLED_FOR (k, 4)
        AK_UNROLLED_FOR (v, PANEL_VECS) {
            const vec value = decode_value(f, codes[v], k, scales[v]);
            if (rows == 0)
                vec_store(panel + k * PANEL_WIDTH + v * VEC_LANES, value);
            AK_UNROLLED_FOR (i, rows) {
                sums[i][v] = vec_accumulate(value, vec_set(a[i * AK_GEMM_A_PITCH + k]), sums[i][v]);
                vec_keep(sums[i][v]); /* or GCC decodes all the values first, and spills them */
            }
        }
}

/* The fewer the rows, the more unrolling pays, and the less it spills. */
AK_INLINE void decode_run(format f, const char *block, uint64_t run, int64_t rows, const float *a,
                          vec sums[][PANEL_VECS], float *panel)
{
    const uint64_t quads = (uint64_t)row_of(f).run / 4;
    const int64_t unrolled = rows == 1 ? row_of(f).run / 4 : rows <= 2 ? 4 : 1;
    run_scales scales[PANEL_VECS];
    AK_UNROLLED_FOR (v, PANEL_VECS)
        scales[v] = scales_of_stored_codes((lanes){f, block, v * VEC_LANES}, (int64_t)run);
    AK_ROLLED
    for (uint64_t pass = 0; pass < quads / unrolled; pass++)
        AK_UNROLLED_FOR (i, unrolled) {
            const uint64_t quad = (run * quads / unrolled + pass) % (8 / unrolled) * unrolled + i;
            words codes[PANEL_VECS];
            AK_UNROLLED_FOR (v, PANEL_VECS)
                codes[v] = decode_quad((lanes){f, block, v * VEC_LANES}, run * quads / 8, quad);
            use_quad(f, codes, scales, rows, a, sums, panel);
            a += 4;
            panel += 4 * PANEL_WIDTH;
        }
}

AK_INLINE void decode_slice(format f, int64_t rows, const ak_gemm_product *p, const char *blocks,
                            float *panel, lookahead *ahead)
{
    const uint64_t run = (uint64_t)row_of(f).run;
    const uint64_t values = (uint64_t)block_values(f);
    vec sums[DECODING_ROWS][PANEL_VECS];
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i][v] = vec_zero();
    for (uint64_t k = 0; k < (uint64_t)p->b.depth; k += run) {
        if (k % OCTET == 0)
            look_ahead(ahead, 1);
        decode_run(f, blocks + k / values * packed_block_bytes(f), k % values / run, rows,
                   (const float *)p->a + k, sums, panel + k * PANEL_WIDTH);
    }
    finish_tile(rows, sums, p, sums_at(p, 0, 0));
}

AK_INLINE void decode_for_rows(int64_t rows, const ak_gemm_product *p, const char *blocks,
                               lookahead *ahead)
{
    if (rows <= DECODING_ROWS)
        CALL_WITH_FORMAT(p->b.dtype, decode_slice, rows, p, blocks, (float *)p->scratch, ahead)
}

/* A loop over the heights would be too large for Clang to unroll. */
static void multiply_decoded_thin(const ak_gemm_product *p)
{
    _Static_assert(DECODING_ROWS <= 8, "list each height");
    lookahead ahead;
    const char *blocks = open_blocks(p, p->b.depth / OCTET, &ahead);
    switch (p->rows) {
    case 1: decode_for_rows(1, p, blocks, &ahead); break;
    case 2: decode_for_rows(2, p, blocks, &ahead); break;
    case 3: decode_for_rows(3, p, blocks, &ahead); break;
    case 4: decode_for_rows(4, p, blocks, &ahead); break;
    case 5: decode_for_rows(5, p, blocks, &ahead); break;
    case 6: decode_for_rows(6, p, blocks, &ahead); break;
    case 7: decode_for_rows(7, p, blocks, &ahead); break;
    default: decode_for_rows(8, p, blocks, &ahead); break;
    }
}

static void multiply_decoded(const ak_gemm_product *p)
{
    lookahead ahead;
    const char *blocks = open_blocks(p, p->b.depth / OCTET, &ahead);
    float *panel = (float *)scratch_past_blocks(p);
    CALL_WITH_FORMAT(p->b.dtype, decode_slice, 0, p, blocks, panel, &ahead)
    const panel_run run = f32_panels(p, panel, (region){.first = (uintptr_t)panel});
    multiply_f32_panels(p, &run);
}

static ak_gemm_route route_decoded(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return route_by_panels(rows <= DECODING_ROWS ? multiply_decoded_thin : multiply_decoded, rows);
}

#define GEMM_DECODED_KERNEL                                                                        \
    GEMM_TILE_SIZES, GEMM_BLOCK_LAYOUT, .dtypes = AK_BLOCK_DTYPES, .route = route_decoded,         \
                                        .a_bytes = AK_GEMM_A_BYTES

#endif
