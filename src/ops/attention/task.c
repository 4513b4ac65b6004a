#include "ops/attention/task.h"

#include "core/divide.h"
#include "ops/attention/hidden.h"
#include "ops/attention/state.h"

static const ak_sequence_plan *plan_of_task(const ak_wave *wave, int64_t task)
{
    int64_t low = 0;
    for (int64_t high = wave->plan_count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        *(wave->plans[middle].first_task <= task ? &low : &high) = middle;
    }
    return &wave->plans[low];
}

static char *partials_of(const ak_deck *deck)
{
    return deck->plan->partials + deck->group * ak_group_partials_bytes(deck->plan);
}

static float *state_of(const ak_deck *deck, int64_t segment)
{
    if (deck->plan->partials)
        return (float *)(partials_of(deck) + AK_CACHE_LINE + segment * deck->plan->state_bytes);
    return segment == 0 ? deck->state : deck->segment_state;
}

static void attend_segment(const ak_band *band, int64_t segment, ak_range route)
{
    const ak_sequence_plan *plan = band->decks[0].plan;
    const ak_deck *end = band->decks + band->count;
    /* Under a narrow product's scale, a NaN would also spread to other columns. */
    const bool may_screen = plan->hides_keys || plan->products->head.precision != AK_PRECISION_F32;
    for (bool screens = false;; screens = true) {
        for (const ak_deck *deck = band->decks; deck < end; deck++)
            ak_deck_reset(deck, state_of(deck, segment), segment == 0);
        ak_band_attend(band, ak_segment_keys(plan, segment), route, screens);
        for (const ak_deck *deck = band->decks; ak_plan_settles(plan) && deck < end; deck++)
            ak_deck_restore(deck);
        if (screens || !may_screen || !ak_needs_screening(band))
            return;
    }
}

static void run_all_segments(const ak_band *band)
{
    const ak_sequence_plan *plan = band->decks[0].plan;
    const ak_deck *end = band->decks + band->count;
    for (int64_t segment = 0; segment < plan->segments; segment++) {
        attend_segment(band, segment, plan->sequence.keys);
        for (const ak_deck *deck = band->decks; segment > 0 && deck < end; deck++)
            ak_deck_merge(deck, state_of(deck, 0), state_of(deck, segment));
    }
    for (const ak_deck *deck = band->decks; deck < end; deck++)
        ak_deck_store(deck);
}

/* Whichever task finishes a group's last segment merges them all, in the order of run_all_segments.
 */
static void run_split_segment(const ak_band *band, int64_t segment)
{
    const ak_sequence_plan *plan = band->decks[0].plan;
    attend_segment(band, segment, ak_segment_keys(plan, segment));
    for (const ak_deck *deck = band->decks; deck < band->decks + band->count; deck++) {
        if (atomic_fetch_add((atomic_int *)partials_of(deck), 1) + 1 < plan->segments)
            continue;
        for (int64_t other = 1; other < plan->segments; other++)
            ak_deck_merge(deck, state_of(deck, 0), state_of(deck, other));
        ak_deck_store(deck);
    }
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
        deck->problem = j->wave.problem;
        deck->kernels = j->wave.kernels;
        deck->plan = plan;
        deck->group = groups.begin + band->count;
        deck_bytes = ak_deck_open(deck, &j->layout, scratch, offset, panels) - offset;
        offset += deck_bytes;
    } while (++band->count < most && offset + deck_bytes <= j->layout.end);
    band->next_group_follows = groups.begin + band->count < groups.end;
}

void ak_attention_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_attention_job *j = opaque;
    const ak_sequence_plan *plan = plan_of_task(&j->wave, task);
    const int64_t bundle = ak_quotient(task - plan->first_task, plan->tasks_per_group);
    const int64_t part = task - plan->first_task - bundle * plan->tasks_per_group;
    const int64_t group = bundle * plan->groups_per_task;
    /* Later rows see more keys under a causal mask, so their decks go first. */
    const int64_t first =
        plan->partials ? 0 : (plan->tasks_per_group - 1 - part) * plan->panels_per_deck;
    const ak_range panels = {first, ak_min(first + plan->panels_per_deck, plan->panels)};

    ak_band band;
    for (ak_range groups = {group, ak_min(group + plan->groups_per_task, j->wave.problem->groups)};
         groups.begin < groups.end; groups.begin += band.count) {
        open_band(&band, j, plan, j->workers + worker * j->layout.end, groups, panels);
        if (plan->partials)
            run_split_segment(&band, part);
        else
            run_all_segments(&band);
    }
}
