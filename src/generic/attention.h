/* The table of core/attention_kernels.h. The ISA's file first defines its tile shapes:
 *   WIDE_ROWS, WIDE_VECS  the register tile of wide panels; WIDE_ROWS is 4 or 8
 *   NARROW_WIDTH          the most rows in a narrow panel; a macro, 4 or 8
 *   NARROW_SUMS           the register tile of narrow panels
 *   MAX_NARROW_ROWS       where wide panels take over
 *
 * With HAS_STORE_SCORES, it also defines its own store_scores. It may do the same for the
 * operations of generic/tile_fma.h. */
#ifndef AK_GENERIC_ATTENTION_H
#define AK_GENERIC_ATTENTION_H

#include "generic/attention_narrow.h"
#include "generic/attention_softmax.h"
#include "generic/attention_wide.h"

_Static_assert(AK_MAX_PANEL_WIDTH % (WIDE_VECS * VEC_LANES) == 0,
               "drivers size their arrays in whole panels of AK_MAX_PANEL_WIDTH");
_Static_assert((MAX_NARROW_ROWS + 3) / NARROW_WIDTH + (NARROW_WIDTH > 4) <= AK_MAX_NARROW_PANELS,
               "the same for these");

static void place_queries(const ak_panel *panel, const float *rows, int64_t pitch, float scale)
{
    const int64_t width = panel->width;
    const int64_t size = panel->key_size;
    float *queries = panel->queries;
    for (int64_t row = 0; row < width; row += panel->narrow ? 1 : VEC_LANES)
        for (int64_t d = 0; d < size; d += VEC_LANES) {
            const float *source = rows + row * pitch + d;
            if (panel->narrow) {
                vec_store(queries + d * width + row * VEC_LANES,
                          vec_mul(vec_load(source), vec_set(scale)));
                continue;
            }
            vec square[VEC_LANES];
            AK_UNROLLED_FOR (i, VEC_LANES)
                square[i] = vec_mul(vec_load(source + i * pitch), vec_set(scale));
            vec_transpose(square);
            AK_UNROLLED_FOR (i, VEC_LANES)
                vec_store(queries + (d + i) * width + row, square[i]);
        }
}

static void score(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_block *keys)
{
    if (panel->narrow)
        narrow_kernels[keys->dtype][panel->width].score(panel, tile, keys);
    else
        score_wide(panel, tile, keys);
}

static void accumulate(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_block *values,
                       const float *rescale)
{
    if (panel->narrow)
        narrow_kernels[values->dtype][panel->width].accumulate(panel, tile, values, rescale);
    else
        accumulate_wide(panel, tile, values, rescale);
}

/* Longer blocks add to the running sums less often, as long as their scores stay within 12 KiB. */
enum { WIDE_BLOCK_KEYS = WIDE_VECS * VEC_LANES <= 24 ? AK_MAX_KEY_BLOCK : AK_KEY_BLOCK };

#define ATTENTION_KERNELS                                                                          \
    {                                                                                              \
        .lanes = VEC_LANES, .narrow_width = NARROW_WIDTH, .wide_width = WIDE_VECS * VEC_LANES,     \
        .wide_block_keys = WIDE_BLOCK_KEYS, .max_narrow_rows = MAX_NARROW_ROWS,                    \
        .place_queries = place_queries, .score = score, .soft_cap = soft_cap,                      \
        .add_alibi = add_alibi, .hide_outside = hide_outside, .apply_mask = apply_mask,            \
        .weigh = weigh, .accumulate = accumulate, .merge = merge, .normalise = normalise,          \
    }

#endif
