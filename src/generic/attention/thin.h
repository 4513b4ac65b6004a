/* The f32 products for thin panels, straight from the cache's own rows. Each loaded vector feeds
 * all of the panel's rows. The ISA's file first defines:
 *   THIN_WIDTH     the most rows in a panel; a macro, 4 or 8
 *   THIN_SUMS      the register tile, a multiple of 8: width x keys for QK, width x vectors for PV
 *   MAX_THIN_ROWS  where wide panels take over
 * With HAS_STORE_SCORES, it also defines its own store_scores. */
#ifndef AK_GENERIC_ATTENTION_THIN_H
#define AK_GENERIC_ATTENTION_THIN_H

#include "generic/attention/thin_operands.h"
#include "generic/attention/thin_values.h"
#include "generic/attention/totals.h"
#include "generic/storage.h"

#ifndef HAS_STORE_SCORES
/* scores[i] = the sum of sums[i]'s lanes, for a constant `count` of 8 or 16. */
AK_INLINE void store_scores(float *scores, const vec *sums, int64_t count)
{
    AK_UNROLLED_FOR (i, count / 8)
        vec_store_sums8(scores + 8 * i, sums + 8 * i);
}
#endif

/* Each key in a tile holds an address register, which bounds their number. */
AK_INLINE int64_t keys_per_tile(int64_t width) { return ak_min(THIN_SUMS / width, 8); }

/* Vectors of a float dtype from one prefetch to the next: a line's worth, if that is few enough to
 * unroll. */
AK_INLINE int64_t vecs_per_line(int32_t dtype)
{
    return ak_min(AK_CACHE_LINE / ak_element_bytes(dtype) / VEC_LANES, 4);
}

/* Keys are taken two at a time: enough to share each load of the queries, and few enough that
 * converting them leaves the sums in their registers. */
AK_INLINE void add_products(int64_t width, vec *sums, vec first, vec second, const float *queries)
{
    AK_UNROLLED_FOR (row, width) {
        const vec query = vec_load(queries + row * VEC_LANES);
        sums[row] = vec_accumulate(first, query, sums[row]);
        sums[width + row] = vec_accumulate(second, query, sums[width + row]);
    }
}

/* The next two take the first `depth` values of a tile's keys, a multiple of vecs_per_line vectors,
 * and give the same sums. This one takes a line of each key in turn. */
AK_INLINE void dot_side_by_side(int32_t dtype, int64_t width, vec *sums, const char *const *keys,
                                const char *const *ahead, const float *queries, int64_t depth)
{
    const int64_t bytes = ak_element_bytes(dtype);
    const int64_t step = vecs_per_line(dtype) * VEC_LANES;
    for (int64_t d = 0; d < depth; d += step, queries += step * width) {
        __asm__("" : "+r"(queries)); /* or GCC keeps an address per row, and spills the keys' */
        AK_UNROLLED_FOR (v, vecs_per_line(dtype))
            AK_UNROLLED_FOR (pair, keys_per_tile(width) / 2) {
                const int64_t column = d + v * VEC_LANES;
                if (v == 0)
                    __builtin_prefetch(ahead[2 * pair] + d * bytes);
                if (v == vecs_per_line(dtype) / 2)
                    __builtin_prefetch(ahead[2 * pair + 1] + d * bytes);
                add_products(width, sums + 2 * pair * width,
                             vec_load_as(dtype, keys[2 * pair], column),
                             vec_load_as(dtype, keys[2 * pair + 1], column),
                             queries + v * VEC_LANES * width);
            }
    }
}

