/* The loop over a tile's keys: find a block's rows, then take each panel through QK, softmax, PV.
 */
#include "ops/attention/mask.h"

/* Where one block's keys or values are. Dense, ragged and paged caches differ only in this. */
typedef struct {
    const char *at[AK_KEY_BLOCK + AK_TILE_OVERRUN];
} block_rows;

static void find_rows(const ak_tile *tile, const attnkit_tensor *cache, ak_range keys,
                      block_rows *found)
{
    const attnkit_tensor *page_table = &tile->problem->args.page_table;
    const ak_sequence *s = &tile->plan->sequence;
    const int64_t head = ak_wrap(tile->group, cache->shape[1]);
    const int64_t page_size = cache->shape[2];
    const int64_t stride = cache->strides[2];
    const bool paged = ak_present(page_table);
    int64_t entry = paged ? keys.begin / page_size : 0;
    int64_t slot = s->kv_start + keys.begin - entry * page_size;

    const char **rows = found->at;
    for (int64_t left = keys.end - keys.begin; left > 0; entry++, slot = 0) {
        const int64_t page =
            paged ? ak_page_at(page_table, s->index, entry) : ak_wrap(s->index, cache->shape[0]);
        const char *first = ak_address(cache, page, head, slot);
        const int64_t run = ak_min(left, page_size - slot);
        for (int64_t i = 0; i < run; i++)
            *rows++ = first + i * stride;
        left -= run;
    }
    for (int64_t i = 0; i < AK_TILE_OVERRUN; i++)
        rows[i] = rows[-1];
}

/* K or V as the loop sees it. */
typedef struct {
    const attnkit_tensor *cache;
    ak_row_format format;
    bool needs_packing;
    float *packed;
    int64_t pitch;
    int64_t prefetch_bytes;
    block_rows *current, *upcoming;
    block_rows buffers[2];
} stream;

static void open_stream(stream *s, const ak_tile *tile, const attnkit_tensor *cache, float *packed,
                        int64_t pitch)
{
    s->cache = cache;
    s->format = ak_row_format_of(cache);
    const bool dense = ak_row_format_is_dense(&s->format);
    s->needs_packing = !tile->plan->narrow || !dense;
    s->packed = packed;
    s->pitch = pitch;
    s->prefetch_bytes = dense ? ak_axis_elements(cache, 3) * s->format.stride : 0;
    s->current = &s->buffers[0];
    s->upcoming = &s->buffers[1];
}

static void advance(stream *s, const ak_tile *tile, ak_range upcoming)
{
    block_rows *spent = s->current;
    s->current = s->upcoming;
    s->upcoming = spent;
    if (upcoming.begin < upcoming.end)
        find_rows(tile, s->cache, upcoming, s->upcoming);
}

/* Converts the current block to f32, once for all the tile's panels. */
static void pack(stream *s, const ak_tile *tile, int64_t count)
{
    if (!s->needs_packing)
        return;
    tile->kernels->row->load(s->packed, s->pitch, s->current->at, count, &s->format);
    for (int64_t i = 0; tile->plan->narrow && i < count + AK_TILE_OVERRUN; i++)
        s->current->at[i] = (const char *)(s->packed + ak_min(i, count - 1) * s->pitch);
}

/* The current block from its row `first` on, with the rows `prefetch` of the upcoming one. */
static ak_kv_block block_from(const stream *s, int64_t first, ak_range prefetch)
{
    return (ak_kv_block){
        .packed = s->packed + first * s->pitch,
        .pitch = s->pitch,
        .rows = s->current->at + first,
        .dtype = s->needs_packing ? ATTNKIT_F32 : s->format.dtype,
        .upcoming = s->upcoming->at + prefetch.begin,
        .upcoming_count = s->prefetch_bytes ? prefetch.end - prefetch.begin : 0,
        .upcoming_bytes = s->prefetch_bytes,
    };
}

static void add_alibi(const ak_tile *tile, const ak_tile_panel *p, ak_range keys,
                      const ak_score_tile *scores)
{
    float slopes[AK_MAX_PANEL_WIDTH];
    float positions[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < scores->width; i++) {
        slopes[i] = p->rows[i].slope;
        positions[i] = (float)(p->rows[i].position - keys.begin);
    }
    tile->kernels->attention->add_alibi(scores, slopes, positions);
}

