/* The checks on an attention call's options, memory and index tensors. */
#include <float.h>
#include <math.h>

#include "core/error.h"
#include "core/operands.h"
#include "ops/attention/problem.h"

static attnkit_status check_scale(ak_attention_problem *p)
{
    const attnkit_attention_args *args = &p->args;
    if (ak_is_zero(args->scale) && !args->has_scale) {
        p->scale = 1.0F / sqrtf((float)ak_max(args->q.shape[3], 1));
        return ATTNKIT_OK;
    }
    p->scale = args->invert_scale ? 1.0F / args->scale : args->scale;
    if (!isfinite(args->scale))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "scale: is %g; it must be finite", args->scale);
    if (!isfinite(p->scale))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "scale: is %g, which invert_scale cannot divide by",
                       args->scale);
    return ATTNKIT_OK;
}

static attnkit_status check_window(const char *name, int64_t *window)
{
    if (*window < 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is %" PRId64 "; it must be positive", name,
                       *window);
    /* No key is further than this from any query, and sums with it cannot overflow. */
    *window = ak_min(*window, 2 * ATTNKIT_MAX_Q_OFFSET);
    return ATTNKIT_OK;
}

static attnkit_status check_options(ak_attention_problem *p)
{
    attnkit_attention_args *args = &p->args;
    AK_TRY(check_scale(p));
    AK_TRY(check_window("window", &args->window));
    AK_TRY(check_window("window_ahead", &args->window_ahead));
    if (!ak_is_zero(args->softcap) && !(args->softcap >= FLT_MIN && args->softcap <= FLT_MAX))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "softcap: is %g; it must be finite and positive",
                       args->softcap);
    if (args->q_offset < -ATTNKIT_MAX_Q_OFFSET || args->q_offset > ATTNKIT_MAX_Q_OFFSET)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT, "q_offset: %" PRId64 " is past the limit of 2^60",
                       args->q_offset);
    if (ak_present(&args->q_offsets) && (args->q_offset || args->has_q_offset))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "q_offsets: cannot be combined with q_offset");
    return ATTNKIT_OK;
}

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
    const char *holder = "k holds";
    if (ak_present(&args->kv_starts)) {
        room = ak_index_at(&args->kv_starts, n + 1) - ak_index_at(&args->kv_starts, n);
        holder = "kv_starts gives it";
    } else if (ak_present(&args->page_table)) {
        room = ak_min(ak_size_mul(room, args->page_table.shape[1]), ATTNKIT_MAX_LENGTH);
        holder = "page_table holds";
    }
    const int64_t length = ak_index_at(&args->kv_lens, n);
    if (length < 0 || length > room)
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

static attnkit_status check_sequence(const ak_attention_problem *p, int64_t n)
{
    const attnkit_attention_args *args = &p->args;
    if (ak_present(&args->kv_lens))
        AK_TRY(check_length(args, n));
    const ak_sequence s = ak_sequence_at(p, n);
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
    AK_TRY(check_options(problem));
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
