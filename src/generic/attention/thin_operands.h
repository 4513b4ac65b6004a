/* The operands of thin f32 panels, which have the head dimension across the lanes:
 *   queries       [padded key_size / lanes][width][lanes]
 *   keys, values  a list of dense rows of `dtype`, which are the cache's own if it has such rows */
#ifndef AK_GENERIC_ATTENTION_THIN_OPERANDS_H
#define AK_GENERIC_ATTENTION_THIN_OPERANDS_H

#include "generic/attention/thin_panels.h"

/* Each score takes a sum across the lanes, which only long heads can afford. */
static bool thin_suits(const ak_attention_shape *shape)
{
    return shape->rows <= ak_clamp(shape->key_size / 3, THIN_WIDTH, MAX_THIN_ROWS);
}

static void pack_thin_queries(const ak_panel *panel, const float *rows, int64_t pitch, float scale)
{
    const int64_t width = panel->width;
    const int64_t size = panel->key_size;
    float *queries = panel->queries;
    for (int64_t row = 0; row < width; row++)
        for (int64_t d = 0; d < size; d += VEC_LANES)
            vec_store(queries + d * width + row * VEC_LANES,
                      vec_mul(vec_load(rows + row * pitch + d), vec_set(scale)));
}

static void list_dense_rows(ak_kv_block *block)
{
    const char **rows = block->rows;
    const int64_t count = block->count;
    block->dtype = block->format.dtype;
    if (!ak_row_format_is_dense(&block->format)) {
        block->row_kernels->load(block->room, ak_spread_pitch(block->format.width), rows, count,
                                 &block->format);
        block->dtype = ATTNKIT_F32;
        for (int64_t key = 0; key < count; key++)
            rows[key] = (const char *)row_in_room(block, key);
    }
    repeat_last_row(block);
}

#endif
