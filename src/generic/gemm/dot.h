/* The f32 kernel for a `b` that is dense along K, as dot products: DOT_ROWS, which the ISA defines,
 * by 4 at a time. It takes thin products in place, and packs weights that have few columns. */
#ifndef AK_GENERIC_GEMM_DOT_H
#define AK_GENERIC_GEMM_DOT_H

#include "core/divide.h"
#include "generic/gemm/plain.h"
#include "generic/gemm/strips.h"

enum { DOT_COLUMNS = 4 };

/* Values of K that are summed in registers. That much of four columns stays in L1 for all rows. */
#define DOT_SPAN ((VEC_LANES < 4 ? 1 : 4) * AK_GEMM_SLICE)

typedef struct {
    const float *a;
    int64_t slice_step; /* floats from one slice of `a` to the next */
    int64_t depth;
    const char *b[DOT_COLUMNS];
    uintptr_t ahead;      /* offset of what to prefetch from each of `b` */
    uintptr_t ahead_step; /* for each cache line of `b` that is read */
    bool fetches_far;
    tile_sums sums;
    int64_t addend_pitch, c_pitch;
    float alpha;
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
    const int64_t eights = (rows + 1) / 2;
    vec sums[(DOT_ROWS + 1) / 2 * 8];
    AK_UNROLLED_FOR (i, eights * 8)
        sums[i] = vec_zero();

    uintptr_t ahead = t->ahead;
    const float *a = t->a;
    int64_t k = 0;
    while (k + line <= t->depth) {
        if (t->fetches_far)
            AK_UNROLLED_FOR (j, DOT_COLUMNS)
                ak_prefetch_far((uintptr_t)t->b[j] + ahead);
        else
            AK_UNROLLED_FOR (j, DOT_COLUMNS)
                ak_prefetch((uintptr_t)t->b[j] + ahead);
        ahead += t->ahead_step;
        AK_UNROLLED_FOR (v, line / VEC_LANES)
            add_products(dtype, rows, sums, a + v * VEC_LANES, t, k + v * VEC_LANES, VEC_LANES);
        k += line;
        a += k % AK_GEMM_SLICE ? line : line + t->slice_step - AK_GEMM_SLICE;
    }
    for (; k < t->depth; k += VEC_LANES, a += VEC_LANES)
        add_products(dtype, rows, sums, a, t, k, ak_min(VEC_LANES, t->depth - k));

    float totals[(DOT_ROWS + 1) / 2 * 8];
    AK_UNROLLED_FOR (i, eights)
        vec_store_sums8(totals + 8 * i, sums + 8 * i);
    const float alpha = t->alpha;
    AK_UNROLLED_FOR (i, rows) {
        float row[DOT_COLUMNS];
        for (int64_t j = 0; j < DOT_COLUMNS; j++)
            row[j] = t->sums.addend[i * t->addend_pitch + j] + alpha * totals[i * DOT_COLUMNS + j];
        memcpy(t->sums.c + i * t->c_pitch, row, sizeof row);
    }
}

AK_INLINE void dot_columns(int32_t dtype, const ak_gemm_product *p)
{
    const ak_gemm_source *b = &p->b;
    const int64_t size = ak_element_bytes(dtype);
    const int64_t rows = p->rows;
    dot_tile t = {.slice_step = rows * AK_GEMM_A_PITCH,
                  .ahead_step = (uintptr_t)ak_parts_of(AK_CACHE_LINE, ak_ceil_div(rows, DOT_ROWS)),
                  .fetches_far = fetches_far(p),
                  .c_pitch = p->c_pitch,
                  .alpha = p->alpha};
    for (int64_t column = 0; column < b->width; column += DOT_COLUMNS)
        for (int64_t k = 0; k < b->depth; k += DOT_SPAN) {
            t.depth = ak_min(DOT_SPAN, b->depth - k);
            /* Columns past the edge repeat the last one; their sums land in c's padding. */
            AK_UNROLLED_FOR (j, DOT_COLUMNS)
                t.b[j] = b->data + ak_min(column + j, b->width - 1) * b->n_stride + k * size;
            t.ahead = (uintptr_t)(k + DOT_SPAN < b->depth ? DOT_SPAN * size
                                                          : DOT_COLUMNS * b->n_stride - k * size);
            t.addend_pitch = k == 0 ? p->addend_pitch : p->c_pitch;
            for (int64_t first = 0, count; first < rows; first += count) {
                count = next_strip(rows - first, DOT_ROWS);
                t.a = (const float *)p->a + k / AK_GEMM_SLICE * t.slice_step +
                      first * AK_GEMM_A_PITCH;
                t.sums = sums_at(p, first, column);
                t.sums.addend = k == 0 ? t.sums.addend : t.sums.c;
                AK_UNROLLED_FOR (spare, DOT_ROWS)
                    if (count == DOT_ROWS - spare)
                        multiply_dot_tile(dtype, DOT_ROWS - spare, &t);
                t.ahead += t.ahead_step * (uintptr_t)(t.depth * size / AK_CACHE_LINE);
            }
        }
}

static void multiply_dots(const ak_gemm_product *p)
{
    switch ((ak_float_dtype)p->b.dtype) {
    case AK_F32: dot_columns(ATTNKIT_F32, p); break;
    case AK_F16: dot_columns(ATTNKIT_F16, p); break;
    case AK_BF16: dot_columns(ATTNKIT_BF16, p); break;
    }
}

/* The columns of packed weights play the part of rows. */
static bool dots_suit(const ak_gemm_source *b, int64_t rows)
{
    const int64_t most =
        ak_min(AK_GEMM_MOST_DOT_ROWS, ak_max(b->depth / AK_GEMM_DEPTH_PER_DOT_ROW, 2));
    return b->is_packed ? b->width <= most
                        : rows <= most && b->k_stride == ak_element_bytes(b->dtype);
}

static ak_gemm_route route_dots(const ak_gemm_source *b, int64_t rows)
{
    (void)b;
    return (ak_gemm_route){multiply_dots,
                           rows <= AK_GEMM_MOST_DOT_ROWS ? AK_READ_STREAMED : AK_READ_IN_PLACE,
                           AK_GEMM_SLAB, INT64_C(1) << 20};
}

static ak_gemm_layout lay_out_columns(int32_t dtype, int64_t depth)
{
    const int64_t size = ak_element_bytes(dtype);
    return (ak_gemm_layout){depth * size, AK_GEMM_SLICE * size};
}

static void pack_columns(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    const ak_gemm_source to = plain_view(packed, ak_element_bytes(packed->dtype), packed->n_stride);
    copy_floats(&to, plain);
}

static void unpack_columns(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    const ak_gemm_source from =
        plain_view(packed, ak_element_bytes(packed->dtype), packed->n_stride);
    copy_floats(plain, &from);
}

#define GEMM_DOT_KERNEL                                                                            \
    .dtypes = AK_FLOATS, .panel_width = DOT_COLUMNS, .slab_width = AK_GEMM_SLAB,                   \
    .strip_rows = DOT_ROWS, .sum_depth = DOT_SPAN, .suits = dots_suit, .route = route_dots,        \
    .a_bytes = AK_GEMM_A_BYTES, .layout = lay_out_columns, .pack = pack_columns,                   \
    .unpack = unpack_columns, .is_symmetric = true

#endif
