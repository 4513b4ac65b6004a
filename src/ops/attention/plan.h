/* How a call is cut up.
 *
 * The arithmetic is fixed by each sequence's own shape, and with it the bits:
 *   products  the first of the ISA's ranked list that fits
 *   rows      a group's queries, one after another, each with all of the group's heads
 *   panels    runs of rows that share a register tile
 *   blocks    keys from one multiple of a power of two to the next
 *   segments  runs of blocks whose softmax starts afresh, merged in order. Only a sequence with few
 *             rows has more than one.
 *
 * The schedule is free to follow the threads and the rest of the batch:
 *   decks     runs of panels that one task carries through the keys together
 *   bands     decks of neighbouring groups that take turns at each block, where those groups' keys
 *             are interleaved in memory
 *   woven     whether a band takes those turns at each part of a block; see weave.h
 *   split     whether each segment is a task of its own, or one task runs them all */
#ifndef AK_OPS_ATTENTION_PLAN_H
#define AK_OPS_ATTENTION_PLAN_H

#include <stdatomic.h>

#include "core/attention_kernels.h"
#include "dispatch/call.h"
#include "ops/attention/problem.h"

/* Rows that repay packing a block. A group with no more than this is cut into segments instead. */
#define AK_MIN_DECK_ROWS (2 * AK_MAX_PANEL_WIDTH)

enum {
    AK_MAX_BAND = 8,
    AK_MAX_WOVEN_BAND = 32,
    AK_UNSETTLED_BLOCKS = 64, /* see state.h */
};

/* What a mask leaves of one panel's keys, found by one group and reused by the others. */
typedef struct {
    atomic_int state; /* 0 until a task claims it */
    ak_range visited, unmasked;
} ak_shared_trim;

typedef struct {
    ak_sequence sequence;
    const ak_attention_products *products;
    int64_t rows, panels;
    bool hides_keys; /* some row may not see a key that its panel reads */
    int64_t block_keys, segments, segment_keys;
    double group_work;

    int64_t first_task, panels_per_deck;
    int64_t tasks_per_group, groups_per_task; /* at least one of them is 1, unless banded */
    bool banded, woven;
    /* Set if split: for each group a count of finished segments, then each segment's softmax state.
     */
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
    /* The name of the costliest sequence's products, in any wave so far, and its work. */
    const char *main_kernel;
    double main_work;
    /* The room that the schedule has to work with. */
    int64_t max_deck_rows;
    char *partials;
    int64_t partials_bytes;
    ak_shared_trim *trims;
    int64_t trim_count;
} ak_wave;

/* Plans the sequences from `first` on, as many as fit a wave, and returns the next. */
int64_t ak_plan_wave(const ak_call *call, ak_wave *wave, int64_t first);

/* The first row of panel `index`, or for index == plan->panels the end of the last one's width. */
static inline int64_t ak_panel_start(const ak_sequence_plan *plan, int64_t index)
{
    return index == 0 ? 0 : plan->products->panel_start(plan->rows, index);
}

static inline bool ak_plan_settles(const ak_sequence_plan *plan)
{
    return plan->segment_keys > AK_UNSETTLED_BLOCKS * plan->block_keys;
}

/* Floats in the running softmax of a panel. */
static inline int64_t ak_state_floats(int64_t lanes, int64_t width, int64_t value_size)
{
    return 2 * ak_max(width, lanes) + width * ak_padded_size(value_size);
}

static inline ak_range ak_segment_keys(const ak_sequence_plan *plan, int64_t segment)
{
    const ak_range keys = plan->sequence.keys;
    const int64_t begin = (keys.begin & -plan->block_keys) + segment * plan->segment_keys;
    return ak_intersect(keys, (ak_range){begin, begin + plan->segment_keys});
}

/* Bytes from one group's partials to the next. The count has a cache line to itself. */
static inline int64_t ak_group_partials_bytes(const ak_sequence_plan *plan)
{
    return AK_CACHE_LINE + plan->segments * plan->state_bytes;
}

#endif
