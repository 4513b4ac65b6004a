/* The operands of wide f32 panels, which have rows across the lanes:
 *   queries       [padded key_size][width]
 *   keys, values  f32 rows at `data`, `pitch` floats apart */
#ifndef AK_GENERIC_ATTENTION_WIDE_OPERANDS_H
#define AK_GENERIC_ATTENTION_WIDE_OPERANDS_H

#include "generic/attention/wide_panels.h"

/* Longer blocks add to the totals less often, as long as their scores stay within 12 KiB. */
enum { WIDE_BLOCK_KEYS = WIDE_WIDTH <= 24 ? AK_MAX_KEY_BLOCK : AK_KEY_BLOCK };

static void pack_wide_queries(const ak_panel *panel, const float *rows, int64_t pitch, float scale)
{
    const int64_t width = panel->width;
    const int64_t size = panel->key_size;
    float *queries = panel->queries;
    for (int64_t row = 0; row < width; row += VEC_LANES)
        for (int64_t d = 0; d < size; d += VEC_LANES) {
            vec square[VEC_LANES];
            AK_UNROLLED_FOR (i, VEC_LANES)
                square[i] = vec_mul(vec_load(rows + (row + i) * pitch + d), vec_set(scale));
            vec_transpose(square);
            AK_UNROLLED_FOR (i, VEC_LANES)
                vec_store(queries + (d + i) * width + row, square[i]);
        }
}

/* The rows must lie close enough together for a column of the block to stay in L1. */
static bool borrow_f32_rows(ak_kv_block *block, const char *first, int64_t stride)
{
    enum { L1_BYTES = 32 << 10 };
    const ak_row_format *format = &block->format;
    if (format->dtype != ATTNKIT_F32 || !ak_row_format_is_dense(format) ||
        format->width % AK_TILE_OVERRUN != 0 || stride <= 0 ||
        ak_size_mul(stride, block->count) > L1_BYTES)
        return false;
    block->data = first;
    block->pitch = stride / (int64_t)sizeof(float);
    return true;
}

/* PV walks down the columns, which at some strides fall in too few cache sets. */
static bool borrow_f32_values(ak_kv_block *block, const char *first, int64_t stride)
{
    return stride % 512 != 0 && borrow_f32_rows(block, first, stride);
}

static void pack_f32_rows(ak_kv_block *block)
{
    block->data = block->room;
    block->pitch = ak_spread_pitch(block->format.width);
    block->row_kernels->load(block->room, block->pitch, block->rows, block->count, &block->format);
}

static void erase_f32_row(ak_kv_block *block, int64_t key)
{
    memset((float *)block->room + key * block->pitch, 0, (size_t)block->pitch * sizeof(float));
}

AK_INLINE const float *first_f32_row(const ak_kv_operand *operand)
{
    return (const float *)operand->block->data + operand->first * operand->block->pitch;
}

#endif