static void hide_by_position(const ak_tile *tile, const ak_tile_panel *p, ak_range keys,
                             const ak_score_tile *scores)
{
    float begins[AK_MAX_PANEL_WIDTH];
    float ends[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < scores->width; i++) {
        const ak_range seen =
            ak_visible_keys(&tile->problem->args, tile->plan->sequence.kv_len, p->rows[i].position);
        begins[i] = (float)(seen.begin - keys.begin);
        ends[i] = (float)(seen.end - keys.begin);
    }
    tile->kernels->attention->hide_outside(scores, begins, ends);
}

static void attend_panel(const ak_tile *tile, const ak_tile_panel *p, ak_range keys, bool masked,
                         const ak_kv_block *key_block, const ak_kv_block *value_block)
{
    const attnkit_attention_args *args = &tile->problem->args;
    const ak_attention_kernels *kernels = tile->kernels->attention;
    const ak_score_tile scores = {tile->scores, keys.end - keys.begin, p->panel.width};
    _Alignas(AK_CACHE_LINE) float rescale[AK_MAX_PANEL_WIDTH];

    kernels->score(&p->panel, &scores, key_block);
    if (args->softcap != 0.0F)
        kernels->soft_cap(&scores, args->softcap);
    if (ak_present(&args->alibi_slopes))
        add_alibi(tile, p, keys, &scores);
    if (masked)
        ak_apply_mask(tile, p, keys, &scores);
    if (keys.begin < p->seen_by_all.begin || keys.end > p->seen_by_all.end)
        hide_by_position(tile, p, keys, &scores);
    kernels->weigh(&p->panel, &scores, rescale);
    kernels->accumulate(&p->panel, &scores, value_block, rescale);
}

static void attend_block(const ak_tile *tile, ak_range block, stream *keys, stream *values,
                         int64_t upcoming_count)
{
    const attnkit_tensor *mask = &tile->problem->args.mask;
    const int64_t share = (uint32_t)(upcoming_count + tile->panel_count - 1) /
                          (uint32_t)tile->panel_count; /* of the prefetching, per panel */
    ak_range prefetch = {0, 0};
    bool packed = false;
    for (const ak_tile_panel *p = tile->panels; p < tile->panels + tile->panel_count; p++) {
        const ak_range seen = ak_intersect(block, p->seen_by_any);
        if (seen.begin >= seen.end)
            continue;
        const ak_mask_effect effect =
            ak_present(mask) ? ak_classify_mask(mask, p, seen) : AK_MASK_KEEPS_ALL;
        if (effect == AK_MASK_HIDES_ALL)
            continue;
        if (!packed) {
            pack(keys, tile, block.end - block.begin);
            pack(values, tile, block.end - block.begin);
            packed = true;
        }
        prefetch = (ak_range){prefetch.end, ak_min(prefetch.end + share, upcoming_count)};
        const ak_kv_block key_block = block_from(keys, seen.begin - block.begin, prefetch);
        const ak_kv_block value_block = block_from(values, seen.begin - block.begin, prefetch);
        attend_panel(tile, p, seen, effect == AK_MASK_MIXED, &key_block, &value_block);
    }
}

static ak_range block_at(int64_t key, int64_t end)
{
    return (ak_range){key, ak_min((key / AK_KEY_BLOCK + 1) * AK_KEY_BLOCK, end)};
}

void ak_tile_attend(const ak_tile *tile, ak_range keys, int64_t horizon)
{
    const ak_range seen = {tile->panels[0].seen_by_any.begin,
                           tile->panels[tile->panel_count - 1].seen_by_any.end};
    keys = ak_intersect(keys, seen);
    horizon = ak_min(horizon, seen.end);
    if (keys.begin >= keys.end)
        return;

    stream streams[2];
    open_stream(&streams[0], tile, &tile->problem->args.k, tile->keys, tile->key_pitch);
    open_stream(&streams[1], tile, &tile->problem->args.v, tile->values, tile->value_pitch);
    ak_range block = block_at(keys.begin, keys.end);
    advance(&streams[0], tile, block);
    advance(&streams[1], tile, block);
    while (block.begin < keys.end) {
        const ak_range upcoming = block_at(block.end, horizon);
        advance(&streams[0], tile, upcoming);
        advance(&streams[1], tile, upcoming);
        attend_block(tile, block, &streams[0], &streams[1], upcoming.end - upcoming.begin);
        block = upcoming;
    }
}
