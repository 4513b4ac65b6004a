/* The operands of thin integer panels: rounded queries, and lists of a quantised cache's rows. */
#ifndef AK_GENERIC_ATTENTION_THIN_CODES_OPERANDS_H
#define AK_GENERIC_ATTENTION_THIN_CODES_OPERANDS_H

#include "generic/attention/code_offsets.h"
#include "generic/attention/thin_panels.h"

_Static_assert(CODE_STEP == ATTNKIT_QUANT_BLOCK && THIN_WIDTH <= VEC_LANES, "assumed throughout");

/* The queries are [block][width] of these. */
typedef struct {
    float codes[CODE_STEP / WORD_CODES]; /* words */
    float scale;
    uint32_t seed; /* takes the keys' offsets off again */
} query_block;

/* Combines the lanes that are a multiple of `width` apart. */
AK_INLINE vec spread_peaks(words peaks, int64_t width)
{
    AK_UNROLLED_FOR (step, __builtin_ctz(VEC_LANES))
        if (1 << step >= width)
            peaks = words_max(
                peaks, vec_as_words(vec_swap_lanes(words_as_vec(peaks), INT64_C(1) << step)));
    return words_as_vec(peaks);
}

static void round_thin_queries(const ak_panel *panel, const float *rows, int64_t pitch, float scale)
{
    query_block *to = panel->queries;
    for (int64_t d = 0; d < panel->key_size; d += CODE_STEP)
        for (int64_t row = 0; row < panel->width; row++, to++) {
            const float *values = rows + row * pitch + d;
            words peaks = least_peak();
            AK_UNROLLED_FOR (v, VECS_PER_STEP)
                peaks = words_max(peaks, magnitude_of(vec_load(values + v * VEC_LANES)));
            const vec found = vec_mul(spread_peaks(peaks, 1), vec_set(1 / LARGEST_CODE));
            words codes[VECS_PER_STEP];
            round_step(codes, values, CODE_STEP, vec_div(vec_set(1), found), 0);
            store_codes((char *)to->codes, codes);
            to->scale = vec_first(found) * scale;
            to->seed = 0;
            for (int64_t i = 0; KEY_OFFSET > 0 && i < CODE_STEP; i++)
                to->seed -= (uint32_t)(((const int8_t *)to->codes)[i] * (int32_t)KEY_OFFSET);
        }
}

/* Rows whose blocks lie apart are copied together. */
static void list_quantised_rows(ak_kv_block *block)
{
    const int64_t bytes = ak_element_bytes(block->format.dtype);
    block->dtype = block->format.dtype;
    for (int64_t key = 0; block->format.stride != bytes && key < block->count; key++) {
        char *row = (char *)row_in_room(block, key);
        for (int64_t i = 0; i < block->format.width / CODE_STEP; i++)
            memcpy(row + i * bytes, block->rows[key] + i * block->format.stride, (size_t)bytes);
        block->rows[key] = row;
    }
    repeat_last_row(block);
}

/* The scales of the blocks at `offset` in VEC_LANES rows. */
AK_INLINE void copy_scales(uint16_t *to, const char *const *rows, int64_t offset)
{
    AK_UNROLLED_FOR (i, VEC_LANES) {
        uint16_t scale;
        memcpy(&scale, rows[i] + offset, sizeof scale);
        __asm__("" : "+r"(scale)); /* or compilers insert each into a vector, on a busy port */
        ((volatile uint16_t *)to)[i] = scale;
    }
}

/* The passes go block by block, but memory is fastest when whole rows are asked for in order. */
typedef struct {
    const char *const *rows;
    int64_t row_bytes, row_blocks;
    int64_t blocks_read; /* and not yet matched by prefetches */
} lookahead;

AK_INLINE lookahead start_lookahead(int32_t dtype, int64_t size, const ak_kv_operand *operand)
{
    const int64_t blocks = size / CODE_STEP;
    return (lookahead){operand->ahead, blocks * ak_element_bytes(dtype), blocks, 0};
}

/* Prefetches as much as `blocks` blocks take, two rows at a time. */
AK_INLINE void look_ahead(lookahead *ahead, int64_t blocks)
{
    for (ahead->blocks_read += blocks; ahead->blocks_read >= 2 * ahead->row_blocks;
         ahead->blocks_read -= 2 * ahead->row_blocks, ahead->rows += 2) {
        const char *first = ahead->rows[0];
        const char *second = ahead->rows[1];
        int64_t offset = 0;
        do {
            __builtin_prefetch(first + offset);
            __builtin_prefetch(second + offset);
            __asm__("" : "+r"(offset)); /* or GCC keeps a pointer for each row */
        } while ((offset += AK_CACHE_LINE) < ahead->row_bytes);
    }
}

#endif
