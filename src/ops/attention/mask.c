#include "ops/attention/mask.h"

#include <math.h>

static ak_mask_effect effect_of(int32_t dtype, const char *element)
{
    if (dtype == ATTNKIT_BOOL)
        return *element ? AK_MASK_KEEPS_ALL : AK_MASK_HIDES_ALL;
    const float addend = ak_load_float(dtype, element);
    if (addend == 0.0F)
        return AK_MASK_KEEPS_ALL;
    return addend == -INFINITY ? AK_MASK_HIDES_ALL : AK_MASK_MIXED;
}

static ak_mask_effect classify_row(const attnkit_tensor *mask, const char *row, int64_t count)
{
    const int64_t stride = mask->strides[3];
    const ak_mask_effect effect = effect_of(mask->dtype, row);
    if (effect == AK_MASK_MIXED || stride == 0)
        return effect;
    /* A dense row is uniform if it equals itself moved by one element: a job for vector memcmp. */
    if (stride == ak_element_bytes(mask->dtype))
        return memcmp(row, row + stride, (size_t)((count - 1) * stride)) ? AK_MASK_MIXED : effect;
    for (int64_t key = 1; key < count; key++)
        if (effect_of(mask->dtype, row + key * stride) != effect)
            return AK_MASK_MIXED;
    return effect;
}

ak_mask_effect ak_classify_mask(const attnkit_tensor *mask, const ak_tile_panel *p, ak_range keys)
{
    const int64_t offset = keys.begin * mask->strides[3];
    const int64_t count = keys.end - keys.begin;
    const ak_mask_effect effect = classify_row(mask, p->rows[0].mask + offset, count);
    for (int64_t i = 1; i < p->row_count && effect != AK_MASK_MIXED; i++)
        if (p->rows[i].mask != p->rows[i - 1].mask &&
            classify_row(mask, p->rows[i].mask + offset, count) != effect)
            return AK_MASK_MIXED;
    return effect;
}

void ak_apply_mask(const ak_tile *tile, const ak_tile_panel *p, ak_range keys,
                   const ak_score_tile *scores)
{
    const attnkit_tensor *mask = &tile->problem->args.mask;
    const ak_row_format format = {mask->dtype, scores->keys, mask->strides[3]};
    const char *rows[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < scores->width; i++)
        rows[i] = p->rows[i].mask + keys.begin * format.stride;
    tile->kernels->row->load(tile->mask, AK_KEY_BLOCK, rows, scores->width, &format);
    tile->kernels->attention->apply_mask(scores, tile->mask, mask->dtype == ATTNKIT_BOOL);
}
