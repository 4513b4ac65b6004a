/* The kernels of softmax attention. Each works on one panel of query rows and one block of keys.
 *
 * A panel's rows share a KV head. Its `width` is their number, padded to what the kernels take:
 *   wide    a multiple of the vector length, with rows across the lanes. Keys and values are
 *           f32 rows, each element broadcast to all rows. For prefill.
 *   narrow  a power of two, with the head dimension across the lanes. Keys and values are read in
 *           place and converted in registers. For decode.
 *
 * Scores are [key][width] for both, so every pass between QK and PV exists once. A panel narrower
 * than a vector has several keys in each. */
#ifndef AK_CORE_ATTENTION_KERNELS_H
#define AK_CORE_ATTENTION_KERNELS_H

#include "core/prefetch.h"

#define AK_MAX_PANEL_WIDTH INT64_C(48)
#define AK_MAX_NARROW_PANELS INT64_C(5)
#define AK_KEY_BLOCK INT64_C(64)
#define AK_MAX_KEY_BLOCK INT64_C(128) /* for wide panels without a mask */

/* Kernels work on whole register tiles, so they run on past a block by fewer keys than this, and
 * past a head size to a multiple of it. What they compute there is never used. */
#define AK_TILE_OVERRUN INT64_C(16)

typedef struct {
    int64_t width;
    bool narrow;
    int64_t key_size, value_size;
    /* Narrow: [padded key_size / lanes][width][lanes]. Wide: [padded key_size][width]. Scaled. */
    float *queries;
    /* The running softmax of each row: its largest score, the sum of e^(score - largest), and the
     * values weighted likewise. The first two are "per lane": max(width, lanes) floats, in which
     * the rows repeat. `weighted` is [width][padded value_size], or if wide its transpose. */
    float *largest, *sum, *weighted;
} ak_panel;

static inline int64_t ak_padded_size(int64_t size) { return ak_round_up(size, AK_TILE_OVERRUN); }

typedef struct {
    float *scores; /* [keys][width], with room for AK_TILE_OVERRUN more keys */
    int64_t keys, width;
} ak_score_tile;

/* The keys or the values of a block. */
typedef struct {
    /* For wide panels: f32 rows, `pitch` floats apart. The kernel prefetches `upcoming_lines` from
     * `upcoming`, evenly over its run time. */
    const float *floats;
    int64_t pitch;
    ak_prefetch_queue *upcoming;
    int64_t upcoming_lines;
    /* For narrow panels: dense rows of `dtype`, and AK_TILE_OVERRUN more readable ones. For each
     * line that the kernel reads of rows[i], it prefetches the one as far into ahead[i]. */
    const char *const *rows, *const *ahead;
    int32_t dtype;
} ak_kv_block;

typedef struct ak_attention_kernels {
    int64_t lanes;
    int64_t wide_width;      /* of a full wide panel */
    int64_t narrow_width;    /* of a full narrow panel */
    int64_t wide_block_keys; /* AK_KEY_BLOCK or AK_MAX_KEY_BLOCK */
    int64_t max_narrow_rows; /* with more rows per KV head than this, wide panels are faster */

    /* Fills panel->queries from `width` zero-padded f32 rows, times `scale`. */
    void (*place_queries)(const ak_panel *panel, const float *rows, int64_t pitch, float scale);

    /* scores = K Q^T */
    void (*score)(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_block *keys);

    /* Passes over the scores. Their arrays have an entry per row, and count keys from the tile's
     * first. A hidden score is replaced by -inf, whatever it was. */
    void (*soft_cap)(const ak_score_tile *tile, float cap);
    void (*add_alibi)(const ak_score_tile *tile, const float *slopes, const float *positions);
    void (*hide_outside)(const ak_score_tile *tile, const float *begins, const float *ends);
    /* `mask` is [width][AK_KEY_BLOCK]. A boolean one hides where it is 0. */
    void (*apply_mask)(const ak_score_tile *tile, const float *mask, bool is_boolean);

    /* Turns scores into weights and updates `largest` and `sum`. `rescale` receives, per lane, the
     * factor by which the weights of earlier blocks have shrunk. */
    void (*weigh)(const ak_panel *panel, const ak_score_tile *tile, float *rescale);

    /* weighted = weighted * rescale + weights^T V */
    void (*accumulate)(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_block *values,
                       const float *rescale);

    /* Adds the running softmax of the same rows over other keys into `total`. */
    void (*merge)(const ak_panel *total, const ak_panel *part);

    /* Writes weighted / sum as `width` f32 rows; zeros where the sum is 0. */
    void (*normalise)(const ak_panel *panel, float *rows, int64_t pitch);
} ak_attention_kernels;

#endif
