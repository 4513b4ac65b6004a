/* Sharing a lot's sequences out as tasks. No choice here changes a bit of the result. */
#include "ops/attention/schedule.h"

#include <math.h>
#include <stdlib.h>

#include "core/divide.h"

enum {
    /* Tasks per worker: the last task to finish then leaves the others idle only briefly. */
    FINE_TASKS = 16,
    BANDED_TASKS = 8,
    WOVEN_TASKS = 4,
    COARSE_TASKS = 4,
    /* With fewer, a round would be one segment, and no more tasks than without it. */
    LEAST_SLOTS = 3,
    /* Multiply-adds that take as long as merging a byte that another core wrote. */
    MERGE_BYTE_WORK = 4,
};

/* What the schedule has handed out so far, and what it aims at. */
typedef struct {
    ak_lot *lot;
    double work, worker_work;
    int64_t partials_used, trims_used;
} scheduler;

static int64_t rounds_of(const ak_sequence_plan *plan)
{
    return plan->partials && plan->slots < plan->segments
               ? ak_parts_of(plan->segments - 1, plan->slots - 1)
               : 1;
}

/* Whether even decks of one panel would leave workers idle. */
static bool lacks_panels(const scheduler *s, const ak_sequence_plan *plan)
{
    const double strands = plan->products->is_thin ? 1 : (double)plan->panels;
    return plan->group_work / strands > s->worker_work / COARSE_TASKS;
}

static bool wants_split(const scheduler *s, const ak_sequence_plan *plan)
{
    if (s->lot->workers == 1 || plan->segments == 1)
        return false;
    /* A woven sequence is better cut between its keys than between its heads. */
    const double sequence_work = (double)s->lot->problem->groups * plan->group_work;
    if (plan->woven && sequence_work > s->worker_work / WOVEN_TASKS)
        return true;
    return plan->rows <= AK_MIN_DECK_ROWS ? plan->group_work > s->worker_work / FINE_TASKS
                                          : lacks_panels(s, plan);
}

/* Splits a sequence if all its partial results fit what is left. One that nothing else can share
 * out makes do with its part of the room, in rounds. */
static void try_to_split(scheduler *s, ak_sequence_plan *plan)
{
    const ak_lot *lot = s->lot;
    const int64_t groups = lot->problem->groups;
    const int64_t floats = ak_state_floats_before(lot->problem, lot->kernels, plan, plan->panels);
    plan->state_bytes = ak_round_up(floats * (int64_t)sizeof(float), AK_CACHE_LINE);
    plan->slots = plan->segments;
    const int64_t room = ak_quotient(lot->partials_bytes - s->partials_used, groups);
    if (ak_group_partials_bytes(plan) > room) {
        const int64_t share =
            ak_whole_work((double)lot->partials_bytes * plan->group_work / s->work);
        plan->slots = ak_quotient(ak_min(room, share) - ak_counts_bytes(plan), plan->state_bytes);
        if (plan->slots < LEAST_SLOTS || !lacks_panels(s, plan))
            return;
    }
    plan->partials = lot->partials + s->partials_used;
    for (int64_t group = 0; group < groups; group++) {
        for (int64_t panel = 0; panel < plan->panels; panel++)
            atomic_init((atomic_int *)(lot->partials + s->partials_used) + panel, 0);
        s->partials_used += ak_group_partials_bytes(plan);
    }
}

static int64_t most_deck_rows(const ak_deck_limits *most, const ak_sequence_plan *plan)
{
    if (plan->segments > 1)
        return ak_plan_settles(plan) ? most->settled : most->usual;
    /* Narrow products pay more for packing a block, and their queries take less of the cache. */
    const bool is_narrow = plan->products->head.precision != AK_PRECISION_F32;
    return is_narrow && !ak_plan_settles(plan) ? most->plain : most->usual;
}

static void cut_into_decks(const scheduler *s, ak_sequence_plan *plan)
{
    const ak_lot *lot = s->lot;
    plan->decks = plan->panels_per_deck = 1;
    if (plan->panels == 1)
        return;
    const int64_t width = plan->products->width;
    int64_t panels =
        ak_min(plan->panels, ak_quotient(most_deck_rows(&lot->most_rows, plan), width));
    const bool stays_whole = plan->partials && plan->rows <= AK_MIN_DECK_ROWS &&
                             (plan->products->is_thin || !plan->is_large);
    if (lot->workers > 1 && !stays_whole) {
        /* Small decks pack the keys more often, so they are only for keeping every worker busy. */
        const double cuts =
            plan->partials ? fmax(plan->mean_keys / (double)plan->segment_keys, 1) : 1;
        const int64_t affordable =
            ak_whole_work(s->worker_work / plan->group_work * (double)plan->panels * cuts /
                          (double)rounds_of(plan));
        const int64_t least =
            ak_min(AK_MIN_DECK_ROWS / width, affordable / ak_min(lot->workers, COARSE_TASKS));
        panels = ak_clamp(ak_max(affordable / FINE_TASKS, least), 1, panels);
    }
    plan->decks = ak_parts_of(plan->panels, panels);
    plan->panels_per_deck = ak_parts_of(plan->panels, plan->decks);
}

static bool groups_are_interleaved(const attnkit_attention_args *args)
{
    const int64_t *strides = args->k.strides;
    return llabs(strides[1]) < llabs(strides[ak_present(&args->page_table) ? 0 : 2]);
}

