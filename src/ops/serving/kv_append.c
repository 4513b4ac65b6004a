/* kv_append. Tasks share out the slots, not the tokens, and each goes through the tokens in order.
 * So a slot that repeats keeps its last token on any number of threads, with no table of slots. */
#include "attnkit/serving.h"
#include "core/args.h"
#include "core/divide.h"
#include "core/error.h"
#include "core/operands.h"
#include "dispatch/call.h"
#include "dispatch/float_mode.h"
#include "ops/layout/blocks.h"
#include "ops/layout/grid_copy.h"

_Static_assert(sizeof(attnkit_kv_append_args) == 8 + 5 * sizeof(attnkit_tensor), "padding");

enum {
    SLOT_RUN = 16, /* neighbouring slots with one owner, so that tasks rarely share a line */
    SHARES_PER_WORKER = 2,
};

typedef struct {
    const ak_kernels *kernels;
    const attnkit_kv_append_args *args;
    int64_t shares; /* tasks per cache */
} append_job;

static attnkit_status check_pair(const char *cache_name, const attnkit_tensor *cache,
                                 const char *name, const attnkit_tensor *rows, int64_t tokens)
{
    AK_TRY(ak_check_form(cache_name, cache, AK_CACHE_DTYPES, 4));
    AK_TRY(ak_check_form(name, rows, AK_FLOATS | 1U << cache->dtype, 4));
    if (rows->shape[0] > 1)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "%s: shape is %s, but the batch folds into the tokens: pass [1,%" PRId64
                       ",%" PRId64 ",%" PRId64 "], one sequence after another, and a slot for each",
                       name, ak_format_shape(4, rows->shape).text, rows->shape[1],
                       rows->shape[0] * rows->shape[2], rows->shape[3]);
    return ak_check_shape(name, rows, 4, (int64_t[]){1, cache->shape[1], tokens, cache->shape[3]});
}

static attnkit_status check_slots(const attnkit_tensor *slots, const attnkit_tensor *cache)
{
    for (int64_t t = 0; t < slots->shape[0]; t++)
        if (ak_index_at(slots, t) >= cache->shape[0] * cache->shape[2])
            return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                           "slots: entry %" PRId64 " is %" PRId64
                           ", out of the range of the cache's %" PRId64 " pages of %" PRId64,
                           t, ak_index_at(slots, t), cache->shape[0], cache->shape[2]);
    return ATTNKIT_OK;
}

static attnkit_status check_shapes(attnkit_kv_append_args *args, const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(ak_check_form("slots", &args->slots, AK_INDICES, 1));
    const int64_t tokens = args->slots.shape[0];
    AK_TRY(check_pair("k_cache", &args->k_cache, "k", &args->k, tokens));
    if (ak_present(&args->v_cache) || ak_present(&args->v)) {
        const int64_t *pool = args->k_cache.shape;
        AK_TRY(check_pair("v_cache", &args->v_cache, "v", &args->v, tokens));
        AK_TRY(ak_check_shape("v_cache", &args->v_cache, 4,
                              (int64_t[]){pool[0], pool[1], pool[2], args->v.shape[3]}));
    }
    return ATTNKIT_OK;
}

static attnkit_status check_memory(attnkit_kv_append_args *args)
{
    const ak_operand operands[] = {{"k_cache", &args->k_cache, true, NULL},
                                   {"v_cache", &args->v_cache, true, NULL},
                                   {"k", &args->k, false, NULL},
                                   {"v", &args->v, false, NULL},
                                   {"slots", &args->slots, false, NULL}};
    AK_TRY(ak_check_operands(operands, AK_COUNT_OF(operands)));
    return check_slots(&args->slots, &args->k_cache);
}

static void write_rows(const ak_kernels *kernels, const ak_grid *out, const ak_grid *x,
                       int64_t rows, int64_t columns)
{
    if (!ak_is_quantised(out->dtype) || out->dtype == x->dtype)
        ak_copy_grid(kernels->layout, out, x, NULL, rows, columns);
    else
        ak_encode_grid(kernels, out, x, rows, columns);
}

