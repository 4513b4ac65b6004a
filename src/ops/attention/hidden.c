#include "ops/attention/hidden.h"

#include <math.h>

#include "ops/attention/mask.h"

/* Screening changes the bits of a row that sees a bad value, so whether it may happen cannot depend
 * on the other panels in the deck. */
static bool may_screen(const ak_deck *deck, int64_t segment)
{
    const attnkit_attention_args *args = &deck->problem->args;
    const ak_sequence *s = &deck->plan->sequence;
    /* Under a narrow product's scale, a NaN would also spread to other columns. */
    if (ak_present(&args->mask) || deck->plan->products->head.precision != AK_PRECISION_F32)
        return true;
    if (s->q_len == 1)
        return false;
    const ak_range keys = ak_segment_keys(deck->plan, segment);
    return keys.begin < ak_visible_keys(args, s->kv_len, s->q_offset + s->q_len - 1).begin ||
           keys.end > ak_visible_keys(args, s->kv_len, s->q_offset).end;
}

bool ak_needs_screening(const ak_band *band, int64_t segment)
{
    if (!may_screen(band->decks, segment))
        return false;
    const ak_totals_kernels *totals = band->decks[0].plan->products->totals;
    for (const ak_deck *deck = band->decks; deck < band->decks + band->count; deck++)
        for (const ak_deck_panel *p = deck->panels; p < deck->panels + deck->panel_count; p++)
            if (p->blocks > 0 && !totals->are_finite(&p->panel))
                return true;
    return false;
}

/* One key's value as an f32 row, in the staging area. */
static const float *stage_value(const ak_stream *values, int64_t group, int64_t key)
{
    const ak_row_format *format = &values->block.format;
    const char *row = ak_run_from(values, group, (ak_range){key, key + 1}).first;
    values->block.row_kernels->load(values->deck->staging, ak_spread_pitch(format->width), &row, 1,
                                    format);
    return values->deck->staging;
}

void ak_load_screened(ak_stream *values, ak_block block, ak_erased_values *erased)
{
    const ak_deck *deck = values->deck;
    ak_stream_pack(values, block.group, block.keys);
    erased->count = 0;
    for (int64_t key = block.keys.begin; key < block.keys.end; key++)
        if (!deck->kernels->attention->are_finite(stage_value(values, block.group, key),
                                                  values->block.format.width)) {
            deck->plan->products->erase_value(&values->block, key - block.keys.begin);
            erased->keys[erased->count++] = (int32_t)key;
        }
}

static bool sees(const ak_deck *deck, const ak_query_row *row, int64_t key)
{
    const attnkit_attention_args *args = &deck->problem->args;
    return ak_contains(ak_visible_keys(args, deck->plan->sequence.kv_len, row->position), key) &&
           ak_mask_addend(&args->mask, row, key) != -INFINITY;
}

void ak_add_erased_values(const ak_deck *deck, const ak_deck_panel *p, ak_range keys,
                          const ak_stream *values, const ak_erased_values *erased)
{
    const int64_t width = p->panel.width;
    for (const int32_t *key = erased->keys; key < erased->keys + erased->count; key++) {
        if (!ak_contains(keys, *key))
            continue;
        float *weights = deck->scores + (*key - keys.begin) * width;
        int64_t hidden = 0;
        for (int64_t i = 0; i < width; i++)
            if (!sees(deck, &p->rows[i], *key)) {
                weights[i] = -1;
                hidden++;
            }
        if (hidden < width)
            deck->plan->products->totals->add_value(&p->panel, weights,
                                                    stage_value(values, deck->group, *key));
    }
}
