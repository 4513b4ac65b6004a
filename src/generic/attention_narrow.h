/* QK and PV for narrow panels, straight from the cache's own rows.
 *
 * Each loaded vector feeds all of the panel's rows. A register tile has NARROW_SUMS sums, a
 * multiple of 8 that the ISA's file defines: width x keys for QK, width x vectors for PV. */
#ifndef AK_GENERIC_ATTENTION_NARROW_H
#define AK_GENERIC_ATTENTION_NARROW_H

#include "generic/attention_prefetch.h"
#include "generic/storage.h"

/* Each key in a tile holds an address register, which bounds their number. */
AK_INLINE int64_t keys_per_tile(int64_t width) { return ak_min(NARROW_SUMS / width, 8); }

/* sums[key][row] += key_parts[key] * the same columns of each query row */
AK_INLINE void add_products(int64_t width, vec *sums, const vec *key_parts, const float *queries,
                            int64_t pitch)
{
    AK_UNROLLED_FOR (row, width) {
        const vec query = vec_load(queries + row * pitch);
        AK_UNROLLED_FOR (key, keys_per_tile(width))
            sums[key * width + row] = vec_fma(key_parts[key], query, sums[key * width + row]);
    }
}

AK_INLINE void dot_float_keys(int32_t dtype, int64_t width, vec *sums, const char *const *keys,
                              const float *queries, int64_t depth)
{
    const int64_t pitch = ak_padded_size(depth);
    vec parts[8];
    int64_t d = 0;
    for (; d + VEC_LANES <= depth; d += VEC_LANES) {
        AK_UNROLLED_FOR (key, keys_per_tile(width))
            parts[key] = vec_load_as(dtype, keys[key], d);
        add_products(width, sums, parts, queries + d, pitch);
    }
    if (d < depth) {
        AK_UNROLLED_FOR (key, keys_per_tile(width))
            parts[key] = vec_load_partial_as(dtype, keys[key], d, depth - d);
        add_products(width, sums, parts, queries + d, pitch);
    }
}

AK_INLINE void dot_quantised_keys(int32_t dtype, int64_t width, vec *sums, const char *const *keys,
                                  const float *queries, int64_t depth)
{
    for (int64_t d = 0, offset = 0; d < depth;
         d += ATTNKIT_QUANT_BLOCK, offset += ak_element_bytes(dtype)) {
        vec scales[8];
        vec parts[8];
        AK_UNROLLED_FOR (key, keys_per_tile(width))
            scales[key] = vec_block_scale(keys[key] + offset);
        AK_UNROLLED_FOR (v, VECS_PER_BLOCK) {
            AK_UNROLLED_FOR (key, keys_per_tile(width))
                parts[key] = vec_dequantise(dtype, keys[key] + offset, v, scales[key]);
            add_products(width, sums, parts, queries + d + v * VEC_LANES, depth);
        }
    }
}

AK_INLINE void score_narrow_as(int32_t dtype, int64_t width, const ak_panel *panel,
                               const ak_score_tile *tile, const ak_kv_block *keys)
{
    const int64_t step = keys_per_tile(width);
    const int64_t count = tile->keys;
    const int64_t depth = panel->key_size;
    const float *queries = panel->queries;
    float *scores = tile->scores;
    prefetcher upcoming = prefetcher_for(keys, ak_ceil_div(count, step));
    for (int64_t key = 0; key < count; key += step) {
        prefetch_step(&upcoming);
        vec sums[NARROW_SUMS];
        AK_UNROLLED_FOR (i, step * width)
            sums[i] = vec_zero();
        if (ak_is_quantised(dtype))
            dot_quantised_keys(dtype, width, sums, keys->rows + key, queries, depth);
        else
            dot_float_keys(dtype, width, sums, keys->rows + key, queries, depth);
        AK_UNROLLED_FOR (i, step * width / 8)
            vec_store_sums8(scores + key * width + 8 * i, sums + 8 * i);
    }
}

/* The columns that one pass down the keys covers. */
typedef struct {
    int64_t column;   /* the first */
    int64_t vecs;     /* a constant */
    int64_t in_block; /* quantised: which vector of its block comes first; a constant */
    int64_t partial;  /* if not 0, `vecs` is 1 and has only this many lanes */
} value_span;

AK_INLINE vec load_value(int32_t dtype, const char *row, value_span span, int64_t v)
{
    if (ak_is_quantised(dtype)) {
        const int64_t index = span.in_block + v;
        const char *block = row + (span.column / ATTNKIT_QUANT_BLOCK + index / VECS_PER_BLOCK) *
                                      ak_element_bytes(dtype);
        return vec_dequantise(dtype, block, index % VECS_PER_BLOCK, vec_block_scale(block));
    }
    return span.partial ? vec_load_partial_as(dtype, row, span.column, span.partial)
                        : vec_load_as(dtype, row, span.column + v * VEC_LANES);
}

typedef struct {
    const ak_panel *panel;
    const ak_score_tile *tile;
    const char *const *rows;
    const float *rescale;
    prefetcher upcoming;
} value_pass;

