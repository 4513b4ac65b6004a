/* The checks on an attention call that need only dtypes and shapes. */
#include <stdio.h>

#include "core/args.h"
#include "core/divide.h"
#include "core/error.h"
#include "core/heads.h"
#include "ops/attention/problem.h"

_Static_assert(sizeof(attnkit_attention_args) == 8 + 13 * sizeof(attnkit_tensor) + 48,
               "the struct must have no implicit padding");

enum { BATCH, HEADS, TOKENS, SIZE };

static attnkit_status check_same(const char *name, const char *what, int64_t size,
                                 const char *other_name, int64_t other_size)
{
    if (size != other_size)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: %s %" PRId64 " differs from %s's %" PRId64, name,
                       what, size, other_name, other_size);
    return ATTNKIT_OK;
}

static attnkit_status check_divides(const char *name, const char *what, int64_t size, int64_t whole)
{
    if (size != whole && size != 1 && (size == 0 || ak_quotient(whole, size) * size != whole))
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "%s: %s %" PRId64 " does not divide the output's %" PRId64, name, what, size,
                       whole);
    return ATTNKIT_OK;
}

/* The size that several broadcast to. An empty axis wins over 1, as in NumPy. */
static int64_t broadcast(int64_t a, int64_t b, int64_t c)
{
    const int64_t largest = ak_max(a, ak_max(b, c));
    return largest > 1 ? largest : ak_min(a, ak_min(b, c));
}

static int64_t least_common_multiple(int64_t a, int64_t b)
{
    return ak_quotient(a, ak_gcd(a, b)) * b;
}

static attnkit_status check_heads(ak_attention_problem *p)
{
    const int64_t q_heads = p->args.q.shape[HEADS];
    const int64_t k_heads = p->args.k.shape[HEADS];
    const int64_t v_heads = p->args.v.shape[HEADS];
    const bool tiled = p->args.head_mapping == ATTNKIT_HEADS_TILED;
    p->heads = tiled && q_heads > 0 ? ak_max(q_heads, ak_max(k_heads, v_heads)) : q_heads;
    if (!tiled)
        AK_TRY(check_same("v", "head count", v_heads, "k", k_heads));
    AK_TRY(check_divides("q", "head count", q_heads, p->heads));
    AK_TRY(check_divides("k", "head count", k_heads, p->heads));
    AK_TRY(check_divides("v", "head count", v_heads, p->heads));

    p->groups = p->heads == 0 ? 0 : tiled ? least_common_multiple(k_heads, v_heads) : k_heads;
    p->group_size = p->groups == 0 ? 0 : ak_quotient(p->heads, p->groups);
    p->group_step = tiled ? 1 : p->group_size;
    p->member_step = tiled ? p->groups : 1;
    return ATTNKIT_OK;
}

static attnkit_status check_batch(const ak_attention_problem *p, const char *name, int64_t batch)
{
    if (p->args.head_mapping == ATTNKIT_HEADS_TILED)
        return check_divides(name, "batch", batch, p->sequences);
    if (batch != 1 && batch != p->sequences)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "%s: batch %" PRId64 " is neither 1 nor the %" PRId64 " sequences", name,
                       batch, p->sequences);
    return ATTNKIT_OK;
}

static attnkit_status check_paged(const ak_attention_problem *p)
{
    const attnkit_attention_args *args = &p->args;
    if (ak_present(&args->kv_starts))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "page_table: cannot be combined with kv_starts");
    if (!ak_present(&args->kv_lens))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "kv_lens: is required with page_table");
    AK_TRY(ak_check_form("page_table", &args->page_table, AK_INDICES, 2));
    AK_TRY(ak_check_shape("page_table", &args->page_table, 2,
                          (int64_t[]){p->sequences, args->page_table.shape[1]}));
    return check_same("v", "page count", args->v.shape[BATCH], "k", args->k.shape[BATCH]);
}

static attnkit_status check_sequences(ak_attention_problem *p)
{
    const attnkit_attention_args *args = &p->args;
    const bool batched_keys = !ak_present(&args->page_table) && !ak_present(&args->kv_starts);
    p->sequences = args->q.shape[BATCH];
    if (ak_present(&args->q_starts))
        AK_TRY(ak_count_ragged_sequences(&args->q_starts, "q", p->sequences, &p->sequences));
    else if (batched_keys)
        p->sequences = broadcast(p->sequences, args->k.shape[BATCH], args->v.shape[BATCH]);

    if (ak_present(&args->page_table))
        return check_paged(p);
    if (ak_present(&args->kv_starts)) {
        AK_TRY(ak_check_packed("k", args->k.shape[BATCH], "kv_starts"));
        return ak_check_packed("v", args->v.shape[BATCH], "kv_starts");
    }
    AK_TRY(check_batch(p, "q", args->q.shape[BATCH]));
    AK_TRY(check_batch(p, "k", args->k.shape[BATCH]));
    return check_batch(p, "v", args->v.shape[BATCH]);
}

static attnkit_status check_optional(const char *name, const attnkit_tensor *t, uint32_t dtypes,
                                     int32_t rank, const int64_t *shape)
{
    if (!ak_present(t))
        return ATTNKIT_OK;
    AK_TRY(ak_check_form(name, t, dtypes, rank));
    return ak_check_shape(name, t, rank, shape);
}

static attnkit_status check_sequence_counts(ak_attention_problem *p)
{
    const attnkit_attention_args *args = &p->args;
    AK_TRY(check_sequences(p));
    AK_TRY(check_optional("kv_lens", &args->kv_lens, AK_INDICES, 1, &p->sequences));
    AK_TRY(check_optional("q_offsets", &args->q_offsets, AK_INDICES, 1, &p->sequences));
    return check_optional("kv_starts", &args->kv_starts, AK_INDICES, 1,
                          &(int64_t){p->sequences + 1});
}

