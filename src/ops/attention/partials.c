#include "ops/attention/partials.h"

#include "core/divide.h"
#include "ops/attention/state.h"

static char *partials_of(const ak_deck *deck)
{
    return deck->plan->partials + deck->group * ak_group_partials_bytes(deck->plan);
}

float *ak_partial_state(const ak_deck *deck, int64_t segment)
{
    const ak_sequence_plan *plan = deck->plan;
    const int64_t slot =
        plan->round.begin == 0 || segment == 0 ? segment : 1 + segment - plan->round.begin;
    char *state = partials_of(deck) + ak_counts_bytes(plan) + slot * plan->state_bytes;
    return (float *)state + deck->partials_offset;
}

/* Counts one of `tasks`. The last finds all their writes, and leaves the count for the next round.
 */
static bool finishes_last(const ak_deck *deck, int64_t tasks)
{
    atomic_int *count = (atomic_int *)partials_of(deck) + deck->first_panel;
    if (atomic_fetch_add(count, 1) + 1 < tasks)
        return false;
    atomic_store_explicit(count, 0, memory_order_relaxed);
    return true;
}

void ak_finish_segment(const ak_deck *deck)
{
    const ak_range round = deck->plan->round;
    if (!finishes_last(deck, round.end - round.begin))
        return;
    for (int64_t segment = ak_max(round.begin, 1); segment < round.end; segment++)
        ak_deck_merge(deck, ak_partial_state(deck, 0), ak_partial_state(deck, segment), segment);
    if (round.end == deck->plan->segments)
        ak_deck_store(deck);
}

/* A range of the columns of a deck's one panel, as it stands at `segment`. */
static ak_panel part_at(const ak_deck *deck, int64_t segment, int64_t part)
{
    ak_panel panel = ak_panel_at(deck, deck->panels, ak_partial_state(deck, segment));
    const int64_t parts = deck->plan->merge_parts;
    if (parts > 1) {
        const int64_t tiles = ak_padded_size(panel.value_size) / AK_TILE_OVERRUN;
        const int64_t first = ak_quotient(tiles * part, parts) * AK_TILE_OVERRUN;
        const int64_t end = ak_quotient(tiles * (part + 1), parts) * AK_TILE_OVERRUN;
        panel.totals += first * panel.width;
        panel.value_size = ak_min(end, panel.value_size) - first;
    }
    return panel;
}

/* Every part needs the maxima and sums as each merge finds them, so each works on its own copy. */
void ak_merge_part(const ak_deck *deck, int64_t part)
{
    const ak_sequence_plan *plan = deck->plan;
    ak_deck_panel *p = deck->panels;
    p->panel = ak_panel_at(deck, p, ak_partial_state(deck, 0));
    const size_t bytes =
        (size_t)ak_float_bytes(ak_max(p->panel.width, deck->kernels->attention->lanes));
    _Alignas(AK_CACHE_LINE) float largest[AK_MAX_PANEL_WIDTH];
    _Alignas(AK_CACHE_LINE) float sum[AK_MAX_PANEL_WIDTH];
    ak_panel whole = part_at(deck, 0, part);
    whole.largest = memcpy(largest, p->panel.largest, bytes);
    whole.sum = memcpy(sum, p->panel.sum, bytes);
    for (int64_t segment = ak_max(plan->round.begin, 1); segment < plan->round.end; segment++)
        if (ak_takes_part_in(deck, p, segment)) {
            const ak_panel other = part_at(deck, segment, part);
            deck->kernels->attention->merge(&whole, &other, plan->products->totals);
        }
    if (!finishes_last(deck, plan->merge_parts))
        return;
    memcpy(p->panel.largest, largest, bytes);
    memcpy(p->panel.sum, sum, bytes);
    if (plan->round.end == plan->segments)
        ak_deck_store(deck);
}