/* With more rows, arithmetic hides the memory. In longer pages, each head has runs of its own. */
static bool gains_by_weaving(const attnkit_attention_args *args, const ak_sequence_plan *plan)
{
    enum { MOST_ROWS = 8, LONGEST_PAGE = 4 };
    const attnkit_tensor *k = &args->k;
    return plan->products->takes_parts && plan->rows <= MOST_ROWS && ak_rows_are_dense(k) &&
           ak_rows_are_dense(&args->v) &&
           (k->shape[2] <= LONGEST_PAGE || llabs(k->strides[1]) < llabs(k->strides[2]));
}

/* A task of several groups can fetch each one while it works on the one before. */
static void bundle_groups(const scheduler *s, ak_sequence_plan *plan)
{
    const ak_lot *lot = s->lot;
    const int64_t groups = lot->problem->groups;
    const int64_t tasks_per_group = plan->decks * (plan->partials ? plan->segments : 1);
    if (tasks_per_group > 1 && !plan->banded) {
        plan->groups_per_task = 1;
    } else if (lot->workers == 1) {
        plan->groups_per_task = groups;
    } else {
        const double task_work = plan->group_work / (double)tasks_per_group;
        const int64_t each_round = plan->woven    ? WOVEN_TASKS
                                   : plan->banded ? BANDED_TASKS
                                                  : FINE_TASKS;
        const double tasks = (double)(each_round * rounds_of(plan));
        plan->groups_per_task =
            ak_clamp(ak_whole_work(s->worker_work / tasks / task_work + 0.5), 1, groups);
    }
    plan->bundles =
        plan->groups_per_task == groups ? 1 : ak_parts_of(groups, plan->groups_per_task);
    /* One group after another keeps its keys in cache, but starts the last one's longest task late.
     */
    plan->by_deck = plan->is_large && plan->bundles * plan->decks < BANDED_TASKS * lot->workers;
}

/* A merge that would keep the other workers waiting is cut into tasks of its own. */
static void share_merges(const scheduler *s, ak_sequence_plan *plan)
{
    const ak_lot *lot = s->lot;
    const double deck_work =
        (double)(plan->slots * plan->state_bytes * MERGE_BYTE_WORK) / (double)plan->decks;
    if (deck_work < (double)lot->least_shared_work ||
        deck_work < s->worker_work / (double)(FINE_TASKS * rounds_of(plan)))
        return;
    const int64_t tiles = ak_padded_size(lot->problem->args.v.shape[3]) / AK_TILE_OVERRUN;
    const int64_t wanted = ak_quotient(lot->workers, lot->problem->groups * plan->panels);
    const int64_t parts =
        plan->products->totals->is_by_column ? ak_max(ak_min(wanted, tiles), 1) : 1;
    if (wanted > 0 && parts * plan->panels_per_deck > 1)
        plan->merge_parts = parts;
}

/* A mask that all heads share is then read once, not once for each group. With few rows in many
 * segments, there is too little of it in each. */
static void share_trims(scheduler *s, ak_sequence_plan *plan)
{
    const attnkit_tensor *mask = &s->lot->problem->args.mask;
    const int64_t count = plan->panels * plan->segments;
    if (!ak_present(mask) || mask->strides[1] != 0 ||
        (plan->segments > 1 && plan->rows <= AK_MIN_DECK_ROWS) ||
        count > s->lot->trim_count - s->trims_used)
        return;
    plan->trims = s->lot->trims + s->trims_used;
    s->trims_used += count;
    for (int64_t i = 0; i < count; i++)
        atomic_init(&plan->trims[i].state, 0);
}

/* Numbers a plan's tasks of this round, after those of the plans before it. */
static void add_tasks(ak_lot *lot, ak_sequence_plan *plan)
{
    const int64_t segments = plan->round.end - plan->round.begin;
    plan->first_task[AK_ATTEND] = lot->task_count[AK_ATTEND];
    plan->first_task[AK_MERGE] = lot->task_count[AK_MERGE];
    if (segments == 0)
        return;
    lot->task_count[AK_ATTEND] += plan->bundles * plan->decks * (plan->partials ? segments : 1);
    lot->task_count[AK_MERGE] += lot->problem->groups * plan->panels * plan->merge_parts;
    lot->has_more_rounds |= plan->round.end < plan->segments;
}

static void start_round(ak_lot *lot)
{
    lot->task_count[AK_ATTEND] = lot->task_count[AK_MERGE] = 0;
    lot->has_more_rounds = false;
}

void ak_schedule_lot(ak_lot *lot, double work)
{
    scheduler s = {lot, work, work / lot->workers, 0, 0};
    start_round(lot);
    for (ak_sequence_plan *plan = lot->plans; plan < lot->plans + lot->plan_count; plan++) {
        plan->partials = NULL;
        plan->trims = NULL;
        plan->merge_parts = 0;
        plan->banded = plan->products->is_thin && groups_are_interleaved(&lot->problem->args);
        plan->woven = plan->banded && gains_by_weaving(&lot->problem->args, plan);
        if (wants_split(&s, plan))
            try_to_split(&s, plan);
        cut_into_decks(&s, plan);
        bundle_groups(&s, plan);
        if (plan->partials)
            share_merges(&s, plan);
        share_trims(&s, plan);
        plan->round = (ak_range){0, plan->partials ? plan->slots : plan->segments};
        add_tasks(lot, plan);
    }
}

void ak_schedule_next_round(ak_lot *lot)
{
    start_round(lot);
    for (ak_sequence_plan *plan = lot->plans; plan < lot->plans + lot->plan_count; plan++) {
        plan->round.begin = plan->round.end;
        if (plan->partials)
            plan->round.end = ak_min(plan->round.begin + plan->slots - 1, plan->segments);
        add_tasks(lot, plan);
    }
}
