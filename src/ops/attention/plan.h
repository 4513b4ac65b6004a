/* How a call is cut up.
 *
 * The arithmetic is fixed by each sequence's own shape, and with it the bits:
 *   rows    a group's queries, one after another, each with all of the group's heads
 *   panels  runs of rows that share a register tile
 *   blocks  keys from one multiple of a power of two to the next
 *   chunks  runs of blocks whose softmax starts afresh, merged in order. Only a sequence with few
 *           rows has more than one.
 *
 * The schedule is free to follow the threads and the rest of the batch:
 *   tiles   runs of panels that one task carries through the keys together
 *   bands   tiles of neighbouring groups that take turns at each block, where those groups' keys
 *           are interleaved in memory
 *   split   whether each chunk is a task of its own, or one task runs them all */
#ifndef AK_OPS_ATTENTION_PLAN_H
#define AK_OPS_ATTENTION_PLAN_H

#include <stdatomic.h>

#include "core/attention_kernels.h"
#include "dispatch/call.h"
#include "ops/attention/problem.h"

/* Rows that repay packing a block. A group with no more than this is cut into chunks instead. */
#define AK_MIN_TILE_ROWS (2 * AK_MAX_PANEL_WIDTH)

enum { AK_MAX_BAND = 8 };

/* What a mask leaves of one panel's keys, found by one group and reused by the others. */
typedef struct {
    atomic_int state; /* 0 until a task claims it */
    ak_range visited, unmasked;
} ak_shared_trim;

typedef struct {
    ak_sequence sequence;
    int64_t rows, panels;
    bool narrow;
    int64_t block_keys, chunks, chunk_keys;
    double group_work;

    int64_t first_task, panels_per_tile;
    int64_t tasks_per_group, groups_per_task; /* at least one of them is 1, unless banded */
    bool banded;
    /* Set if split: for each group a count of finished chunks, then each chunk's softmax state. */
    char *partials;
    int64_t state_bytes;
    ak_shared_trim *trims; /* one per panel, or null */
} ak_sequence_plan;

/* Sequences are planned and run in waves, so that scratch does not grow with the batch. */
enum { AK_WAVE_SEQUENCES = 128 };

typedef struct {
    const ak_attention_problem *problem;
    const ak_kernels *kernels;
    ak_sequence_plan *plans;
    int64_t plan_count, task_count;
    int32_t workers;
    /* The room that the schedule has to work with. */
    int64_t max_tile_rows;
    char *partials;
    int64_t partials_bytes;
    ak_shared_trim *trims;
    int64_t trim_count;
} ak_wave;

/* Plans the sequences from `first` on, as many as fit a wave, and returns the next. */
int64_t ak_plan_wave(const ak_call *call, ak_wave *wave, int64_t first);

/* The first row of panel `index`, or for index == plan->panels the end of the last one's width. */
int64_t ak_panel_start(const ak_attention_kernels *kernels, const ak_sequence_plan *plan,
                       int64_t index);

/* Floats in the running softmax of a panel. */
static inline int64_t ak_state_floats(int64_t lanes, int64_t width, int64_t value_size)
{
    return 2 * ak_max(width, lanes) + width * ak_padded_size(value_size);
}

static inline ak_range ak_chunk_keys(const ak_sequence_plan *plan, int64_t chunk)
{
    const ak_range keys = plan->sequence.keys;
    const int64_t begin = (keys.begin & -plan->block_keys) + chunk * plan->chunk_keys;
    return ak_intersect(keys, (ak_range){begin, begin + plan->chunk_keys});
}

/* Bytes from one group's partials to the next. The count has a cache line to itself. */
static inline int64_t ak_group_partials_bytes(const ak_sequence_plan *plan)
{
    return AK_CACHE_LINE + plan->chunks * plan->state_bytes;
}

#endif
