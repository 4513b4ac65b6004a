/* The loop over a tile's keys: find a block's rows, then take each panel through QK, softmax, PV.
 */
#include "ops/attention/mask.h"
#include "ops/attention/stream.h"

static void add_alibi(const ak_tile *tile, const ak_tile_panel *p, ak_range keys,
                      const ak_score_tile *scores)
{
    float slopes[AK_MAX_PANEL_WIDTH];
    float positions[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < scores->width; i++) {
        slopes[i] = p->rows[i].slope;
        positions[i] = (float)(ak_alibi_origin(&tile->plan->sequence, &p->rows[i]) - keys.begin);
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

static void attend_block(const ak_tile *tile, ak_range block, ak_stream *keys, ak_stream *values,
                         ak_prefetch_queue *upcoming)
{
    const attnkit_tensor *mask = &tile->problem->args.mask;
    const int64_t lines = ak_prefetch_share(upcoming->lines, 2 * tile->panel_count);
    bool loaded = false;
    for (const ak_tile_panel *p = tile->panels; p < tile->panels + tile->panel_count; p++) {
        const ak_range seen = ak_intersect(block, p->visited);
        if (seen.begin >= seen.end)
            continue;
        const ak_mask_effect effect =
            ak_present(mask) ? ak_classify_mask(mask, p, seen) : AK_MASK_KEEPS_ALL;
        if (effect == AK_MASK_HIDES_ALL)
            continue;
        if (!loaded) {
            ak_stream_load(keys, (ak_block){tile->group, block});
            ak_stream_load(values, (ak_block){tile->group, block});
            loaded = true;
        }
        const int64_t first = seen.begin - block.begin;
        const ak_kv_block key_block =
            ak_stream_block(keys, p - tile->panels, first, upcoming, lines);
        const ak_kv_block value_block =
            ak_stream_block(values, p - tile->panels, first, upcoming, lines);
        attend_panel(tile, p, seen, effect == AK_MASK_MIXED, &key_block, &value_block);
    }
}

static ak_range block_at(const ak_tile *tile, int64_t key, int64_t end)
{
    return (ak_range){key, ak_min((key | (tile->plan->block_keys - 1)) + 1, end)};
}

/* Queues a group's rows of q or out. */
static void queue_rows(const ak_tile *tile, const attnkit_tensor *t, int64_t group,
                       ak_prefetch_queue *queue)
{
    const ak_attention_problem *p = tile->problem;
    const ak_sequence *s = &tile->plan->sequence;
    for (int64_t member = 0; ak_rows_are_dense(t) && member < p->group_size; member++) {
        const int64_t head = ak_wrap(ak_head_of(p, group, member), t->shape[1]);
        ak_prefetch_add_rows(queue, ak_address(t, ak_wrap(s->batch, t->shape[0]), head, s->q_start),
                             s->q_len, t->strides[2], ak_row_bytes(t));
    }
}

/* Wide panels fetch the next block, and before a new group a small tile's own rows too. */
static void queue_upcoming(const ak_stream *k, const ak_stream *v, ak_block next,
                           ak_prefetch_queue *queue)
{
    const ak_tile *tile = k->tile;
    ak_stream_queue(k, next, queue);
    ak_stream_queue(v, next, queue);
    if (next.group != tile->group && tile->plan->rows <= 2 * AK_MIN_TILE_ROWS) {
        queue_rows(tile, &tile->problem->args.q, next.group, queue);
        queue_rows(tile, &tile->problem->args.out, next.group, queue);
    }
}

/* Sets each panel's part of `keys`, and returns the range that holds them all. */
static ak_range find_keys_to_visit(const ak_band *band, ak_range keys)
{
    ak_range all = {keys.end, keys.begin};
    for (const ak_tile *tile = band->tiles; tile < band->tiles + band->count; tile++)
        for (ak_tile_panel *p = tile->panels; p < tile->panels + tile->panel_count; p++) {
            p->visited = ak_intersect(keys, p->seen_by_any);
            if (ak_present(&tile->problem->args.mask))
                ak_trim_to_mask(tile, p);
            all = ak_enclose(all, p->visited);
        }
    return ak_intersect(all, keys);
}

/* What follows once the whole band has seen the keys up to `done`. */
static ak_block block_after(const ak_band *band, int64_t done, ak_range route)
{
    const ak_tile *first = band->tiles;
    if (done == route.end && band->next_group_follows)
        return (ak_block){first->group + band->count, block_at(first, route.begin, route.end)};
    return (ak_block){first->group, block_at(first, done, route.end)};
}

void ak_band_attend(const ak_band *band, ak_range keys, ak_range route)
{
    const ak_tile *first = band->tiles;
    const attnkit_attention_args *args = &first->problem->args;
    route = ak_intersect(route, (ak_range){first->panels[0].seen_by_any.begin,
                                           first->panels[first->panel_count - 1].seen_by_any.end});
    const bool is_last = route.end <= keys.end;
    keys = find_keys_to_visit(band, keys);
    if (keys.begin >= keys.end)
        return;
    if (is_last)
        route.end = keys.end;

    ak_stream k;
    ak_stream v;
    ak_prefetch_queue queue;
    ak_stream_open(&k, first, &args->k, first->keys, first->key_pitch);
    ak_stream_open(&v, first, &args->v, first->values, first->value_pitch);
    for (ak_range block = block_at(first, keys.begin, keys.end); block.begin < keys.end;
         block = block_at(first, block.end, keys.end)) {
        const ak_block after = block_after(band, block.end, route);
        const bool sweeps =
            band->count > 1 && ak_stream_can_sweep(&k, after) && ak_stream_can_sweep(&v, after);
        for (int64_t i = 0; i < band->count; i++) {
            const ak_tile *tile = &band->tiles[i];
            const ak_block next = i + 1 < band->count ? (ak_block){tile->group + 1, block} : after;
            ak_prefetch_clear(&queue);
            if (sweeps) {
                ak_stream_sweep(&k, after, i, band->count);
                ak_stream_sweep(&v, after, i, band->count);
            } else if (tile->plan->narrow) {
                ak_streams_look_ahead(&k, &v, (ak_block){tile->group, block}, next);
            } else {
                queue_upcoming(&k, &v, next, &queue);
            }
            attend_block(tile, block, &k, &v, &queue);
        }
    }
}
