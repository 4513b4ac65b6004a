#include "ops/attention/alibi.h"

#include <math.h>

#include "ops/attention/mask.h"

/* A key whose score is lowered by only this much more than the best one's rounds as well. */
enum { SLACK = 8 };

typedef struct {
    const attnkit_tensor *mask;
    const ak_query_row *row;
    int64_t nearest;
    int64_t gap;    /* of the best key so far */
    double penalty; /* by which the bias and the mask lower that key */
} key_search;

/* Tries `count` keys from `key` on in `direction`, along which the bias only lowers them more. */
static void try_keys(key_search *search, int64_t key, int64_t count, int64_t direction)
{
    const attnkit_tensor *mask = search->mask;
    while (count > 0) {
        const int64_t gap = llabs(key - search->nearest);
        const double bias = search->row->slope * (double)gap;
        const double penalty = bias - ak_mask_addend(mask, search->row, key);
        if (penalty < search->penalty) {
            search->gap = gap;
            search->penalty = penalty;
        }
        if (!(bias + SLACK < search->penalty))
            return;
        const int64_t alike = ak_mask_run(mask, search->row, key, count, direction);
        key += alike * direction;
        count -= alike;
    }
}

int32_t ak_find_alibi_gap(const ak_deck *deck, const ak_query_row *row)
{
    const attnkit_attention_args *args = &deck->problem->args;
    const ak_range seen = ak_visible_keys(args, deck->plan->sequence.kv_len, row->position);
    if (seen.begin >= seen.end)
        return 0;
    const int64_t nearest = ak_nearest_key(&deck->plan->sequence, row);
    const int64_t behind = nearest + 1 - seen.begin;
    const int64_t ahead = seen.end - nearest;
    key_search search = {&args->mask, row, nearest, 0, INFINITY};
    if (row->slope < 0) { /* which favours the far ends */
        try_keys(&search, seen.begin, behind, 1);
        try_keys(&search, seen.end - 1, ahead, -1);
    } else if (row->slope > 0 && ak_present(&args->mask)) {
        try_keys(&search, nearest, behind, -1);
        try_keys(&search, nearest, ahead, 1);
    }
    return (int32_t)search.gap;
}

void ak_add_alibi(const ak_deck *deck, const ak_deck_panel *p, ak_range keys,
                  const ak_score_tile *scores)
{
    float slopes[AK_MAX_PANEL_WIDTH];
    float lefts[AK_MAX_PANEL_WIDTH];
    float rights[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < scores->width; i++) {
        const ak_query_row *row = &p->rows[i];
        const int64_t nearest = ak_nearest_key(&deck->plan->sequence, row) - keys.begin;
        slopes[i] = row->slope;
        lefts[i] = (float)(nearest - row->alibi_gap);
        rights[i] = (float)(nearest + row->alibi_gap);
    }
    deck->kernels->attention->add_alibi(scores, slopes, lefts, rights);
}
