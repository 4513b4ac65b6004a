#include "ops/attention/plan.h"

#include "core/divide.h"
#include "ops/attention/schedule.h"
#include "ops/attention/segments.h"

enum {
    /* Multiply-adds that take as long as one score's softmax, and as setting up one row. */
    SOFTMAX_WORK = 32,
    ROW_WORK = 2048,
    /* And as reading a byte, for one core alone. */
    LONE_BYTE_WORK = 5,
};

static const ak_attention_products *pick_products(const ak_kernels *kernels, ak_precision precision,
                                                  const ak_attention_shape *shape)
{
    for (const ak_attention_products *const *each = kernels->attention->ranked;; each++)
        if (ak_descriptor_fits(&(*each)->head, &kernels->cpu, precision) &&
            (!(*each)->suits || (*each)->suits(shape)))
            return *each;
}

static void estimate_work(const ak_lot *lot, ak_sequence_plan *plan)
{
    const attnkit_attention_args *args = &lot->problem->args;
    const ak_sequence *s = &plan->sequence;
    int64_t sampled = 0;
    plan->most_keys = 0;
    const int64_t samples = s->q_len > 1 ? 3 : 1;
    for (int64_t i = 0; i < samples; i++) {
        const ak_range seen =
            ak_visible_keys(args, s->kv_len, s->q_offset + (s->q_len - 1) * i / 2);
        sampled += seen.end - seen.begin;
        plan->most_keys = ak_max(plan->most_keys, seen.end - seen.begin);
    }
    plan->mean_keys = (double)sampled * (samples > 1 ? 1.0 / 3 : 1);
    const int64_t key_work = args->k.shape[3] + args->v.shape[3] + SOFTMAX_WORK;
    const double arithmetic = (double)plan->rows * (plan->mean_keys * (double)key_work + ROW_WORK);
    const double bytes =
        (double)((s->keys.end - s->keys.begin) * (ak_row_bytes(&args->k) + ak_row_bytes(&args->v)));
    plan->group_work = arithmetic + bytes * AK_WORK_PER_BYTE;
    plan->is_large =
        (double)lot->problem->groups * (arithmetic + bytes * LONE_BYTE_WORK) >= lot->large_work;
}

static void plan_arithmetic(const ak_lot *lot, ak_sequence_plan *plan, int64_t n)
{
    const attnkit_attention_args *args = &lot->problem->args;
    const bool masked = ak_present(&args->mask);
    plan->sequence = ak_sequence_at(lot->problem, n);
    plan->rows = plan->sequence.q_len * lot->problem->group_size;
    const ak_attention_shape shape = {plan->rows,    args->k.shape[3], args->v.shape[3],
                                      args->k.dtype, args->v.dtype,    lot->kernels->cpu};
    plan->products = pick_products(lot->kernels, lot->problem->precision, &shape);
    plan->panels = ak_parts_of(plan->rows, plan->products->width);
    plan->panels += ak_panel_start(plan, plan->panels) < plan->rows;
    /* Short blocks let a mask hide more of them whole. */
    plan->block_keys = masked ? AK_KEY_BLOCK : plan->products->block_keys;
    estimate_work(lot, plan);
    ak_cut_into_segments(plan, lot->problem->groups);
}

int64_t ak_plan_lot(const ak_call *call, ak_lot *lot, int64_t first)
{
    const int64_t groups = lot->problem->groups;
    double work = 0;
    int64_t next = first;
    lot->plan_count = 0;
    while (next < lot->problem->sequences && lot->plan_count < AK_LOT_SEQUENCES) {
        ak_sequence_plan *plan = &lot->plans[lot->plan_count];
        plan_arithmetic(lot, plan, next++);
        if (plan->rows == 0)
            continue;
        lot->plan_count++;
        work += (double)groups * plan->group_work;
        if (plan->group_work > lot->main_work) {
            lot->main_kernel = plan->products->head.name;
            lot->main_work = plan->group_work;
        }
    }
    lot->workers = ak_workers_for(call, ak_whole_work(work));
    ak_schedule_lot(lot, work);
    return next;
}