/* Finishes a key before it starts the next, or a pair where that saves loads of the queries. */
AK_INLINE void dot_in_order(int32_t dtype, int64_t width, vec *sums, const char *const *keys,
                            const char *const *ahead, const float *queries, int64_t depth)
{
    const int64_t together = width == 1 ? 1 : 2;
    const int64_t step = vecs_per_line(dtype) * VEC_LANES;
    AK_UNROLLED_FOR (turn, keys_per_tile(width) / together) {
        const int64_t key = turn * together;
        const float *query = queries;
        for (int64_t d = 0; d < depth; d += step, query += step * width) {
            __asm__("" : "+r"(query)); /* as above */
            AK_UNROLLED_FOR (i, together)
                ak_prefetch_far((uintptr_t)(ahead[key + i] + d * ak_element_bytes(dtype)));
            AK_UNROLLED_FOR (v, vecs_per_line(dtype)) {
                const int64_t column = d + v * VEC_LANES;
                const vec first = vec_load_as(dtype, keys[key], column);
                if (together == 1)
                    sums[key] = vec_accumulate(first, vec_load(query + v * VEC_LANES), sums[key]);
                else
                    add_products(width, sums + key * width, first,
                                 vec_load_as(dtype, keys[key + 1], column),
                                 query + v * VEC_LANES * width);
            }
        }
    }
}

AK_INLINE void dot_float_keys(int32_t dtype, int64_t width, bool in_order, vec *sums,
                              const char *const *keys, const char *const *ahead,
                              const float *queries, int64_t depth)
{
    int64_t d = depth & -(vecs_per_line(dtype) * VEC_LANES);
    if (in_order)
        dot_in_order(dtype, width, sums, keys, ahead, queries, d);
    else
        dot_side_by_side(dtype, width, sums, keys, ahead, queries, d);
    queries += d * width;
    for (; d + VEC_LANES <= depth; d += VEC_LANES, queries += VEC_LANES * width)
        AK_UNROLLED_FOR (pair, keys_per_tile(width) / 2)
            add_products(width, sums + 2 * pair * width, vec_load_as(dtype, keys[2 * pair], d),
                         vec_load_as(dtype, keys[2 * pair + 1], d), queries);
    if (d < depth)
        AK_UNROLLED_FOR (pair, keys_per_tile(width) / 2)
            add_products(width, sums + 2 * pair * width,
                         vec_load_partial_as(dtype, keys[2 * pair], d, depth - d),
                         vec_load_partial_as(dtype, keys[2 * pair + 1], d, depth - d), queries);
}

AK_INLINE void dot_quantised_keys(int32_t dtype, int64_t width, vec *sums, const char *const *keys,
                                  const char *const *ahead, const float *queries, int64_t depth)
{
    const int64_t row_bytes = depth / ATTNKIT_QUANT_BLOCK * ak_element_bytes(dtype);
    for (int64_t offset = 0; offset < row_bytes; offset += AK_CACHE_LINE)
        AK_UNROLLED_FOR (key, keys_per_tile(width))
            __builtin_prefetch(ahead[key] + offset);
    for (int64_t d = 0, offset = 0; d < depth;
         d += ATTNKIT_QUANT_BLOCK, offset += ak_element_bytes(dtype))
        AK_UNROLLED_FOR (pair, keys_per_tile(width) / 2) {
            const char *first = keys[2 * pair] + offset;
            const char *second = keys[2 * pair + 1] + offset;
            const vec first_scale = vec_block_scale(first);
            const vec second_scale = vec_block_scale(second);
            AK_UNROLLED_FOR (v, VECS_PER_BLOCK)
                add_products(width, sums + 2 * pair * width,
                             vec_dequantise(dtype, first, v, first_scale),
                             vec_dequantise(dtype, second, v, second_scale),
                             queries + (d + v * VEC_LANES) * width);
            __asm__ volatile("" ::: "memory"); /* or GCC converts every key at once, and spills */
        }
}

AK_INLINE void score_thin_as(int32_t dtype, int64_t width, bool in_order, const ak_panel *panel,
                             const ak_score_tile *tile, const ak_kv_operand *keys)
{
    const int64_t step = keys_per_tile(width);
    const int64_t count = tile->keys;
    const int64_t depth = panel->key_size;
    const float *queries = panel->queries;
    float *scores = tile->scores;
    const char *const *rows = keys->block->rows + keys->first;
    const char *const *ahead = keys->ahead;
    for (int64_t key = 0; key < count; key += step) {
        vec sums[THIN_SUMS];
        AK_UNROLLED_FOR (i, step * width)
            sums[i] = vec_zero();
        if (ak_is_quantised(dtype))
            dot_quantised_keys(dtype, width, sums, rows + key, ahead + key, queries, depth);
        else
            dot_float_keys(dtype, width, in_order, sums, rows + key, ahead + key, queries, depth);
        store_scores(scores + key * width, sums, step * width);
    }
}

