#include "ops/attention/weigh.h"

#include "ops/attention/alibi.h"
#include "ops/attention/mask.h"
#include "ops/attention/state.h"

static void hide_by_position(const ak_deck *deck, const ak_deck_panel *p, ak_range keys,
                             const ak_score_tile *scores)
{
    float begins[AK_MAX_PANEL_WIDTH];
    float ends[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < scores->width; i++) {
        const ak_range seen =
            ak_visible_keys(&deck->problem->args, deck->plan->sequence.kv_len, p->rows[i].position);
        begins[i] = (float)(seen.begin - keys.begin);
        ends[i] = (float)(seen.end - keys.begin);
    }
    deck->kernels->attention->hide_outside(scores, begins, ends);
}

void ak_weigh_scores(const ak_deck *deck, ak_deck_panel *p, ak_range keys, bool masked,
                     const ak_score_tile *scores, float *rescale)
{
    const attnkit_attention_args *args = &deck->problem->args;
    const ak_attention_kernels *kernels = deck->kernels->attention;
    ak_count_block(deck, p);
    if (args->softcap != 0.0F)
        kernels->soft_cap(scores, args->softcap);
    if (ak_present(&args->alibi_slopes))
        ak_add_alibi(deck, p, keys, scores);
    if (masked)
        ak_apply_mask(deck, p, keys, scores);
    if (keys.begin < p->seen_by_all.begin || keys.end > p->seen_by_all.end)
        hide_by_position(deck, p, keys, scores);
    if (deck->problem->precision == AK_PRECISION_F32)
        kernels->weigh(&p->panel, scores, rescale);
    else
        kernels->weigh_roughly(&p->panel, scores, rescale);
}
