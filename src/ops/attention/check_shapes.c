/* The checks on an attention call that need only dtypes and shapes. */
#include "core/args.h"
#include "core/divide.h"
#include "core/error.h"
#include "core/heads.h"
#include "ops/attention/problem.h"

_Static_assert(sizeof(attnkit_attention_args) == 8 + 13 * sizeof(attnkit_tensor) + 40,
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
    int64_t divisor = a;
    for (int64_t rest = b; rest != 0;) {
        const int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return a / divisor * b;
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

    AK_TRY(check_divides("mask", "batch", mask->shape[BATCH], args->out.shape[BATCH]));
    AK_TRY(check_divides("mask", "head count", mask->shape[HEADS], args->out.shape[HEADS]));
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
    AK_TRY(ak_check_heads_form("q", &args->q, AK_FLOATS));
    AK_TRY(ak_check_heads_form("k", &args->k, AK_CACHE_DTYPES));
    AK_TRY(ak_check_heads_form("v", &args->v, AK_CACHE_DTYPES));
    AK_TRY(check_same("k", "head size", args->k.shape[SIZE], "q", args->q.shape[SIZE]));
    AK_TRY(check_same("v", ak_present(&args->page_table) ? "page size" : "key count",
                      args->v.shape[TOKENS], "k", args->k.shape[TOKENS]));
    AK_TRY(ak_check_head_mapping(args->head_mapping));
    AK_TRY(check_heads(problem));
    AK_TRY(check_sequences(problem));

    const int64_t sequences = problem->sequences;
    const int64_t out_shape[] = {ak_present(&args->q_starts) ? 1 : sequences, problem->heads,
                                 args->q.shape[TOKENS], args->v.shape[SIZE]};
    AK_TRY(ak_check_form("out", &args->out, AK_FLOATS, 4));
    AK_TRY(ak_check_shape("out", &args->out, 4, out_shape));
    AK_TRY(check_optional("lse", &args->lse, AK_F32_ONLY, 3, out_shape));
    AK_TRY(check_optional("kv_lens", &args->kv_lens, AK_INDICES, 1, &sequences));
    AK_TRY(check_optional("q_offsets", &args->q_offsets, AK_INDICES, 1, &sequences));
    AK_TRY(check_optional("kv_starts", &args->kv_starts, AK_INDICES, 1, &(int64_t){sequences + 1}));
    AK_TRY(check_optional("alibi_slopes", &args->alibi_slopes, AK_FLOATS, 1, &problem->heads));
    AK_TRY(check_optional("sinks", &args->sinks, AK_FLOATS, 1, &problem->heads));
    return ak_present(&args->mask) ? check_mask(args) : ATTNKIT_OK;
}
