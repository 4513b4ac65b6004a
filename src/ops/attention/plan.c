#include "ops/attention/plan.h"

#include <stdlib.h>

#include "core/divide.h"

enum {
    /* A segment is long enough for its merge to cost little, and there are enough for many cores.
     */
    MIN_SEGMENT_KEYS = 256,
    USUAL_SEGMENTS = 16,
    USUAL_MAX_SEGMENT_KEYS = 2048,
    MAX_SEGMENTS = 64,
    /* Tasks per worker: the last task to finish then leaves the others idle only briefly. */
    FINE_TASKS = 16,
    BANDED_TASKS = 8,
    WOVEN_TASKS = 4,
    COARSE_TASKS = 2,
    /* Multiply-adds that take as long as one score's softmax, and as setting up one row. */
    SOFTMAX_WORK = 32,
    ROW_WORK = 2048,
};

static int64_t whole(double x) { return x < 0x1p62 ? (int64_t)x : INT64_MAX; }

static const ak_attention_products *pick_products(const ak_kernels *kernels, ak_precision precision,
                                                  const ak_attention_shape *shape)
{
    for (const ak_attention_products *const *each = kernels->attention->ranked;; each++)
        if (ak_descriptor_fits(&(*each)->head, &kernels->cpu, precision) &&
            (!(*each)->suits || (*each)->suits(shape)))
            return *each;
}

static void cut_into_segments(ak_sequence_plan *plan)
{
    const ak_range keys = plan->sequence.keys;
    const int64_t span = keys.end - (keys.begin & -plan->block_keys);
    plan->segments = 1;
    plan->segment_keys = span;
    if (plan->rows > AK_MIN_DECK_ROWS || span <= MIN_SEGMENT_KEYS)
        return;
    const int64_t usual =
        ak_clamp(ak_ceil_div(span, USUAL_SEGMENTS), MIN_SEGMENT_KEYS, USUAL_MAX_SEGMENT_KEYS);
    plan->segment_keys =
        ak_round_up(ak_max(usual, ak_ceil_div(span, MAX_SEGMENTS)), plan->block_keys);
    plan->segments = ak_ceil_div(span, plan->segment_keys);
}

static double estimate_group_work(const attnkit_attention_args *args, const ak_sequence_plan *plan)
{
    const ak_sequence *s = &plan->sequence;
    int64_t sampled = 0;
    for (int64_t i = 0; i < 3; i++) {
        const ak_range seen =
            ak_visible_keys(args, s->kv_len, s->q_offset + (s->q_len - 1) * i / 2);
        sampled += seen.end - seen.begin;
    }
    const int64_t key_size = args->k.shape[3];
    const int64_t value_size = args->v.shape[3];
    const int64_t key_bytes = ak_row_bytes(&args->k) + ak_row_bytes(&args->v);
    const double row_work =
        (double)sampled / 3 * (double)(key_size + value_size + SOFTMAX_WORK) + ROW_WORK;
    return (double)plan->rows * row_work +
           (double)((s->keys.end - s->keys.begin) * key_bytes * AK_WORK_PER_BYTE);
}

static void plan_arithmetic(const ak_wave *wave, ak_sequence_plan *plan, int64_t n)
{
    const attnkit_attention_args *args = &wave->problem->args;
    const bool masked = ak_present(&args->mask);
    plan->sequence = ak_sequence_at(wave->problem, n);
    plan->rows = plan->sequence.q_len * wave->problem->group_size;
    const ak_attention_shape shape = {plan->rows, args->k.shape[3], args->v.shape[3], args->k.dtype,
                                      args->v.dtype};
    plan->products = pick_products(wave->kernels, wave->problem->precision, &shape);
    plan->panels = ak_parts_of(plan->rows, plan->products->width);
    plan->panels += ak_panel_start(plan, plan->panels) < plan->rows;
    plan->hides_keys = masked || (plan->sequence.q_len > 1 &&
                                  (args->causal || args->window || args->window_ahead));
    /* Short blocks let a mask hide more of them whole. */
    plan->block_keys = masked ? AK_KEY_BLOCK : plan->products->block_keys;
    cut_into_segments(plan);
    plan->group_work = estimate_group_work(args, plan);
}

/* Splits a sequence if its partial results fit what is left from byte `*used` on. */
static bool try_to_split(const ak_wave *wave, ak_sequence_plan *plan, int64_t *used)
{
    int64_t floats = 0;
    for (int64_t i = 0; i < plan->panels; i++)
        floats += ak_state_floats(wave->kernels->attention->lanes,
                                  ak_panel_start(plan, i + 1) - ak_panel_start(plan, i),
                                  wave->problem->args.v.shape[3]);
    plan->state_bytes = ak_round_up(floats * (int64_t)sizeof(float), AK_CACHE_LINE);
    const int64_t group_bytes = ak_group_partials_bytes(plan);
    if (wave->problem->groups > (wave->partials_bytes - *used) / group_bytes)
        return false;

    plan->partials = wave->partials + *used;
    for (int64_t group = 0; group < wave->problem->groups; group++, *used += group_bytes)
        atomic_init((atomic_int *)(wave->partials + *used), 0);
    plan->panels_per_deck = plan->panels;
    plan->tasks_per_group = plan->segments;
    return true;
}

