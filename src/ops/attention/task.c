#include "ops/attention/task.h"

#include "core/divide.h"
#include "ops/attention/hidden.h"
#include "ops/attention/partials.h"
#include "ops/attention/state.h"

static const ak_sequence_plan *plan_of_task(const ak_lot *lot, ak_phase phase, int64_t task)
{
    int64_t low = 0;
    for (int64_t high = lot->plan_count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        *(lot->plans[middle].first_task[phase] <= task ? &low : &high) = middle;
    }
    return &lot->plans[low];
}

static float *state_of(const ak_deck *deck, int64_t segment)
{
    if (deck->plan->partials)
        return ak_partial_state(deck, segment);
    return segment == 0 ? deck->state : deck->segment_state;
}

static void attend_segment(const ak_band *band, int64_t segment, ak_range route)
{
    const ak_sequence_plan *plan = band->decks[0].plan;
    const ak_deck *end = band->decks + band->count;
    for (bool screens = false;; screens = true) {
        for (const ak_deck *deck = band->decks; deck < end; deck++)
            ak_deck_reset(deck, state_of(deck, segment), segment);
        ak_band_attend(band, segment, route, screens);
        for (const ak_deck *deck = band->decks; ak_plan_settles(plan) && deck < end; deck++)
            ak_deck_restore(deck);
        if (screens || !ak_needs_screening(band, segment))
            return;
    }
}

/* A wide panel waits for its first block, so that the one before it can prefetch its rows. */
static void pack_thin_queries(const ak_band *band)
{
    if (!band->decks[0].plan->products->is_thin)
        return;
    for (const ak_deck *deck = band->decks; deck < band->decks + band->count; deck++)
        for (ak_deck_panel *p = deck->panels; p < deck->panels + deck->panel_count; p++)
            ak_pack_queries(deck, p);
}

static void run_all_segments(const ak_band *band)
{
    const ak_sequence_plan *plan = band->decks[0].plan;
    const ak_deck *end = band->decks + band->count;
    pack_thin_queries(band);
    for (int64_t segment = 0; segment < plan->segments; segment++) {
        attend_segment(band, segment, plan->sequence.keys);
        for (const ak_deck *deck = band->decks; segment > 0 && deck < end; deck++)
            ak_deck_merge(deck, state_of(deck, 0), state_of(deck, segment), segment);
    }
    for (const ak_deck *deck = band->decks; deck < end; deck++)
        ak_deck_store(deck);
}

static bool has_part_in(const ak_deck *deck, int64_t segment)
{
    bool found = false;
    for (const ak_deck_panel *p = deck->panels; p < deck->panels + deck->panel_count; p++)
        found |= ak_takes_part_in(deck, p, segment);
    return found;
}

static void run_split_segment(const ak_band *band, int64_t segment)
{
    const ak_sequence_plan *plan = band->decks[0].plan;
    const ak_deck *end = band->decks + band->count;
    if (has_part_in(band->decks, segment)) {
        pack_thin_queries(band);
        attend_segment(band, segment, ak_segment_keys(plan, segment));
    }
    for (const ak_deck *deck = band->decks; !plan->merge_parts && deck < end; deck++)
        ak_finish_segment(deck);
}

/* Opens the first of `groups`, and if the plan is banded as many more as fit. */
static void open_band(ak_band *band, const ak_attention_job *j, const ak_sequence_plan *plan,
                      char *scratch, ak_range groups, ak_range panels)
{
    const int64_t limit = plan->woven ? AK_MAX_WOVEN_BAND : plan->banded ? AK_MAX_BAND : 1;
    const int64_t most = ak_min(groups.end - groups.begin, limit);
    int64_t offset = j->layout.decks;
    int64_t deck_bytes;
    band->count = 0;
    do {
        ak_deck *deck = &band->decks[band->count];
        deck->problem = j->lot.problem;
        deck->kernels = j->lot.kernels;
        deck->plan = plan;
        deck->group = groups.begin + band->count;
        deck_bytes = ak_deck_open(deck, &j->layout, scratch, offset, panels) - offset;
        offset += deck_bytes;
    } while (++band->count < most && offset + deck_bytes <= j->layout.end);
    band->next_group_follows = groups.begin + band->count < groups.end;
}

/* Takes the last digit off a number, in base `count`. */
static int64_t take_digit(int64_t *number, int64_t count)
{
    if (count == 1)
        return 0;
    const int64_t all = *number;
    *number = ak_quotient(all, count);
    return all - *number * count;
}

void ak_attention_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_attention_job *j = opaque;
    const ak_sequence_plan *plan = plan_of_task(&j->lot, AK_ATTEND, task);
    task -= plan->first_task[AK_ATTEND];
    const int64_t segment =
        plan->round.begin +
        take_digit(&task, plan->partials ? plan->round.end - plan->round.begin : 1);
    const int64_t inner = take_digit(&task, plan->by_deck ? plan->bundles : plan->decks);
    const int64_t group = (plan->by_deck ? inner : task) * plan->groups_per_task;
    /* Later rows see more keys under a causal mask, so their decks go first. */
    const int64_t first =
        (plan->decks - 1 - (plan->by_deck ? task : inner)) * plan->panels_per_deck;
    const ak_range panels = {first, ak_min(first + plan->panels_per_deck, plan->panels)};

    ak_band band;
    for (ak_range groups = {group, ak_min(group + plan->groups_per_task, j->lot.problem->groups)};
         groups.begin < groups.end; groups.begin += band.count) {
        open_band(&band, j, plan, j->workers + worker * j->layout.end, groups, panels);
        if (plan->partials)
            run_split_segment(&band, segment);
        else
            run_all_segments(&band);
    }
}

void ak_attention_merge_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_attention_job *j = opaque;
    const ak_sequence_plan *plan = plan_of_task(&j->lot, AK_MERGE, task);
    task -= plan->first_task[AK_MERGE];
    const int64_t part = take_digit(&task, plan->merge_parts);
    const int64_t panel = take_digit(&task, plan->panels);
    ak_band band;
    open_band(&band, j, plan, j->workers + worker * j->layout.end, (ak_range){task, task + 1},
              (ak_range){panel, panel + 1});
    ak_merge_part(band.decks, part);
}