/* Writes `run` tokens to neighbouring slots of one page, by heads or by tokens: the longer. */
static void write_run(const ak_kernels *kernels, const attnkit_tensor *cache,
                      const attnkit_tensor *rows, int64_t token, int64_t slot, int64_t run)
{
    const int64_t heads = cache->shape[1];
    const int32_t row_axis = run >= heads ? 2 : 1;
    const int32_t loop_axis = 3 - row_axis;
    const int64_t page = ak_quotient(slot, cache->shape[2]);
    char *to = ak_address(cache, page, 0, slot - page * cache->shape[2]);
    char *from = ak_address(rows, 0, 0, token);
    for (int64_t i = 0; i < ak_min(run, heads); i++) {
        const ak_grid out = ak_grid_of(cache, to + i * cache->strides[loop_axis], row_axis);
        const ak_grid x = ak_grid_of(rows, from + i * rows->strides[loop_axis], row_axis);
        write_rows(kernels, &out, &x, ak_max(run, heads), ak_axis_elements(cache, 3));
    }
}

/* Multiplying by 2^32 over the golden ratio spreads runs evenly, whatever their spacing. */
static int64_t share_of(int64_t slot, int64_t shares)
{
    const uint32_t scattered = (uint32_t)(slot / SLOT_RUN) * 0x9E3779B9U;
    return (int64_t)scattered * shares >> 32;
}

static void append_share(void *opaque, int64_t task, int32_t worker)
{
    (void)worker;
    const append_job *job = opaque;
    const attnkit_kv_append_args *args = job->args;
    const attnkit_tensor *cache = task < job->shares ? &args->k_cache : &args->v_cache;
    const attnkit_tensor *rows = task < job->shares ? &args->k : &args->v;
    const int64_t share = task < job->shares ? task : task - job->shares;
    if (ak_is_empty(rows))
        return;
    ak_set_float_mode(AK_SUBNORMAL_FLOAT_MODE);
    for (int64_t token = 0, run; token < rows->shape[2]; token += run) {
        const int64_t slot = ak_index_at(&args->slots, token);
        run = 1;
        if (slot < 0 || share_of(slot, job->shares) != share)
            continue;
        const int64_t page_end = (ak_quotient(slot, cache->shape[2]) + 1) * cache->shape[2];
        const int64_t room = ak_min(SLOT_RUN - slot % SLOT_RUN, page_end - slot);
        run = ak_consecutive_indices(&args->slots, token, ak_min(room, rows->shape[2] - token));
        write_run(job->kernels, cache, rows, token, slot, run);
    }
    ak_set_float_mode(AK_KERNEL_FLOAT_MODE);
}

static int64_t work_of(const attnkit_tensor *cache, const attnkit_tensor *rows)
{
    const int64_t written = ak_is_quantised(cache->dtype)
                                ? AK_ENCODE_WORK
                                : AK_WORK_PER_BYTE * ak_element_bytes(cache->dtype);
    return ak_size_mul(rows->shape[1] * rows->shape[2] * rows->shape[3],
                       written + AK_WORK_PER_BYTE * (int64_t)sizeof(float));
}

static attnkit_status run_kv_append(const ak_call *call, const void *given)
{
    attnkit_kv_append_args args;
    AK_TRY(check_shapes(&args, given));
    AK_TRY(check_memory(&args));
    ak_note_kernel(call->kernels->names.serving);
    const bool has_v = ak_present(&args.v);
    const int32_t workers =
        ak_workers_for(call, ak_size_add(work_of(&args.k_cache, &args.k),
                                         has_v ? work_of(&args.v_cache, &args.v) : 0));
    append_job job = {call->kernels, &args, workers > 1 ? SHARES_PER_WORKER * workers : 1};
    ak_parallel_for(call, workers, append_share, &job, (1 + has_v) * job.shares);
    return ATTNKIT_OK;
}

attnkit_status attnkit_kv_append(attnkit_context *context, const attnkit_kv_append_args *args)
{
    return ak_call_run(context, run_kv_append, args);
}

attnkit_status attnkit_kv_append_supported(const attnkit_context *context,
                                           const attnkit_kv_append_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_shapes(&(attnkit_kv_append_args){0}, args);
}
