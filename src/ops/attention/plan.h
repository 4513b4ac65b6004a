/* How a call is cut up.
 *
 * The arithmetic is fixed by each sequence's own shape, and with it the bits:
 *   products  the first of the ISA's ranked list that fits
 *   rows      a group's queries, one after another, each with all of the group's heads
 *   panels    runs of rows that share a register tile
 *   blocks    keys from one multiple of a power of two to the next
 *   segments  runs of blocks whose softmax starts afresh, merged in order. Only a sequence with few
 *             rows has more than one, or a large one with too few panels for many workers.
 *
 * The schedule is free to follow the threads and the rest of the batch:
 *   decks     runs of panels that one task carries through the keys together
 *   bands     decks of neighbouring groups that take turns at each block, where those groups' keys
 *             are interleaved in memory
 *   woven     whether a band takes those turns at each part of a block; see weave.h
 *   split     whether each segment is a task of its own, or one task runs them all
 *   rounds    runs of a split sequence's segments whose partial results fit in scratch together */
#ifndef AK_OPS_ATTENTION_PLAN_H
#define AK_OPS_ATTENTION_PLAN_H

#include <stdatomic.h>

#include "core/attention_kernels.h"
#include "dispatch/call.h"
#include "ops/attention/problem.h"

/* Rows that repay packing a block. A group with no more is always cut into segments. */
#define AK_MIN_DECK_ROWS (2 * AK_MAX_PANEL_WIDTH)

enum {
    AK_MAX_BAND = 8,
    AK_MAX_WOVEN_BAND = 32,
    AK_UNSETTLED_BLOCKS = 64, /* see state.h */
};

/* A round has two phases. Few need the second, since a short merge is part of the first. */
typedef enum { AK_ATTEND, AK_MERGE, AK_PHASES } ak_phase;

/* What a mask leaves of one panel's keys in a segment, found by one group and reused by the others.
 */
typedef struct {
    atomic_int state; /* 0 until a task claims it */
    ak_range visited, unmasked;
} ak_shared_trim;

typedef struct {
    ak_sequence sequence;
    const ak_attention_products *products;
    int64_t rows, panels;
    int64_t block_keys;
    int64_t most_keys; /* that a row sees by position, roughly */
    double mean_keys, group_work;
    bool is_large; /* it has work for many workers */
    int64_t segments, segment_keys;

    /* A task takes one deck of a bundle of groups through all segments or, if split, through one.
     */
    int64_t first_task[AK_PHASES];
    int64_t decks, panels_per_deck;
    int64_t bundles, groups_per_task; /* several only if banded, or if each group is one task */
    bool banded, woven;
    bool by_deck;   /* tasks go deck by deck, and not group by group */
    ak_range round; /* the segments that are being run */
    /* Set if split; partials.h has the layout. */
    char *partials;
    int64_t slots, state_bytes;
    int64_t merge_parts;   /* tasks for each panel in the phase AK_MERGE */
    ak_shared_trim *trims; /* [segments][panels], or null */
} ak_sequence_plan;

/* The most rows that a deck has room for. */
typedef struct {
    int64_t plain;   /* with one segment that does not settle */
    int64_t usual;   /* with several segments, or one that settles */
    int64_t settled; /* with several that settle */
} ak_deck_limits;

/* Sequences are planned and run in lots, so that scratch does not grow with the batch. */
enum { AK_LOT_SEQUENCES = 128 };

typedef struct {
    const ak_attention_problem *problem;
    const ak_kernels *kernels;
    ak_sequence_plan *plans;
    int64_t plan_count, task_count[AK_PHASES];
    bool has_more_rounds;
    int32_t workers;
    /* The name of the costliest sequence's products, in any lot so far, and its work. */
    const char *main_kernel;
    double main_work;
    double large_work; /* see ak_executor */
    int64_t least_shared_work;
    /* The room that the schedule has to work with. */
    ak_deck_limits most_rows;
    char *partials;
    int64_t partials_bytes;
    ak_shared_trim *trims;
    int64_t trim_count;
} ak_lot;

/* Plans the sequences from `first` on, as many as fit a lot, and returns the next. */
int64_t ak_plan_lot(const ak_call *call, ak_lot *lot, int64_t first);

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

/* Floats in the running softmax of a group's panels before `index`. */
static inline int64_t ak_state_floats_before(const ak_attention_problem *problem,
                                             const ak_kernels *kernels,
                                             const ak_sequence_plan *plan, int64_t index)
{
    int64_t floats = 0;
    for (int64_t i = 0, start = 0, end; i < index; i++, start = end) {
        end = ak_panel_start(plan, i + 1);
        floats += ak_state_floats(kernels->attention->lanes, end - start, problem->args.v.shape[3]);
    }
    return floats;
}

static inline int64_t ak_counts_bytes(const ak_sequence_plan *plan)
{
    return ak_round_up(plan->panels * (int64_t)sizeof(atomic_int), AK_CACHE_LINE);
}

/* Bytes from one group's partials to the next. */
static inline int64_t ak_group_partials_bytes(const ak_sequence_plan *plan)
{
    return ak_counts_bytes(plan) + plan->slots * plan->state_bytes;
}

static inline int64_t ak_whole_work(double work)
{
    return work < 0x1p62 ? (int64_t)work : INT64_MAX;
}

#endif
