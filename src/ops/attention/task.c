#include "ops/attention/task.h"

#include "core/divide.h"

static const ak_sequence_plan *plan_of_task(const ak_wave *wave, int64_t task)
{
    int64_t low = 0;
    for (int64_t high = wave->plan_count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        *(wave->plans[middle].first_task <= task ? &low : &high) = middle;
    }
    return &wave->plans[low];
}

static void run_all_chunks(const ak_band *band)
{
    const ak_sequence_plan *plan = band->tiles[0].plan;
    for (int64_t chunk = 0; chunk < plan->chunks; chunk++) {
        for (const ak_tile *tile = band->tiles; tile < band->tiles + band->count; tile++)
            ak_tile_reset(tile, chunk == 0 ? tile->state : tile->chunk_state, chunk == 0);
        ak_band_attend(band, ak_chunk_keys(plan, chunk), plan->sequence.keys);
        for (const ak_tile *tile = band->tiles; chunk > 0 && tile < band->tiles + band->count;
             tile++)
            ak_tile_merge(tile, tile->state, tile->chunk_state);
    }
    for (const ak_tile *tile = band->tiles; tile < band->tiles + band->count; tile++)
        ak_tile_store(tile);
}

static char *partials_of(const ak_tile *tile)
{
    return tile->plan->partials + tile->group * ak_group_partials_bytes(tile->plan);
}

static float *partial_state(const ak_tile *tile, int64_t chunk)
{
    return (float *)(partials_of(tile) + AK_CACHE_LINE + chunk * tile->plan->state_bytes);
}

/* Whichever task finishes a group's last chunk merges them all, in the order of run_all_chunks. */
static void run_split_chunk(const ak_band *band, int64_t chunk)
{
    const ak_sequence_plan *plan = band->tiles[0].plan;
    for (const ak_tile *tile = band->tiles; tile < band->tiles + band->count; tile++)
        ak_tile_reset(tile, partial_state(tile, chunk), chunk == 0);
    ak_band_attend(band, ak_chunk_keys(plan, chunk), ak_chunk_keys(plan, chunk));
    for (const ak_tile *tile = band->tiles; tile < band->tiles + band->count; tile++) {
        if (atomic_fetch_add((atomic_int *)partials_of(tile), 1) + 1 < plan->chunks)
            continue;
        for (int64_t other = 1; other < plan->chunks; other++)
            ak_tile_merge(tile, partial_state(tile, 0), partial_state(tile, other));
        ak_tile_store(tile);
    }
}

/* Opens the first of `groups`, and if the plan is banded as many more as fit. */
static void open_band(ak_band *band, const ak_attention_job *j, const ak_sequence_plan *plan,
                      char *scratch, ak_range groups, ak_range panels)
{
    const int64_t most = ak_min(groups.end - groups.begin, plan->banded ? AK_MAX_BAND : 1);
    int64_t offset = j->layout.tiles;
    int64_t tile_bytes;
    band->count = 0;
    do {
        ak_tile *tile = &band->tiles[band->count];
        tile->problem = j->wave.problem;
        tile->kernels = j->wave.kernels;
        tile->plan = plan;
        tile->group = groups.begin + band->count;
        tile_bytes = ak_tile_open(tile, &j->layout, scratch, offset, panels) - offset;
        offset += tile_bytes;
    } while (++band->count < most && offset + tile_bytes <= j->layout.end);
    band->next_group_follows = groups.begin + band->count < groups.end;
}

void ak_attention_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_attention_job *j = opaque;
    const ak_sequence_plan *plan = plan_of_task(&j->wave, task);
    const int64_t bundle = ak_quotient(task - plan->first_task, plan->tasks_per_group);
    const int64_t part = task - plan->first_task - bundle * plan->tasks_per_group;
    const int64_t group = bundle * plan->groups_per_task;
    /* Later rows see more keys under a causal mask, so their tiles go first. */
    const int64_t first =
        plan->partials ? 0 : (plan->tasks_per_group - 1 - part) * plan->panels_per_tile;
    const ak_range panels = {first, ak_min(first + plan->panels_per_tile, plan->panels)};

    ak_band band;
    for (ak_range groups = {group, ak_min(group + plan->groups_per_task, j->wave.problem->groups)};
         groups.begin < groups.end; groups.begin += band.count) {
        open_band(&band, j, plan, j->workers + worker * j->layout.end, groups, panels);
        if (plan->partials)
            run_split_chunk(&band, part);
        else
            run_all_chunks(&band);
    }
}
