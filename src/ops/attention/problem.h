/* A checked attention call, and the geometry of its sequences. */
#ifndef AK_OPS_ATTENTION_PROBLEM_H
#define AK_OPS_ATTENTION_PROBLEM_H

#include "attnkit/attention.h"
#include "core/descriptor.h"
#include "core/tensor.h"

typedef struct {
    attnkit_attention_args args; /* with tidied views, and a mask of rank 4 */
    int64_t sequences, heads;
    /* A group is the heads that read the same keys and values. Member m of group g is head
     * g * group_step + m * member_step, and reads K and V head g modulo their head counts. */
    int64_t groups, group_size, group_step, member_step;
    float scale;
    ak_precision precision;
} ak_attention_problem;

/* Reads the caller's struct and checks all that the shapes alone decide. */
attnkit_status ak_attention_check_shapes(const attnkit_attention_args *given,
                                         ak_attention_problem *problem);

/* Checks the scalar options, and sets `scale` and `precision`. */
attnkit_status ak_attention_check_options(ak_attention_problem *problem);

/* Checks the rest: memory, and the contents of the index tensors. */
attnkit_status ak_attention_check_values(ak_attention_problem *problem);

static inline int64_t ak_head_of(const ak_attention_problem *p, int64_t group, int64_t member)
{
    return group * p->group_step + member * p->member_step;
}

static inline bool ak_attention_writes_nothing(const attnkit_attention_args *args)
{
    return ak_is_empty(&args->out) && (!ak_present(&args->lse) || ak_is_empty(&args->lse));
}

typedef struct {
    int64_t begin, end;
} ak_range;

static inline ak_range ak_intersect(ak_range a, ak_range b)
{
    return (ak_range){ak_max(a.begin, b.begin), ak_min(a.end, b.end)};
}

static inline bool ak_contains(ak_range range, int64_t index)
{
    return index >= range.begin && index < range.end;
}

/* The least range that holds `a`, and `b` unless that is empty. */
static inline ak_range ak_enclose(ak_range a, ak_range b)
{
    return b.begin < b.end ? (ak_range){ak_min(a.begin, b.begin), ak_max(a.end, b.end)} : a;
}

typedef struct {
    int64_t index;
    int64_t batch; /* in out: 0 with ragged queries */
    int64_t q_start, q_len, kv_start, kv_len, q_offset;
    ak_range keys; /* those that some query sees by position; no others are read */
} ak_sequence;

/* The keys that a query at `position` sees, mask apart. Both ends rise with the position. */
static inline ak_range ak_visible_keys(const attnkit_attention_args *args, int64_t kv_len,
                                       int64_t position)
{
    const int64_t ahead = args->causal ? 1 : args->window_ahead;
    return (ak_range){args->window ? ak_clamp(position - args->window + 1, 0, kv_len) : 0,
                      ahead ? ak_clamp(position + ahead, 0, kv_len) : kv_len};
}

static inline ak_sequence ak_sequence_at(const ak_attention_problem *problem, int64_t n)
{
    const attnkit_attention_args *args = &problem->args;
    ak_sequence s = {.index = n, .batch = n, .q_len = args->q.shape[2], .kv_len = args->k.shape[2]};
    if (ak_present(&args->q_starts)) {
        s.batch = 0;
        s.q_start = ak_index_at(&args->q_starts, n);
        s.q_len = ak_index_at(&args->q_starts, n + 1) - s.q_start;
    }
    if (ak_present(&args->kv_starts)) {
        s.kv_start = ak_index_at(&args->kv_starts, n);
        s.kv_len = ak_index_at(&args->kv_starts, n + 1) - s.kv_start;
    }
    if (ak_present(&args->kv_lens))
        s.kv_len = ak_index_at(&args->kv_lens, n);

    if (ak_present(&args->q_offsets))
        s.q_offset = ak_index_at(&args->q_offsets, n);
    else
        s.q_offset = args->has_q_offset ? args->q_offset : s.kv_len - s.q_len;
    if (s.q_len > 0)
        s.keys = (ak_range){ak_visible_keys(args, s.kv_len, s.q_offset).begin,
                            ak_visible_keys(args, s.kv_len, s.q_offset + s.q_len - 1).end};
    return s;
}

/* index % count, without the division when nothing wraps or the axis broadcasts. */
static inline int64_t ak_wrap(int64_t index, int64_t count)
{
    return index < count ? index : count == 1 ? 0 : index % count;
}

static inline int64_t ak_page_at(const attnkit_tensor *page_table, int64_t sequence, int64_t entry)
{
    return ak_load_index(page_table->dtype, ak_address(page_table, sequence, entry, 0));
}

#endif
