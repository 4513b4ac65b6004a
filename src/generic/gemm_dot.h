/* Thin products against a `b` that is dense along K, as dot products: DOT_ROWS by 4 at a time. */
#ifndef AK_GENERIC_GEMM_DOT_H
#define AK_GENERIC_GEMM_DOT_H

#include "generic/gemm_tile.h"

enum { DOT_COLUMNS = 4 };

/* Chunks of K that are summed in registers. That much of four columns stays in L1 for all rows. */
#define DOT_SPAN (4 * AK_GEMM_CHUNK)

typedef struct {
    const float *a;
    int64_t chunk_step; /* floats from one chunk of `a` to the next */
    int64_t depth;
    const char *b[DOT_COLUMNS];
    uintptr_t ahead;      /* offset of what to prefetch from each of `b` */
    uintptr_t ahead_step; /* for each cache line of `b` that is read */
    float alpha;
    float *c;
} dot_tile;

AK_INLINE void add_products(int32_t dtype, int64_t rows, vec *sums, const float *a,
                            const dot_tile *t, int64_t k, int64_t count)
{
    vec x[DOT_ROWS];
    AK_UNROLLED_FOR (i, rows)
        x[i] = vec_load(a + i * AK_GEMM_A_PITCH);
    AK_UNROLLED_FOR (j, DOT_COLUMNS) {
        const vec y = count == VEC_LANES ? vec_load_as(dtype, t->b[j], k)
                                         : vec_load_partial_as(dtype, t->b[j], k, count);
        AK_UNROLLED_FOR (i, rows)
            sums[i * DOT_COLUMNS + j] = vec_accumulate(x[i], y, sums[i * DOT_COLUMNS + j]);
        vec_keep(y);
    }
    AK_UNROLLED_FOR (i, rows)
        vec_keep(x[i]);
}

AK_INLINE void multiply_dot_tile(int32_t dtype, int64_t rows, const dot_tile *t)
{
    const int64_t line = AK_CACHE_LINE / ak_element_bytes(dtype);
    const int64_t octets = (rows + 1) / 2;
    vec sums[(DOT_ROWS + 1) / 2 * 8];
    AK_UNROLLED_FOR (i, octets * 8)
        sums[i] = vec_zero();

    uintptr_t ahead = t->ahead;
    const float *a = t->a;
    int64_t k = 0;
    while (k + line <= t->depth) {
        AK_UNROLLED_FOR (j, DOT_COLUMNS)
            ak_prefetch((uintptr_t)t->b[j] + ahead);
        ahead += t->ahead_step;
        AK_UNROLLED_FOR (v, line / VEC_LANES)
            add_products(dtype, rows, sums, a + v * VEC_LANES, t, k + v * VEC_LANES, VEC_LANES);
        k += line;
        a += k % AK_GEMM_CHUNK ? line : line + t->chunk_step - AK_GEMM_CHUNK;
    }
    for (; k < t->depth; k += VEC_LANES, a += VEC_LANES)
        add_products(dtype, rows, sums, a, t, k, ak_min(VEC_LANES, t->depth - k));

    float totals[(DOT_ROWS + 1) / 2 * 8];
    AK_UNROLLED_FOR (i, octets)
        vec_store_sums8(totals + 8 * i, sums + 8 * i);
    const float alpha = t->alpha;
    AK_UNROLLED_FOR (i, rows)
        for (int64_t j = 0; j < DOT_COLUMNS; j++)
            t->c[i * AK_GEMM_GROUP + j] += alpha * totals[i * DOT_COLUMNS + j];
}

AK_INLINE void dot_columns(int32_t dtype, float *c, float alpha, const float *a, int64_t rows,
                           const ak_gemm_source *b)
{
    const int64_t size = ak_element_bytes(dtype);
    const int64_t strips = ak_ceil_div(rows, DOT_ROWS);
    dot_tile t = {.chunk_step = rows * AK_GEMM_A_PITCH,
                  .ahead_step = (uintptr_t)ak_ceil_div(AK_CACHE_LINE, strips),
                  .alpha = alpha};
    for (int64_t column = 0; column < b->width; column += DOT_COLUMNS)
        for (int64_t k = 0; k < b->depth; k += DOT_SPAN) {
            t.depth = ak_min(DOT_SPAN, b->depth - k);
            /* Columns past the edge repeat the last one; their sums land in c's padding. */
            AK_UNROLLED_FOR (j, DOT_COLUMNS)
                t.b[j] = b->data + ak_min(column + j, b->width - 1) * b->n_stride + k * size;
            t.ahead = (uintptr_t)(k + DOT_SPAN < b->depth ? DOT_SPAN * size
                                                          : DOT_COLUMNS * b->n_stride - k * size);
            for (int64_t first = 0, count; first < rows; first += count) {
                count = next_strip(rows - first, DOT_ROWS);
                t.a = a + k / AK_GEMM_CHUNK * t.chunk_step + first * AK_GEMM_A_PITCH;
                t.c = c + first * AK_GEMM_GROUP + column;
                AK_UNROLLED_FOR (spare, DOT_ROWS)
                    if (count == DOT_ROWS - spare)
                        multiply_dot_tile(dtype, DOT_ROWS - spare, &t);
                t.ahead += t.ahead_step * (uintptr_t)(t.depth * size / AK_CACHE_LINE);
            }
        }
}

static void gemm_dot(float *c, float alpha, const float *a, int64_t rows, const ak_gemm_source *b)
{
    switch (b->dtype) {
    case ATTNKIT_F32: dot_columns(ATTNKIT_F32, c, alpha, a, rows, b); break;
    case ATTNKIT_F16: dot_columns(ATTNKIT_F16, c, alpha, a, rows, b); break;
    default: dot_columns(ATTNKIT_BF16, c, alpha, a, rows, b); break;
    }
}

#endif
