/* A relay evens out a few more blocks than workers, which would else take two waves. Each block
 * runs in laps along K, and its sums wait in shared scratch for the next worker. The order of the
 * sums stays as it is. */
#include "ops/gemm/block.h"

typedef struct {
    const ak_gemm_plan *plan;
    int64_t first; /* of this wave, counting [lap][block] */
} wave;

static int64_t lap_start(const ak_gemm_cut *cut, int64_t lap)
{
    const int64_t unit = cut->kernel->sum_depth;
    return ak_min(lap * ak_parts_of(cut->matrix.depth, unit) / cut->laps * unit, cut->matrix.depth);
}

static void run_lap(void *opaque, int64_t task, int32_t worker)
{
    const wave *w = opaque;
    const ak_gemm_cut *cut = w->plan->cuts;
    const int64_t blocks = ak_gemm_block_count(w->plan, cut);
    const int64_t lap = (w->first + task) / blocks;
    const int64_t index = (w->first + task) % blocks;
    ak_gemm_block block = ak_gemm_block_for_worker(w->plan, cut, worker);
    ak_gemm_place_block(&block, index);
    block.sums = (float *)w->plan->shared + index * ak_gemm_block_floats(cut);
    ak_gemm_run_depth(&block, lap_start(cut, lap), lap_start(cut, lap + 1));
}

/* A wave is shorter than a lap of all blocks, so a block's previous lap is in an earlier one. */
void ak_gemm_run_relay(const ak_call *call, const ak_gemm_plan *plan)
{
    const int64_t count = ak_gemm_block_count(plan, plan->cuts) * plan->cuts->laps;
    for (wave w = {plan, 0}; w.first < count; w.first += plan->workers)
        ak_parallel_for(call, plan->workers, run_lap, &w, ak_min(plan->workers, count - w.first));
}
