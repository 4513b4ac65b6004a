#include "ops/attention/state.h"

#include <math.h>

#include "ops/attention/sinks.h"

/* A panel's state is its `largest`, `sum` and `totals` in a row. Its settled one is laid out alike.
 */
typedef struct {
    int64_t per_lane, end;
} state_layout;

static state_layout layout_of(const ak_deck *deck, const ak_panel *panel)
{
    const int64_t lanes = deck->kernels->attention->lanes;
    return (state_layout){ak_max(panel->width, lanes),
                          ak_state_floats(lanes, panel->width, panel->value_size)};
}

static void bind_state(ak_panel *panel, state_layout at, float *state)
{
    panel->largest = state;
    panel->sum = state + at.per_lane;
    panel->totals = state + 2 * at.per_lane;
}

ak_panel ak_panel_at(const ak_deck *deck, const ak_deck_panel *p, float *state)
{
    ak_panel panel = p->panel;
    bind_state(&panel, layout_of(deck, &panel), state + p->state_offset);
    return panel;
}

static void clear_sums(const ak_panel *panel, state_layout at)
{
    memset(panel->sum, 0, (size_t)ak_float_bytes(at.end - at.per_lane));
}

void ak_deck_reset(const ak_deck *deck, float *state, int64_t segment)
{
    for (ak_deck_panel *p = deck->panels; p < deck->panels + deck->panel_count; p++) {
        const state_layout at = layout_of(deck, &p->panel);
        p->blocks = 0;
        bind_state(&p->panel, at, state + p->state_offset);
        if (!ak_takes_part_in(deck, p, segment))
            continue;
        clear_sums(&p->panel, at);
        for (int64_t lane = 0; lane < at.per_lane; lane++)
            p->panel.largest[lane] = -INFINITY;
        if (segment == 0 && ak_present(&deck->problem->args.sinks))
            ak_start_from_sinks(deck, p);
    }
}

void ak_settle_panel(const ak_deck *deck, const ak_deck_panel *p)
{
    const ak_panel *panel = &p->panel;
    const state_layout at = layout_of(deck, panel);
    double *largest = deck->settled + p->state_offset;
    double *sum = largest + at.per_lane;
    if (p->blocks == AK_UNSETTLED_BLOCKS) { /* for the first time */
        for (int64_t i = 0; i < at.end; i++)
            largest[i] = panel->largest[i];
    } else {
        double shares[AK_MAX_PANEL_WIDTH];
        for (int64_t lane = 0; lane < at.per_lane; lane++) {
            const double now = panel->largest[lane];
            shares[lane] = largest[lane] == now ? 1 : exp(largest[lane] - now);
            largest[lane] = now;
            sum[lane] = sum[lane] * shares[lane] + panel->sum[lane];
        }
        deck->plan->products->totals->settle(panel, sum + at.per_lane, shares);
    }
    clear_sums(panel, at);
}

void ak_deck_restore(const ak_deck *deck)
{
    for (const ak_deck_panel *p = deck->panels; p < deck->panels + deck->panel_count; p++) {
        if (p->blocks <= AK_UNSETTLED_BLOCKS)
            continue;
        ak_settle_panel(deck, p);
        const double *settled = deck->settled + p->state_offset;
        const int64_t count = layout_of(deck, &p->panel).end;
        for (int64_t i = 0; i < count; i++)
            p->panel.largest[i] = (float)settled[i];
    }
}

void ak_deck_merge(const ak_deck *deck, float *whole, float *part, int64_t segment)
{
    for (ak_deck_panel *p = deck->panels; p < deck->panels + deck->panel_count; p++) {
        const ak_panel other = ak_panel_at(deck, p, part);
        p->panel = ak_panel_at(deck, p, whole);
        if (ak_takes_part_in(deck, p, segment))
            deck->kernels->attention->merge(&p->panel, &other, deck->plan->products->totals);
    }
}
