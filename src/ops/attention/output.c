/* Writing a deck's results. */
#include "ops/attention/sinks.h"

static void store_output(const ak_deck *deck, const ak_deck_panel *p)
{
    const ak_totals_kernels *totals = deck->plan->products->totals;
    const attnkit_tensor *out = &deck->problem->args.out;
    const int64_t batch = deck->plan->sequence.batch;
    const int64_t pitch_in_place = ak_pitch_in_place(deck, p, out);
    if (pitch_in_place) {
        char *first = ak_address(out, batch, p->rows[0].head, p->rows[0].token);
        totals->normalise(&p->panel, (float *)first, pitch_in_place);
        return;
    }
    const ak_row_format format = ak_row_format_of(out);
    const int64_t pitch = ak_spread_pitch(format.width);
    char *targets[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < p->row_count; i++)
        targets[i] = ak_address(out, batch, p->rows[i].head, p->rows[i].token);
    totals->normalise(&p->panel, deck->staging, pitch);
    deck->kernels->row->store(targets, p->row_count, &format, deck->staging, pitch);
}

void ak_deck_store(const ak_deck *deck)
{
    const attnkit_tensor *lse = &deck->problem->args.lse;
    const int64_t batch = deck->plan->sequence.batch;
    for (const ak_deck_panel *p = deck->panels; p < deck->panels + deck->panel_count; p++) {
        store_output(deck, p);
        for (int64_t i = 0; ak_present(lse) && i < p->row_count; i++)
            *(float *)ak_address(lse, batch, p->rows[i].head, p->rows[i].token) =
                ak_log_sum_exp(deck, &p->rows[i], p->panel.largest[i], p->panel.sum[i]);
    }
}
