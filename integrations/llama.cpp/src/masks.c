#include "masks.h"

#include <math.h>
#include <stdlib.h>

enum { F16_MINUS_INFINITY = 0xFC00, F16_MAGNITUDE = 0x7FFF };

static const uint16_t *mask_row(const struct ggml_tensor *mask, int64_t sequence, int64_t head,
                                int64_t query)
{
    return (const uint16_t *)((const char *)mask->data + sequence % mask->ne[3] * mask->nb[3] +
                              head % mask->ne[2] * mask->nb[2] + query * mask->nb[1]);
}

static int64_t keys_of(const struct ggml_tensor *node)
{
    return node->src[5] ? node->src[5]->ne[0] : node->src[1]->ne[1];
}

static const int32_t *rows_of(const struct ggml_tensor *rows, int64_t sequence)
{
    return (const int32_t *)((const char *)rows->data + sequence * rows->nb[1]);
}

static bool is_zero(const uint16_t *row, int64_t count)
{
    uint16_t bits = 0;
    for (int64_t i = 0; i < count; i++)
        bits |= row[i];
    return (bits & F16_MAGNITUDE) == 0;
}

static void read_mask(mask_summary *s, int64_t sequence, int64_t keys)
{
    int64_t length = 0, first_end = 0;
    for (int64_t head = 0; head < s->mask->ne[2]; head++)
        for (int64_t query = 0; query < s->queries; query++) {
            const uint16_t *row = mask_row(s->mask, sequence, head, query);
            int64_t end = keys;
            while (end > 0 && row[end - 1] == F16_MINUS_INFINITY)
                end--;
            first_end = head == 0 && query == 0 ? end : first_end;
            s->is_causal = s->is_causal && end > 0 && end == first_end + query && is_zero(row, end);
            length = MAX(length, end);
        }
    s->lengths[sequence] = (int32_t)length;
}

static void read_rows(mask_summary *s, int64_t sequence, int64_t keys)
{
    const int32_t *rows = rows_of(s->rows, sequence);
    int32_t *length = &s->lengths[sequence];
    for (; *length > 0 && rows[*length - 1] < 0; --*length)
        s->is_causal = false;
    for (int64_t key = 0; key < keys; key++)
        s->table[sequence * keys + key] = MAX(rows[key], 0);
    for (int64_t key = 0; key < *length; key++) {
        s->has_holes |= rows[key] < 0;
        s->is_run &= rows[key] == rows[0] + key;
    }
}

const mask_summary *masks_summarise(mask_cache *cache, const struct ggml_tensor *node)
{
    const struct ggml_tensor *mask = node->src[3], *rows = node->src[5];
    const int64_t sequences = node->ne[3], queries = node->ne[2], keys = keys_of(node);
    for (const mask_summary *s = cache->entries; s < cache->entries + CACHED_MASKS; s++)
        if (s->mask == mask && s->rows == rows && s->sequences == sequences &&
            s->queries == queries && s->keys == keys)
            return s;

    mask_summary *s = &cache->entries[cache->next];
    cache->next = (cache->next + 1) % CACHED_MASKS;
    const size_t count = (size_t)(sequences * (rows ? 1 + keys : 1));
    if (count > s->capacity) {
        free(s->lengths);
        *s = (mask_summary){.lengths = malloc(count * sizeof *s->lengths)};
        if (!s->lengths)
            return NULL;
        s->capacity = count;
    }
    *s = (mask_summary){.mask = mask,
                        .rows = rows,
                        .sequences = sequences,
                        .queries = queries,
                        .keys = keys,
                        .lengths = s->lengths,
                        .table = s->lengths + sequences,
                        .capacity = s->capacity,
                        .is_causal = true,
                        .is_run = rows && sequences == 1};
    for (int64_t sequence = 0; sequence < sequences; sequence++) {
        read_mask(s, sequence, keys);
        if (rows)
            read_rows(s, sequence, keys);
    }
    s->is_causal &= !s->has_holes;
    s->is_run &= !s->has_holes;
    return s;
}

/* Sign, exponent and fraction move to f32's places, and a product then corrects the bias. */
static float widen(uint16_t half)
{
    const uint32_t magnitude = (uint32_t)(half & F16_MAGNITUDE) << 13;
    const uint32_t special = (half & 0x7C00) == 0x7C00 ? 0x7F800000 : 0;
    const union {
        uint32_t bits;
        float value;
    } wide = {(uint32_t)(half >> 15) << 31 | magnitude | special};
    return wide.value * 0x1p112F;
}

const float *masks_expand(mask_cache *cache, const struct ggml_tensor *node, int64_t sequence,
                          int64_t head, float slope)
{
    const int64_t queries = node->ne[2], keys = keys_of(node);
    if ((size_t)(queries * keys) > cache->scratch_count) {
        free(cache->scratch);
        cache->scratch = malloc((size_t)(queries * keys) * sizeof *cache->scratch);
        cache->scratch_count = cache->scratch ? (size_t)(queries * keys) : 0;
    }
    const int32_t *rows = node->src[5] ? rows_of(node->src[5], sequence) : NULL;
    for (int64_t query = 0; cache->scratch && query < queries; query++) {
        const uint16_t *row = mask_row(node->src[3], sequence, head, query);
        float *out = cache->scratch + query * keys;
        for (int64_t key = 0; key < keys; key++)
            out[key] = slope * widen(row[key]);
        for (int64_t key = 0; rows && key < keys; key++)
            out[key] = rows[key] < 0 ? -INFINITY : out[key];
    }
    return cache->scratch;
}

void masks_forget(mask_cache *cache)
{
    for (int32_t i = 0; i < CACHED_MASKS; i++)
        cache->entries[i].mask = NULL;
}

void masks_release(mask_cache *cache)
{
    for (int32_t i = 0; i < CACHED_MASKS; i++)
        free(cache->entries[i].lengths);
    free(cache->scratch);
}
