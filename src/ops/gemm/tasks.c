/* Finding and running the blocks of each task. */
#include "ops/gemm/block.h"

static _Atomic int64_t *pieces_taken(const ak_gemm_plan *plan, int64_t split)
{
    return &ak_gemm_notes_of(plan, split)->pieces_taken;
}

/* Takes the next piece of a split block, if fewer than `limit` were taken. Returns it, or -1. */
static int64_t take_piece(const ak_gemm_block *block, int64_t split, int64_t limit)
{
    _Atomic int64_t *taken = pieces_taken(block->plan, split);
    for (int64_t piece = *taken; piece < limit;)
        if (atomic_compare_exchange_weak(taken, &piece, piece + 1)) {
            block->notes->split_block = split;
            return piece;
        }
    return -1;
}

/* A worker stays with its block, whose rows it holds. Then it starts another, and only then helps
 * with one. There is a piece for each of these tasks, so the last search cannot fail. */
static int64_t find_piece(const ak_gemm_block *block, int64_t task)
{
    const ak_gemm_cut *cut = block->cut;
    const int64_t own = block->notes->split_block;
    int64_t piece = own < 0 ? -1 : take_piece(block, own, cut->pieces);
    for (int64_t i = 0; piece < 0; i++)
        piece = take_piece(block, (task + i) % cut->split_blocks,
                           i < cut->split_blocks ? 1 : cut->pieces);
    return piece;
}

static void run_piece(ak_gemm_block *block, int64_t task)
{
    const ak_gemm_cut *cut = block->cut;
    const int64_t piece = find_piece(block, task);
    const int64_t whole_blocks = ak_gemm_block_count(block->plan, cut) - cut->split_blocks;
    ak_gemm_place_block(block, whole_blocks + block->notes->split_block);
    const int64_t slab = cut->kernel->slab_width;
    const int64_t slabs = ak_parts_of(block->columns, slab);
    const int64_t first = ak_quotient(piece * slabs, cut->pieces) * slab;
    const int64_t end = ak_quotient((piece + 1) * slabs, cut->pieces) * slab;
    block->first_column += first;
    block->columns = ak_min(end, block->columns) - first;
    if (block->columns > 0)
        ak_gemm_run_block(block);
}

static const ak_gemm_cut *cut_of_task(const ak_gemm_plan *plan, int64_t task)
{
    const ak_gemm_cut *cut = plan->cuts;
    for (int64_t count = plan->cut_count; count > 1; count -= count / 2)
        if (cut[count / 2].first_task <= task)
            cut += count / 2;
    return cut;
}

static void run_task(void *opaque, int64_t task, int32_t worker)
{
    const ak_gemm_plan *plan = opaque;
    const ak_gemm_cut *cut = cut_of_task(plan, task);
    ak_gemm_block block = ak_gemm_block_for_worker(plan, cut, worker);
    task -= cut->first_task;
    if (task >= cut->whole_tasks) {
        run_piece(&block, task - cut->whole_tasks);
        return;
    }
    const int64_t first = task * cut->blocks_per_task;
    const int64_t end = ak_min(first + cut->blocks_per_task,
                               ak_gemm_block_count(plan, cut) * cut->stretches - cut->split_blocks);
    for (int64_t index = first; index < end; index++)
        if (cut->stretches > 1) {
            ak_gemm_sum_stretch(&block, index);
        } else {
            ak_gemm_place_block(&block, index);
            ak_gemm_run_block(&block);
        }
}

void ak_gemm_run_plan(const ak_call *call, ak_gemm_plan *plan)
{
    const ak_gemm_cut *cut = plan->cuts;
    const int64_t blocks = ak_gemm_block_count(plan, cut);
    plan->has_notes =
        plan->cut_count > 1 || cut->split_blocks > 0 || (cut->keeps_a && blocks > plan->workers);
    const int32_t slots = plan->workers > 1 ? call->executor.threads : 1;
    for (int32_t worker = 0; plan->has_notes && worker < slots; worker++)
        *ak_gemm_notes_of(plan, worker) = (ak_gemm_notes){-1, -1, 0};
    if (cut->laps > 1)
        ak_gemm_run_relay(call, plan);
    else
        ak_parallel_for(call, plan->workers, run_task, plan, plan->tasks);
    if (cut->stretches > 1)
        ak_gemm_merge_stretches(call, plan);
}
