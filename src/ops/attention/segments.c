#include "ops/attention/segments.h"

#include <math.h>

#include "core/divide.h"

enum {
    /* With few rows, a segment is long enough for its merge to cost little. */
    USUAL_MIN_KEYS = 256,
    USUAL_MAX_KEYS = 2048,
    USUAL_SEGMENTS = 16,
    /* Each is a term of an f32 sum, and a step of a merge that others may wait for. */
    MAX_SEGMENTS = 64,
    /* A large sequence is cut for a machine of this many workers, whatever machine it runs on. */
    MODEL_WORKERS = 64,
    /* So many strands keep them busy however they fall. */
    AMPLE_STRANDS = 4 * MODEL_WORKERS,
    LEAST_KEYS = 128,
    /* Starting and merging a segment take as long as this many keys. */
    SEGMENT_COST_KEYS = 12,
};

/* Of the model's workers. Fewer segments are cheaper on a small machine, so this much is enough. */
#define GOOD_SHARE 0.8

/* A strand is the fewest rows that a task can take: a panel, or all of a group's thin ones. */
typedef struct {
    int64_t count, span;
    double widest; /* over the mean */
    double mean_keys, most_keys;
} strands;

static strands strands_of(const ak_sequence_plan *plan, int64_t groups, int64_t span)
{
    strands s = {groups, span, 1, plan->mean_keys, (double)plan->most_keys};
    if (!plan->products->is_thin) {
        s.count *= plan->panels;
        s.widest = (double)(ak_panel_start(plan, 1) * plan->panels) /
                   (double)ak_panel_start(plan, plan->panels);
    }
    return s;
}

/* The share of their time that the model's workers spend on keys, if each task is one strand in one
 * segment. Times count keys of a mean strand. */
static double useful_share(const strands *s, int64_t segment_keys)
{
    const double segments = (double)ak_parts_of(s->span, segment_keys);
    const double tasks_each =
        fmin(segments, fmax(1, segments * s->mean_keys / (double)s->span + 0.5));
    const double mean_task = s->mean_keys / tasks_each + SEGMENT_COST_KEYS;
    const double longest_task =
        s->widest * (fmin((double)segment_keys, s->most_keys) + SEGMENT_COST_KEYS);
    /* Tasks that are alike go in whole turns. Among unlike ones, the short fill the gaps, and do
     * that best with one segment, where the long go first. */
    const bool are_alike = longest_task < 1.5 * mean_task;
    const double turns = (double)s->count * tasks_each / MODEL_WORKERS;
    const double busy = mean_task * (are_alike ? ceil(turns) : turns);
    const double straggling = longest_task / (are_alike || segments == 1 ? 4 : 2);
    return (double)s->count * s->mean_keys / MODEL_WORKERS /
           (fmax(busy, longest_task) + straggling);
}

/* The longest segments, of at most `usual` keys, that give a good share, or else the best. */
static int64_t keys_for_many_workers(const strands *s, int64_t usual, int64_t block_keys)
{
    int64_t best = usual;
    double best_share = useful_share(s, usual);
    for (int64_t segments = ak_parts_of(s->span, usual) + 1;
         segments <= MAX_SEGMENTS && best_share < GOOD_SHARE; segments++) {
        const int64_t keys =
            ak_round_up(ak_max(ak_parts_of(s->span, segments), LEAST_KEYS), block_keys);
        const double share = useful_share(s, keys);
        if (keys < best && share > best_share) {
            best = keys;
            best_share = share;
        }
    }
    return best;
}

void ak_cut_into_segments(ak_sequence_plan *plan, int64_t groups)
{
    const ak_range keys = plan->sequence.keys;
    const int64_t span = keys.end - (keys.begin & -plan->block_keys);
    plan->segments = 1;
    plan->segment_keys = span;
    if (span <= LEAST_KEYS)
        return;
    if (plan->rows <= AK_MIN_DECK_ROWS && span > USUAL_MIN_KEYS) {
        const int64_t usual =
            ak_clamp(ak_ceil_div(span, USUAL_SEGMENTS), USUAL_MIN_KEYS, USUAL_MAX_KEYS);
        plan->segment_keys =
            ak_round_up(ak_max(usual, ak_ceil_div(span, MAX_SEGMENTS)), plan->block_keys);
    }
    if (plan->is_large) {
        const strands s = strands_of(plan, groups, span);
        if (s.count < AMPLE_STRANDS)
            plan->segment_keys = keys_for_many_workers(&s, plan->segment_keys, plan->block_keys);
    }
    plan->segments = ak_parts_of(span, plan->segment_keys);
}