/* How many sequences the keys' index tensors describe, or `otherwise` if there are none. */
static int64_t sequences_listed(const attnkit_attention_args *args, int64_t otherwise)
{
    if (ak_present(&args->page_table))
        return args->page_table.shape[0];
    if (ak_present(&args->kv_starts))
        return ak_max(args->kv_starts.shape[0], 1) - 1;
    return ak_present(&args->kv_lens) ? args->kv_lens.shape[0] : otherwise;
}

/* Arguments disagree on the number of sequences. Adds the likely causes to that message. */
static attnkit_status suggest_missing_argument(const attnkit_attention_args *args)
{
    const int64_t q_batch = args->q.shape[BATCH];
    const int64_t k_batch = args->k.shape[BATCH];
    const bool may_be_pool = !ak_present(&args->page_table) && !ak_present(&args->kv_starts) &&
                             k_batch > 1 && k_batch != q_batch &&
                             k_batch != sequences_listed(args, q_batch);
    const bool may_be_ragged =
        !ak_present(&args->q_starts) && q_batch == 1 && sequences_listed(args, k_batch) > 1;
    char cause[AK_MESSAGE_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", attnkit_last_error());
    return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s%s%s", cause,
                   may_be_pool ? "; if k and v are pools, page_table is missing" : "",
                   may_be_ragged ? "; if q holds several sequences, q_starts is missing" : "");
}

/* Elsewhere a mask with fewer entries is likely meant for another axis, or for each KV head. */
static attnkit_status check_mask_axis(const attnkit_attention_args *args, int32_t axis,
                                      const char *what, const char *advice)
{
    const int64_t size = args->mask.shape[axis];
    const int64_t whole = args->out.shape[axis];
    if (args->head_mapping == ATTNKIT_HEADS_TILED)
        return check_divides("mask", what, size, whole);
    if (size != 1 && size != whole)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "mask: %s %" PRId64 " is neither 1 nor the output's %" PRId64
                       "; %s. Only the tiled head_mapping indexes a mask modulo",
                       what, size, whole, advice);
    return ATTNKIT_OK;
}

static attnkit_status check_mask(attnkit_attention_args *args)
{
    attnkit_tensor *mask = &args->mask;
    AK_TRY(ak_check_form("mask", mask, AK_FLOATS | AK_BOOLS, AK_ANY_RANK));
    if (mask->rank > 4)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "mask: rank is %" PRId32 "; expected at most 4",
                       mask->rank);
    for (int32_t axis = 3, given = mask->rank - 1; axis >= 0; axis--, given--) {
        mask->shape[axis] = given >= 0 ? mask->shape[given] : 1;
        mask->strides[axis] = given >= 0 ? mask->strides[given] : 0;
    }
    mask->rank = 4;

    AK_TRY(check_mask_axis(args, BATCH, "batch", "repeat it for each sequence"));
    AK_TRY(check_mask_axis(args, HEADS, "head count",
                           "give a mask per sequence as [B,1,Lq,Lk], or repeat it for each head"));
    if (mask->shape[2] != 1)
        AK_TRY(check_same("mask", "query count", mask->shape[2], "q", args->q.shape[TOKENS]));
    /* Ragged and paged keys have no common count, so each length is checked against the mask. */
    if (mask->shape[3] != 1 && !ak_present(&args->kv_starts) && !ak_present(&args->page_table))
        AK_TRY(check_same("mask", "key count", mask->shape[3], "k", args->k.shape[TOKENS]));
    return ATTNKIT_OK;
}

attnkit_status ak_attention_check_shapes(const attnkit_attention_args *given,
                                         ak_attention_problem *problem)
{
    attnkit_attention_args *args = &problem->args;
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(ak_check_reserved(args->reserved, sizeof args->reserved));
    AK_TRY(ak_check_heads_form("q", &args->q, AK_FLOATS));
    AK_TRY(ak_check_heads_form("k", &args->k, AK_CACHE_DTYPES));
    AK_TRY(ak_check_heads_form("v", &args->v, AK_CACHE_DTYPES));
    AK_TRY(check_same("k", "head size", args->k.shape[SIZE], "q", args->q.shape[SIZE]));
    AK_TRY(check_same("v", ak_present(&args->page_table) ? "page size" : "key count",
                      args->v.shape[TOKENS], "k", args->k.shape[TOKENS]));
    AK_TRY(ak_check_head_mapping(args->head_mapping));
    AK_TRY(check_heads(problem));
    const attnkit_status status = check_sequence_counts(problem);
    if (status != ATTNKIT_OK)
        return status == ATTNKIT_ERROR_SHAPE ? suggest_missing_argument(args) : status;

    const int64_t out_shape[] = {ak_present(&args->q_starts) ? 1 : problem->sequences,
                                 problem->heads, args->q.shape[TOKENS], args->v.shape[SIZE]};
    AK_TRY(ak_check_form("out", &args->out, AK_FLOATS, 4));
    if (ak_check_shape("out", &args->out, 4, out_shape) != ATTNKIT_OK)
        return args->out.shape[BATCH] == out_shape[BATCH] ? ATTNKIT_ERROR_SHAPE
                                                          : suggest_missing_argument(args);
    AK_TRY(check_optional("lse", &args->lse, AK_F32_ONLY, 3, out_shape));
    AK_TRY(check_optional("alibi_slopes", &args->alibi_slopes, AK_FLOATS, 1, &problem->heads));
    AK_TRY(check_optional("sinks", &args->sinks, AK_FLOATS, 1, &problem->heads));
    return ak_present(&args->mask) ? check_mask(args) : ATTNKIT_OK;
}
