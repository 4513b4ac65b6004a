#include "ops/attention/sinks.h"

#include <float.h>
#include <math.h>

#include "ops/attention/alibi.h"

/* The sink as a score of its row. Unless it is -inf it is held finite, so that it can be
 * subtracted from itself. */
static float sink_score(const ak_deck *deck, const ak_query_row *row)
{
    const float sink = ak_float_at(&deck->problem->args.sinks, row->head);
    if (!(sink > -INFINITY))
        return sink;
    return (float)fmax(fmin(sink + ak_alibi_lift(&deck->plan->sequence, row), FLT_MAX), -FLT_MAX);
}

void ak_start_from_sinks(const ak_deck *deck, const ak_deck_panel *p)
{
    const ak_panel *panel = &p->panel;
    for (int64_t lane = 0; lane < ak_max(panel->width, deck->kernels->attention->lanes); lane++) {
        panel->largest[lane] = sink_score(deck, &p->rows[ak_wrap(lane, panel->width)]);
        panel->sum[lane] = panel->largest[lane] == -INFINITY ? 0.0F : 1.0F;
    }
}

float ak_log_sum_exp(const ak_deck *deck, const ak_query_row *row, float largest, float sum)
{
    const attnkit_tensor *sinks = &deck->problem->args.sinks;
    if (ak_present(sinks) && largest == sink_score(deck, row))
        return ak_float_at(sinks, row->head) + logf(sum);
    return (float)(largest - ak_alibi_lift(&deck->plan->sequence, row)) + logf(sum);
}