static void cut_into_decks(const ak_wave *wave, ak_sequence_plan *plan, double worker_work)
{
    const int64_t width = plan->products->width;
    int64_t panels = ak_min(plan->panels, ak_quotient(wave->max_deck_rows, width));
    if (wave->workers > 1) {
        /* Small decks pack the keys more often, so they are only for keeping every worker busy. */
        const int64_t affordable = whole(worker_work / plan->group_work * (double)plan->panels);
        const int64_t least = ak_min(AK_MIN_DECK_ROWS / width, affordable / COARSE_TASKS);
        panels = ak_clamp(ak_max(affordable / FINE_TASKS, least), 1, panels);
    }
    plan->tasks_per_group = ak_parts_of(plan->panels, panels);
    plan->panels_per_deck = ak_parts_of(plan->panels, plan->tasks_per_group);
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

/* A woven sequence is better cut between its keys than between its heads. */
static bool wants_split(const ak_wave *wave, const ak_sequence_plan *plan, double worker_work)
{
    const double sequence_work = (double)wave->problem->groups * plan->group_work;
    return wave->workers > 1 && plan->segments > 1 &&
           (plan->group_work > worker_work / FINE_TASKS ||
            (plan->woven && sequence_work > worker_work / WOVEN_TASKS));
}

/* A task of several groups can fetch each one while it works on the one before. */
static void bundle_groups(const ak_wave *wave, ak_sequence_plan *plan, double worker_work)
{
    const int64_t groups = wave->problem->groups;
    if (plan->tasks_per_group > 1 && !plan->banded) {
        plan->groups_per_task = 1;
    } else if (wave->workers == 1) {
        plan->groups_per_task = groups;
    } else {
        const double task_work = plan->group_work / (double)plan->tasks_per_group;
        const double tasks = plan->woven ? WOVEN_TASKS : plan->banded ? BANDED_TASKS : FINE_TASKS;
        plan->groups_per_task = ak_clamp(whole(worker_work / tasks / task_work + 0.5), 1, groups);
    }
}

/* A mask that all heads share is then read once, not once for each group. */
static void share_trims(const ak_wave *wave, ak_sequence_plan *plan, int64_t *used)
{
    const attnkit_tensor *mask = &wave->problem->args.mask;
    if (!ak_present(mask) || mask->strides[1] != 0 || plan->segments > 1 ||
        plan->panels > wave->trim_count - *used)
        return;
    plan->trims = wave->trims + *used;
    *used += plan->panels;
    for (int64_t i = 0; i < plan->panels; i++)
        atomic_init(&plan->trims[i].state, 0);
}

int64_t ak_plan_wave(const ak_call *call, ak_wave *wave, int64_t first)
{
    const int64_t groups = wave->problem->groups;
    double work = 0;
    int64_t next = first;
    wave->plan_count = 0;
    while (next < wave->problem->sequences && wave->plan_count < AK_WAVE_SEQUENCES) {
        ak_sequence_plan *plan = &wave->plans[wave->plan_count];
        plan_arithmetic(wave, plan, next++);
        if (plan->rows == 0)
            continue;
        wave->plan_count++;
        work += (double)groups * plan->group_work;
        if (plan->group_work > wave->main_work) {
            wave->main_kernel = plan->products->head.name;
            wave->main_work = plan->group_work;
        }
    }
    wave->workers = ak_workers_for(call, whole(work));

    const double worker_work = work / wave->workers;
    int64_t partials_used = 0;
    int64_t trims_used = 0;
    wave->task_count = 0;
    for (ak_sequence_plan *plan = wave->plans; plan < wave->plans + wave->plan_count; plan++) {
        plan->partials = NULL;
        plan->trims = NULL;
        plan->banded = plan->products->is_thin && groups_are_interleaved(&wave->problem->args);
        plan->woven = plan->banded && gains_by_weaving(&wave->problem->args, plan);
        if (!wants_split(wave, plan, worker_work) || !try_to_split(wave, plan, &partials_used))
            cut_into_decks(wave, plan, worker_work);
        bundle_groups(wave, plan, worker_work);
        share_trims(wave, plan, &trims_used);
        plan->first_task = wave->task_count;
        wave->task_count += ak_parts_of(groups, plan->groups_per_task) * plan->tasks_per_group;
    }
    return next;
}