AK_INLINE void accumulate_span(int32_t dtype, int64_t width, value_pass *pass, value_span span)
{
    prefetch_step(&pass->upcoming);
    vec sums[NARROW_SUMS];
    AK_UNROLLED_FOR (i, width * span.vecs)
        sums[i] = vec_zero();

    const float *weights = pass->tile->scores;
    const char *const *values = pass->rows;
    const char *const *end = values + pass->tile->keys;
    do {
        const vec_quad quad = vec_quad_load(weights);
        AK_UNROLLED_FOR (v, span.vecs) {
            const vec value = load_value(dtype, *values, span, v);
            AK_UNROLLED_FOR (row, width)
                sums[v * width + row] = vec_fma_lane(value, quad, row, sums[v * width + row]);
        }
        weights += width;
    } while (++values < end);

    float *weighted = pass->panel->weighted + span.column;
    const int64_t pitch = ak_padded_size(pass->panel->value_size);
    AK_UNROLLED_FOR (row, width) {
        const vec rescale = vec_set(pass->rescale[row]);
        AK_UNROLLED_FOR (v, span.vecs) {
            float *total = weighted + row * pitch + v * VEC_LANES;
            vec_store(total, vec_fma(vec_load(total), rescale, sums[v * width + row]));
        }
    }
}

/* Covers as many columns from `column` on as fit passes of `vecs` vectors, and returns the next. */
AK_INLINE int64_t accumulate_spans(int32_t dtype, int64_t width, value_pass *pass, int64_t column,
                                   int64_t vecs)
{
    /* Passes over a quantised block are unrolled, so that each knows which nibbles it takes. */
    const int64_t unrolled = ak_is_quantised(dtype) ? ak_ceil_div(VECS_PER_BLOCK, vecs) : 1;
    const int64_t step = unrolled * vecs * VEC_LANES;
    for (; column + step <= pass->panel->value_size; column += step)
        AK_UNROLLED_FOR (i, unrolled)
            accumulate_span(dtype, width, pass,
                            (value_span){column + i * vecs * VEC_LANES, vecs, i * vecs, 0});
    return column;
}

AK_INLINE void accumulate_narrow_as(int32_t dtype, int64_t width, const ak_panel *panel,
                                    const ak_score_tile *tile, const ak_kv_block *values,
                                    const float *rescale)
{
    const int64_t size = panel->value_size;
    const int64_t most_vecs = ak_min(NARROW_SUMS / width, 8);
    const int64_t least_vecs = ak_is_quantised(dtype) ? ak_min(VECS_PER_BLOCK, most_vecs) : 1;
    value_pass pass = {panel, tile, values->rows, rescale,
                       prefetcher_for(values, ak_ceil_div(size, most_vecs * VEC_LANES))};
    int64_t column = 0;
    AK_UNROLLED_FOR (halvings, 4)
        if (most_vecs >> halvings >= least_vecs)
            column = accumulate_spans(dtype, width, &pass, column, most_vecs >> halvings);
    if (VEC_LANES > 1 && !ak_is_quantised(dtype) && column < size)
        accumulate_span(dtype, width, &pass, (value_span){column, 1, 0, size - column});
}

AK_INLINE void score_narrow_of(int32_t dtype, const ak_panel *panel, const ak_score_tile *tile,
                               const ak_kv_block *keys)
{
    switch (panel->width) {
    case 1: score_narrow_as(dtype, 1, panel, tile, keys); break;
    case 2: score_narrow_as(dtype, 2, panel, tile, keys); break;
    default: score_narrow_as(dtype, AK_NARROW_WIDTH, panel, tile, keys); break;
    }
}

static void score_narrow(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_block *keys)
{
    switch (keys->dtype) {
    case ATTNKIT_F32: score_narrow_of(ATTNKIT_F32, panel, tile, keys); break;
    case ATTNKIT_F16: score_narrow_of(ATTNKIT_F16, panel, tile, keys); break;
    case ATTNKIT_BF16: score_narrow_of(ATTNKIT_BF16, panel, tile, keys); break;
    case ATTNKIT_Q8_0: score_narrow_of(ATTNKIT_Q8_0, panel, tile, keys); break;
    default: score_narrow_of(ATTNKIT_Q4_0, panel, tile, keys); break;
    }
}

AK_INLINE void accumulate_narrow_of(int32_t dtype, const ak_panel *panel, const ak_score_tile *tile,
                                    const ak_kv_block *values, const float *rescale)
{
    switch (panel->width) {
    case 1: accumulate_narrow_as(dtype, 1, panel, tile, values, rescale); break;
    case 2: accumulate_narrow_as(dtype, 2, panel, tile, values, rescale); break;
    default: accumulate_narrow_as(dtype, AK_NARROW_WIDTH, panel, tile, values, rescale); break;
    }
}

static void accumulate_narrow(const ak_panel *panel, const ak_score_tile *tile,
                              const ak_kv_block *values, const float *rescale)
{
    switch (values->dtype) {
    case ATTNKIT_F32: accumulate_narrow_of(ATTNKIT_F32, panel, tile, values, rescale); break;
    case ATTNKIT_F16: accumulate_narrow_of(ATTNKIT_F16, panel, tile, values, rescale); break;
    case ATTNKIT_BF16: accumulate_narrow_of(ATTNKIT_BF16, panel, tile, values, rescale); break;
    case ATTNKIT_Q8_0: accumulate_narrow_of(ATTNKIT_Q8_0, panel, tile, values, rescale); break;
    default: accumulate_narrow_of(ATTNKIT_Q4_0, panel, tile, values, rescale); break;
    }
}

#endif
