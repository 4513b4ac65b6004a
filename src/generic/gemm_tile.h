/* GEMM's register tile: up to STRIP_ROWS rows by PANEL_VECS vectors, built from outer products. */
#ifndef AK_GENERIC_GEMM_TILE_H
#define AK_GENERIC_GEMM_TILE_H

#include "core/gemm_kernels.h"
#include "generic/storage.h"
#include "generic/tile_fma.h"

#define PANEL_WIDTH (PANEL_VECS * VEC_LANES)
#define PANEL_BYTES (PANEL_WIDTH * (int64_t)sizeof(float))

#define PANEL_LINES ((PANEL_BYTES + AK_CACHE_LINE - 1) / AK_CACHE_LINE)

#ifndef BF16_FEWER_ROWS
#define BF16_FEWER_ROWS 0
#endif

typedef enum {
    TILE_PLAIN,  /* f32 panels; the next part of `b` is one run */
    TILE_RUNS,   /* f32 panels; the next part of `b` is many runs */
    TILE_STREAM, /* `b` as it is stored */
} tile_mode;

/* One strip of rows against one panel. */
typedef struct {
    const float *a;
    const char *b;
    const float *addend;
    float *c;
    uintptr_t ahead;      /* an address; for TILE_RUNS, a count of the region's bytes */
    uintptr_t ahead_step; /* for every four values of K */
    uintptr_t lane_pitch; /* for TILE_STREAM, from the prefetch of one of the four to the next */
} tile;

AK_INLINE void prefetch_lines(uintptr_t first, int64_t lines)
{
    AK_UNROLLED_FOR (line, lines)
        ak_prefetch(first + (uintptr_t)(line * AK_CACHE_LINE));
}

AK_INLINE void prefetch_lines_to_l2(uintptr_t first, int64_t lines)
{
    AK_UNROLLED_FOR (line, lines)
        ak_prefetch_far(first + (uintptr_t)(line * AK_CACHE_LINE));
}

AK_INLINE uintptr_t address_in(ak_gemm_region region, uintptr_t offset)
{
    const uintptr_t run = offset >> region.run_shift;
    return region.first + offset + run * (region.pitch - ((uintptr_t)1 << region.run_shift));
}

/* A short strip has too few sums to hide the FMA's latency, so it deals K out to several sets. */
AK_INLINE int64_t chains_for(int64_t rows)
{
    if (4 * rows < STRIP_ROWS)
        return 4;
    return 2 * rows < STRIP_ROWS ? 2 : 1;
}

AK_INLINE void load_panel_row(tile_mode mode, int32_t dtype, vec row[PANEL_VECS], const char *b)
{
    AK_UNROLLED_FOR (v, PANEL_VECS)
        row[v] = mode == TILE_STREAM ? vec_load_as(dtype, b, v * VEC_LANES)
                                     : tile_load((const float *)b + v * VEC_LANES);
}

AK_INLINE void finish_tile(int64_t rows, vec sums[][PANEL_VECS], const ak_gemm_product *p,
                           const tile *t)
{
    const vec alpha = vec_set(p->alpha);
    const int64_t addend_pitch = p->addend_pitch;
    const int64_t c_pitch = p->c_pitch;
    const float *addend = t->addend;
    float *c = t->c;
    AK_UNROLLED_FOR (i, rows) {
        AK_UNROLLED_FOR (v, PANEL_VECS)
            vec_store(c + v * VEC_LANES,
                      vec_fma(sums[i][v], alpha, vec_load(addend + v * VEC_LANES)));
        if (i + 1 < rows) {
            addend += addend_pitch;
            c += c_pitch;
        }
    }
}

/* The prefetches that go with one of four values of K. */
AK_INLINE void prefetch_for_lane(tile_mode mode, int32_t dtype, int64_t lane, uintptr_t ahead,
                                 const ak_gemm_product *p, const tile *t)
{
    const int64_t row_lines = ak_ceil_div(PANEL_WIDTH * ak_element_bytes(dtype), AK_CACHE_LINE);
    if (mode == TILE_STREAM)
        prefetch_lines(ahead + (uintptr_t)lane * t->lane_pitch, row_lines);
    else if (lane == 0 && mode == TILE_RUNS)
        prefetch_lines_to_l2(address_in(p->ahead, ahead), 2 * row_lines);
    else if (lane == 0)
        prefetch_lines_to_l2(ahead, row_lines);
}

