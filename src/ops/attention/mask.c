#include "ops/attention/mask.h"

#include <math.h>

static float addend_of(int32_t dtype, const char *element)
{
    if (dtype == ATTNKIT_BOOL)
        return *element ? 0.0F : -INFINITY;
    return ak_load_float(dtype, element);
}

float ak_mask_addend(const attnkit_tensor *mask, const ak_query_row *row, int64_t key)
{
    return ak_present(mask) ? addend_of(mask->dtype, row->mask + key * mask->strides[3]) : 0.0F;
}

static ak_mask_effect effect_of(int32_t dtype, const char *element)
{
    const float addend = addend_of(dtype, element);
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

static uint64_t load_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* How many of `count` dense elements, from `first` on in `direction` (1 or -1), have its bits. */
AK_INLINE int64_t run_length(const char *first, int64_t count, int64_t size, int64_t direction)
{
    enum { WORD = sizeof(uint64_t), WORDS = 8 };
    const char *word = direction > 0 ? first : first + size; /* going back, the end of a word */
    const int64_t back = direction > 0 ? 0 : WORD;
    const int64_t bytes = count * size;
    char repeated[WORD];
    AK_UNROLLED_FOR (i, WORD)
        repeated[i] = first[i & (size - 1)];
    const uint64_t pattern = load_word(repeated);

    int64_t done = 0;
    for (; done + WORDS * WORD <= bytes; done += WORDS * WORD) {
        uint64_t differences = 0;
        AK_UNROLLED_FOR (i, WORDS)
            differences |= load_word(word + direction * (done + i * WORD) - back) ^ pattern;
        if (differences)
            break;
    }
    while (done + WORD <= bytes && load_word(word + direction * done - back) == pattern)
        done += WORD;
    while (done < bytes && memcmp(first + direction * done, first, (size_t)size) == 0)
        done += size;
    return done / size;
}

int64_t ak_mask_run(const attnkit_tensor *mask, const ak_query_row *row, int64_t key, int64_t count,
                    int64_t direction)
{
    if (!ak_present(mask) || mask->strides[3] == 0)
        return count;
    const int64_t size = ak_element_bytes(mask->dtype);
    return mask->strides[3] == size ? run_length(row->mask + key * size, count, size, direction)
                                    : 1;
}

/* Returns `keys` without its hidden ends. `*kept` is the run of plainly kept keys that begins it.
 */
AK_INLINE ak_range trim_row(int32_t dtype, int64_t size, const char *row, ak_range keys,
                            ak_range *kept)
{
    if (effect_of(dtype, row + keys.begin * size) == AK_MASK_HIDES_ALL)
        keys.begin += run_length(row + keys.begin * size, keys.end - keys.begin, size, 1);
    *kept = (ak_range){keys.begin, keys.begin};
    if (keys.begin < keys.end && effect_of(dtype, row + keys.begin * size) == AK_MASK_KEEPS_ALL)
        kept->end += run_length(row + keys.begin * size, keys.end - keys.begin, size, 1);
    const char *last = row + (keys.end - 1) * size;
    if (kept->end < keys.end && effect_of(dtype, last) == AK_MASK_HIDES_ALL)
        keys.end -= run_length(last, keys.end - kept->end, size, -1);
    return keys;
}

AK_INLINE void trim_panel(int32_t dtype, int64_t size, ak_deck_panel *p)
{
    const ak_range keys = p->visited;
    p->unmasked = keys;
    p->visited = (ak_range){keys.end, keys.begin};
    for (int64_t i = 0; i < p->row_count; i++) {
        if (i > 0 && p->rows[i].mask == p->rows[i - 1].mask)
            continue;
        ak_range kept;
        p->visited = ak_enclose(p->visited, trim_row(dtype, size, p->rows[i].mask, keys, &kept));
        p->unmasked = ak_intersect(p->unmasked, kept);
    }
}

static void scan_mask(const attnkit_tensor *mask, ak_deck_panel *p)
{
    const int64_t size = ak_element_bytes(mask->dtype);
    p->unmasked = (ak_range){0, 0};
    if (mask->strides[3] != size || p->visited.begin >= p->visited.end)
        return;
    if (size == 1)
        trim_panel(mask->dtype, 1, p);
    else if (size == 2)
        trim_panel(mask->dtype, 2, p);
    else
        trim_panel(mask->dtype, 4, p);
}

void ak_trim_to_mask(const ak_deck *deck, ak_deck_panel *p, int64_t segment)
{
    enum { CLAIMED = 1, READY = 2 };
    ak_shared_trim *trims = deck->plan->trims;
    const int64_t panel = deck->first_panel + (p - deck->panels);
    ak_shared_trim *shared = trims ? trims + segment * deck->plan->panels + panel : NULL;
    if (shared && atomic_load(&shared->state) & READY) {
        p->visited = shared->visited;
        p->unmasked = shared->unmasked;
        return;
    }
    scan_mask(&deck->problem->args.mask, p);
    if (shared && atomic_fetch_or(&shared->state, CLAIMED) == 0) {
        shared->visited = p->visited;
        shared->unmasked = p->unmasked;
        atomic_fetch_or(&shared->state, READY);
    }
}

ak_mask_effect ak_classify_mask(const attnkit_tensor *mask, const ak_deck_panel *p, ak_range keys)
{
    if (keys.begin >= p->unmasked.begin && keys.end <= p->unmasked.end)
        return AK_MASK_KEEPS_ALL;
    const int64_t offset = keys.begin * mask->strides[3];
    const int64_t count = keys.end - keys.begin;
    const ak_mask_effect effect = classify_row(mask, p->rows[0].mask + offset, count);
    for (int64_t i = 1; i < p->row_count && effect != AK_MASK_MIXED; i++)
        if (p->rows[i].mask != p->rows[i - 1].mask &&
            classify_row(mask, p->rows[i].mask + offset, count) != effect)
            return AK_MASK_MIXED;
    return effect;
}

void ak_apply_mask(const ak_deck *deck, const ak_deck_panel *p, ak_range keys,
                   const ak_score_tile *scores)
{
    const attnkit_tensor *mask = &deck->problem->args.mask;
    const ak_row_format format = {mask->dtype, scores->keys, mask->strides[3]};
    const char *rows[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < scores->width; i++)
        rows[i] = p->rows[i].mask + keys.begin * format.stride;
    deck->kernels->row->load(deck->mask, AK_KEY_BLOCK, rows, scores->width, &format);
    deck->kernels->attention->apply_mask(scores, deck->mask, mask->dtype == ATTNKIT_BOOL);
}