/* Each dtype and width has functions of its own: in one large function, GCC keeps the inner loops'
 * addresses on the stack. */
#if THIN_WIDTH == 8
#define EACH_WIDTH(X, dtype) X(dtype, 1) X(dtype, 2) X(dtype, 4) X(dtype, 8)
#else
#define EACH_WIDTH(X, dtype) X(dtype, 1) X(dtype, 2) X(dtype, 4)
#endif
#define EACH_DTYPE_AND_WIDTH(X)                                                                    \
    EACH_WIDTH(X, F32)                                                                             \
    EACH_WIDTH(X, F16) EACH_WIDTH(X, BF16) EACH_WIDTH(X, Q8_0) EACH_WIDTH(X, Q4_0)

#define DTYPE_BIT(dtype, width) | 1 << ATTNKIT_##dtype
_Static_assert(AK_CACHE_DTYPES == (0 EACH_DTYPE_AND_WIDTH(DTYPE_BIT)), "list each cache");

#define SPECIALISE(dtype, width)                                                                   \
    static void score_##dtype##_##width(const ak_panel *panel, const ak_score_tile *tile,          \
                                        const ak_kv_operand *keys)                                 \
    {                                                                                              \
        if (!ak_is_quantised(ATTNKIT_##dtype) && fetches_far(keys))                                \
            score_thin_as(ATTNKIT_##dtype, width, true, panel, tile, keys);                        \
        else                                                                                       \
            score_thin_as(ATTNKIT_##dtype, width, false, panel, tile, keys);                       \
    }                                                                                              \
    static void accumulate_##dtype##_##width(const ak_panel *panel, const ak_score_tile *tile,     \
                                             const ak_kv_operand *values, const float *rescale)    \
    {                                                                                              \
        if (!ak_is_quantised(ATTNKIT_##dtype) && fetches_far(values))                              \
            accumulate_thin_as(ATTNKIT_##dtype, width, true, panel, tile, values, rescale);        \
        else                                                                                       \
            accumulate_thin_as(ATTNKIT_##dtype, width, false, panel, tile, values, rescale);       \
    }
EACH_DTYPE_AND_WIDTH(SPECIALISE)

#define ENTRY(dtype, width)                                                                        \
    [ATTNKIT_##dtype][width] = {score_##dtype##_##width, accumulate_##dtype##_##width},
static const struct {
    void (*score)(const ak_panel *, const ak_score_tile *, const ak_kv_operand *);
    void (*accumulate)(const ak_panel *, const ak_score_tile *, const ak_kv_operand *,
                       const float *);
} thin_kernels[][THIN_WIDTH + 1] = {EACH_DTYPE_AND_WIDTH(ENTRY)};

static void score_thin(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_operand *keys)
{
    thin_kernels[keys->block->dtype][panel->width].score(panel, tile, keys);
}

static void accumulate_thin(const ak_panel *panel, const ak_score_tile *tile,
                            const ak_kv_operand *values, const float *rescale)
{
    thin_kernels[values->block->dtype][panel->width].accumulate(panel, tile, values, rescale);
}

/* The fields of an ak_attention_products after its head. */
#define THIN_F32_PRODUCTS                                                                          \
    .suits = thin_suits, .is_thin = true, .takes_parts = true, .width = THIN_WIDTH,                \
    .block_keys = AK_KEY_BLOCK, .panel_start = thin_panel_start,                                   \
    .pack_queries = pack_thin_queries, .keys.pack = list_dense_rows,                               \
    .values.pack = list_dense_rows, .erase_value = erase_listed_row, .score = score_thin,          \
    .accumulate = accumulate_thin, .totals = &totals_by_row

#endif
