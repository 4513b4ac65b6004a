/* The checks on an attention call's memory and index tensors. */
#include "core/error.h"
#include "core/operands.h"
#include "ops/attention/problem.h"

static attnkit_status check_memory(attnkit_attention_args *args)
{
    const ak_operand operands[] = {
        {.name = "q", .view = &args->q},
        {.name = "k", .view = &args->k},
        {.name = "v", .view = &args->v},
        {.name = "out", .view = &args->out, .is_output = true},
        {.name = "lse", .view = &args->lse, .is_output = true},
        {.name = "mask", .view = &args->mask},
        {.name = "kv_lens", .view = &args->kv_lens},
        {.name = "q_offsets", .view = &args->q_offsets},
        {.name = "alibi_slopes", .view = &args->alibi_slopes},
        {.name = "sinks", .view = &args->sinks},
        {.name = "q_starts", .view = &args->q_starts},
        {.name = "kv_starts", .view = &args->kv_starts},
        {.name = "page_table", .view = &args->page_table},
    };
    return ak_check_operands(operands, AK_COUNT_OF(operands));
}

static attnkit_status check_length(const attnkit_attention_args *args, int64_t n)
{
    int64_t room = args->k.shape[2];
    const char *holder = "k holds; if k and v are pools, page_table is missing";
    if (ak_present(&args->kv_starts)) {
        room = ak_index_at(&args->kv_starts, n + 1) - ak_index_at(&args->kv_starts, n);
        holder = "kv_starts gives it";
    } else if (ak_present(&args->page_table)) {
        room = ak_min(ak_size_mul(room, args->page_table.shape[1]), ATTNKIT_MAX_LENGTH);
        holder = "page_table holds";
    }
    const int64_t length = ak_index_at(&args->kv_lens, n);
    if (length < 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "kv_lens: entry %" PRId64 " is %" PRId64 ", out of range for a length", n,
                       length);
    if (length > room)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "kv_lens: entry %" PRId64 " is %" PRId64
                       ", out of the range 0 to the %" PRId64 " keys that %s",
                       n, length, room, holder);
    return ATTNKIT_OK;
}

static attnkit_status check_pages(const attnkit_attention_args *args, const ak_sequence *s)
{
    if (s->keys.begin >= s->keys.end || ak_attention_writes_nothing(args))
        return ATTNKIT_OK;
    const int64_t page_size = args->k.shape[2];
    const int64_t end = ak_ceil_div(s->keys.end, page_size);
    for (int64_t entry = s->keys.begin / page_size; entry < end; entry++) {
        const int64_t page = ak_page_at(&args->page_table, s->index, entry);
        if (page < 0 || page >= args->k.shape[0])
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "page_table: entry [%" PRId64 ",%" PRId64 "] is %" PRId64
                           ", out of range for a pool of %" PRId64 " pages",
                           s->index, entry, page, args->k.shape[0]);
    }
    return ATTNKIT_OK;
}

/* Whether moving a sequence's queries over its fewer keys changes the result. */
static bool position_matters(const attnkit_attention_args *args, int64_t q_len)
{
    return args->causal || ak_present(&args->alibi_slopes) ||
           (args->window && args->window < q_len) ||
           (args->window_ahead && args->window_ahead < q_len);
}

/* Queries that outnumber a given length of keys are probably padded. The default offset would
 * take the padding to be on the left, and nothing says that it is. With starts for both, and no
 * kv_lens, nothing is padded. */
static attnkit_status check_default_offset(const attnkit_attention_args *args, const ak_sequence *s)
{
    const bool has_lens = ak_present(&args->kv_lens);
    if (s->kv_len == 0 || s->kv_len >= s->q_len || args->has_q_offset ||
        ak_present(&args->q_offsets) || (!has_lens && ak_present(&args->q_starts)) ||
        !position_matters(args, s->q_len))
        return ATTNKIT_OK;
    return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                   "%s: sequence %" PRId64 " has %" PRId64 " keys for %" PRId64
                   " queries, whose positions are then ambiguous; set q_offset: 0 if they are "
                   "padded on the right, or each kv_len - q_len if on the left",
                   has_lens ? "kv_lens" : "kv_starts", s->index, s->kv_len, s->q_len);
}

static attnkit_status check_sequence(const ak_attention_problem *p, int64_t n)
{
    const attnkit_attention_args *args = &p->args;
    if (ak_present(&args->kv_lens))
        AK_TRY(check_length(args, n));
    const ak_sequence s = ak_sequence_at(p, n);
    AK_TRY(check_default_offset(args, &s));
    if (ak_present(&args->mask) && args->mask.shape[3] != 1 && args->mask.shape[3] < s.kv_len)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "mask: has %" PRId64 " columns, but sequence %" PRId64 " has %" PRId64
                       " keys",
                       args->mask.shape[3], n, s.kv_len);
    return ak_present(&args->page_table) ? check_pages(args, &s) : ATTNKIT_OK;
}

attnkit_status ak_attention_check_values(ak_attention_problem *problem)
{
    attnkit_attention_args *args = &problem->args;
    AK_TRY(check_memory(args));
    if (ak_present(&args->q_starts))
        AK_TRY(ak_check_starts("q_starts", &args->q_starts, args->q.shape[2], true));
    if (ak_present(&args->kv_starts))
        AK_TRY(ak_check_starts("kv_starts", &args->kv_starts, args->k.shape[2], false));
    if (ak_present(&args->q_offsets))
        AK_TRY(ak_check_indices("q_offsets", &args->q_offsets, -ATTNKIT_MAX_Q_OFFSET,
                                ATTNKIT_MAX_Q_OFFSET));
    if (ak_present(&args->kv_lens) || ak_present(&args->kv_starts))
        for (int64_t n = 0; n < problem->sequences; n++)
            AK_TRY(check_sequence(problem, n));
    return ATTNKIT_OK;
}
