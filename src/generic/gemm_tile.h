/* GEMM's register tile: up to STRIP_ROWS rows by PANEL_VECS vectors, built from outer products. */
#ifndef AK_GENERIC_GEMM_TILE_H
#define AK_GENERIC_GEMM_TILE_H

#include "core/gemm_kernels.h"
#include "generic/storage.h"

#define PANEL_WIDTH (PANEL_VECS * VEC_LANES)

/* One strip of rows against one panel. */
typedef struct {
    const float *a;
    const char *b;
    const float *addend;
    float *c;
    uintptr_t ahead, ahead_step; /* no pointers, since they may pass the end of `b` */
} tile;

AK_INLINE void prefetch_address(uintptr_t address)
{
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* A short strip has too few sums to hide the FMA's latency, so it deals K out to several sets. */
AK_INLINE int64_t chains_for(int64_t rows)
{
    if (4 * rows <= STRIP_ROWS)
        return 4;
    return 2 * rows <= STRIP_ROWS ? 2 : 1;
}

AK_INLINE void load_panel_row(int32_t dtype, vec row[PANEL_VECS], const char *b)
{
    AK_UNROLLED_FOR (v, PANEL_VECS)
        row[v] = vec_load_as(dtype, b, v * VEC_LANES);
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

AK_INLINE void multiply_tile(bool streams, int32_t dtype, int64_t rows, const ak_gemm_product *p,
                             const tile *t)
{
    const int64_t row_bytes = PANEL_WIDTH * ak_element_bytes(dtype);
    const int64_t b_pitch = streams ? p->b_pitch : row_bytes;
    const int64_t chains = streams ? chains_for(rows) : 1;
    const float *a = t->a;
    const char *b = t->b;
    uintptr_t ahead = t->ahead;
    vec row[PANEL_VECS];
    vec sums[STRIP_ROWS][PANEL_VECS];
    AK_UNROLLED_FOR (i, chains * rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i][v] = vec_zero();

    for (const float *end = a + p->depth / 4 * 4; a != end; a += 4) {
        vec_quad quads[STRIP_ROWS];
        AK_UNROLLED_FOR (i, rows)
            quads[i] = vec_quad_load(a + i * AK_GEMM_A_PITCH);
        AK_UNROLLED_FOR (lane, 4) {
            if (streams || lane == 0) {
                AK_UNROLLED_FOR (line, (row_bytes + AK_CACHE_LINE - 1) / AK_CACHE_LINE)
                    prefetch_address(ahead + (uintptr_t)(line * AK_CACHE_LINE));
                ahead += streams ? t->ahead_step : 4 * t->ahead_step;
            }
            load_panel_row(dtype, row, b);
            b += b_pitch;
            vec(*chain)[PANEL_VECS] = sums + lane % chains * rows;
            AK_UNROLLED_FOR (i, rows)
                AK_UNROLLED_FOR (v, PANEL_VECS)
                    chain[i][v] = vec_fma_lane(row[v], quads[i], lane, chain[i][v]);
        }
    }
    AK_UNROLLED_FOR (i, (chains - 1) * rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i % rows][v] = vec_add(sums[i % rows][v], sums[rows + i][v]);
    for (const float *end = t->a + p->depth; a != end; a++, b += b_pitch) {
        load_panel_row(dtype, row, b);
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

AK_INLINE void multiply_panels(bool streams, int32_t dtype, const ak_gemm_product *p)
{
    const uint32_t strips = (uint32_t)ak_ceil_div(p->rows, STRIP_ROWS);
    const int64_t ahead_step =
        p->ahead_is_dense ? ((uint32_t)p->b_pitch + strips - 1) / strips : p->b_pitch;
    const int64_t ahead_per_strip = p->ahead_is_dense ? ahead_step * p->depth : 0;
    for (int64_t panel = 0; panel < p->panels; panel++) {
        tile t = {.b = p->b + panel * p->panel_step, .ahead_step = (uintptr_t)ahead_step};
        t.ahead = (uintptr_t)t.b + (uintptr_t)p->ahead;
        for (int64_t first = 0, rows; first < p->rows; first += rows) {
            rows = next_strip(p->rows - first, STRIP_ROWS);
            t.a = p->a + first * AK_GEMM_A_PITCH;
            t.addend = p->addend + first * p->addend_pitch + panel * PANEL_WIDTH;
            t.c = p->c + first * p->c_pitch + panel * PANEL_WIDTH;
            AK_UNROLLED_FOR (spare, STRIP_ROWS)
                if (rows == STRIP_ROWS - spare)
                    multiply_tile(streams, dtype, STRIP_ROWS - spare, p, &t);
            t.ahead += (uintptr_t)ahead_per_strip;
        }
    }
}

static void gemm_multiply(const ak_gemm_product *p) { multiply_panels(false, ATTNKIT_F32, p); }

static void gemm_stream(const ak_gemm_product *p, int32_t dtype)
{
    switch (dtype) {
    case ATTNKIT_F32: multiply_panels(true, ATTNKIT_F32, p); break;
    case ATTNKIT_F16: multiply_panels(true, ATTNKIT_F16, p); break;
    default: multiply_panels(true, ATTNKIT_BF16, p); break;
    }
}

#endif