AK_INLINE void multiply_tile(tile_mode mode, int32_t dtype, int64_t rows, const ak_gemm_product *p,
                             const tile *t)
{
    const int64_t b_pitch = mode == TILE_STREAM ? p->b_pitch : PANEL_BYTES;
    const int64_t chains = mode == TILE_STREAM ? chains_for(rows) : 1;
    const float *a = t->a;
    const char *b = t->b;
    uintptr_t ahead = t->ahead;
    vec row[PANEL_VECS];
    vec sums[STRIP_ROWS][PANEL_VECS];
    AK_UNROLLED_FOR (i, chains * rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i][v] = vec_zero();

    for (const float *end = a + p->depth / 4 * 4; a != end; a += 4, ahead += t->ahead_step) {
        vec_quad quads[STRIP_ROWS];
        AK_UNROLLED_FOR (i, rows)
            quads[i] = vec_quad_load(a + i * AK_GEMM_A_PITCH);
        AK_UNROLLED_FOR (lane, 4) {
            prefetch_for_lane(mode, dtype, lane, ahead, p, t);
            load_panel_row(mode, dtype, row, b);
            b += b_pitch;
            vec(*chain)[PANEL_VECS] = sums + lane % chains * rows;
            AK_UNROLLED_FOR (i, rows)
                AK_UNROLLED_FOR (v, PANEL_VECS)
                    chain[i][v] = tile_fma(i, row[v], quads[i], lane, chain[i][v]);
            AK_UNROLLED_FOR (v, PANEL_VECS)
                vec_keep(row[v]);
        }
    }
    AK_UNROLLED_FOR (i, (chains - 1) * rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i % rows][v] = vec_add(sums[i % rows][v], sums[rows + i][v]);
    for (const float *end = t->a + p->depth; a != end; a++, b += b_pitch) {
        load_panel_row(mode, dtype, row, b);
        AK_UNROLLED_FOR (i, rows)
            AK_UNROLLED_FOR (v, PANEL_VECS)
                sums[i][v] = vec_fma(row[v], vec_set(a[i * AK_GEMM_A_PITCH]), sums[i][v]);
    }
    finish_tile(rows, sums, p, t);
}

/* Whole strips, but the last two share their rows, so that neither is very short. */
AK_INLINE int64_t next_strip(int64_t rows_left, int64_t most)
{
    return rows_left > most ? ak_min(most, (rows_left + 1) / 2) : rows_left;
}

AK_INLINE void warm_rows(const ak_gemm_product *p, const tile *t, int64_t first, int64_t rows,
                         int64_t panel)
{
    for (int64_t i = 0; p->addend_pitch && i < rows; i++)
        prefetch_lines((uintptr_t)(t->addend + i * p->addend_pitch), PANEL_LINES);
    const uintptr_t warm = p->warm + (uintptr_t)(panel * PANEL_BYTES);
    for (int64_t i = first; p->warm && i < first + rows; i++)
        prefetch_lines(warm + (uintptr_t)i * p->warm_pitch, PANEL_LINES);
}

/* Spreads the prefetches of `p->ahead` over the product. A thin one takes the four quarters side by
 * side, since memory serves several streams faster than one. */
AK_INLINE tile plan_prefetches(tile_mode mode, int64_t strip_rows, const ak_gemm_product *p)
{
    if (mode == TILE_STREAM && p->ahead.pitch)
        return (tile){.ahead = p->ahead.first,
                      .ahead_step = 4 * p->ahead.pitch,
                      .lane_pitch = p->ahead.pitch};
    const uint32_t bytes = mode == TILE_STREAM ? p->ahead.bytes / 4 : p->ahead.bytes;
    const uint32_t steps = (uint32_t)(p->depth / 4 * p->panels * ak_ceil_div(p->rows, strip_rows));
    return (tile){.ahead = mode == TILE_RUNS ? 0 : p->ahead.first,
                  .ahead_step = steps ? (bytes + steps - 1) / steps : 0,
                  .lane_pitch = bytes};
}

AK_INLINE void multiply_panels(tile_mode mode, int32_t dtype, const ak_gemm_product *p)
{
    const bool follows_rows = mode == TILE_STREAM && p->ahead.pitch;
    const int64_t most = STRIP_ROWS - (dtype == ATTNKIT_BF16) * BF16_FEWER_ROWS;
    tile t = plan_prefetches(mode, most, p);
    for (int64_t panel = 0; panel < p->panels; panel++) {
        t.b = p->b + panel * p->panel_step;
        for (int64_t first = 0, rows; first < p->rows; first += rows) {
            rows = next_strip(p->rows - first, most);
            t.a = p->a + first * AK_GEMM_A_PITCH;
            t.addend = p->addend + first * p->addend_pitch + panel * PANEL_WIDTH;
            t.c = p->c + first * p->c_pitch + panel * PANEL_WIDTH;
            if (mode != TILE_STREAM)
                warm_rows(p, &t, first, rows, panel);
            AK_UNROLLED_FOR (spare, most)
                if (rows == most - spare)
                    multiply_tile(mode, dtype, most - spare, p, &t);
            t.ahead += follows_rows ? 0 : t.ahead_step * (uintptr_t)(p->depth / 4);
        }
        t.ahead += follows_rows ? (uintptr_t)p->panel_step : 0;
    }
}

static void gemm_multiply(const ak_gemm_product *p)
{
    if (p->ahead.pitch)
        multiply_panels(TILE_RUNS, ATTNKIT_F32, p);
    else
        multiply_panels(TILE_PLAIN, ATTNKIT_F32, p);
}

static void gemm_stream(const ak_gemm_product *p, int32_t dtype)
{
    switch (dtype) {
    case ATTNKIT_F32: multiply_panels(TILE_STREAM, ATTNKIT_F32, p); break;
    case ATTNKIT_F16: multiply_panels(TILE_STREAM, ATTNKIT_F16, p); break;
    default: multiply_panels(TILE_STREAM, ATTNKIT_BF16, p); break;
    }
}

#endif
