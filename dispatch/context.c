#include "dispatch/context.h"

#include <stdlib.h>

#include "core/args.h"
#include "core/error.h"
#include "dispatch/defaults.h"
#include "dispatch/isa.h"

_Static_assert(sizeof(attnkit_context) + AK_CACHE_LINE <= ATTNKIT_CONTEXT_BYTES,
               "a context must fit the memory that callers were told to reserve");

/* About 4 microseconds: a few times what handing work to a spinning OpenMP thread costs. */
enum { MIN_WORK_PER_THREAD = 150000 };

static attnkit_status choose_executor(const attnkit_context_options *options, ak_executor *executor)
{
    *executor = (ak_executor){options->threads, options->parallel_for, options->user_data,
                              MIN_WORK_PER_THREAD, AK_LARGE_WORK_PER_LANE};
    AK_TRY(ak_check_threads(options->threads));
    if (options->threads == 0 && options->parallel_for)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "threads: is 0; with parallel_for it must be the number of workers");
    return options->threads == 0 ? ak_default_threads(&executor->threads) : ATTNKIT_OK;
}

static attnkit_status choose_kernels(const attnkit_context_options *options, ak_kernels *kernels)
{
    const ak_kernels *table = ak_kernels_for(options->isa);
    if (options->isa == ATTNKIT_ISA_DEFAULT)
        AK_TRY(ak_default_kernels(&table));
    if (!table)
        return AK_FAIL(ATTNKIT_ERROR_UNSUPPORTED,
                       "isa: %s (%" PRId32 ") cannot run on this CPU, whose best is %s",
                       attnkit_isa_name(options->isa), options->isa,
                       attnkit_isa_name(ak_best_kernels()->isa));
    uint32_t disabled = 0;
    if (table->isa != ATTNKIT_ISA_SCALAR)
        AK_TRY(ak_disabled_features(&disabled));
    *kernels = ak_kernels_without(table, disabled | (uint32_t)options->disabled_cpu_features);
    return ATTNKIT_OK;
}

static attnkit_status kernels_of(const attnkit_context *context, const ak_kernels **kernels)
{
    if (!context)
        return ak_default_kernels(kernels);
    *kernels = &context->kernels;
    return ATTNKIT_OK;
}

attnkit_status ak_context_settings(const attnkit_context *context, const ak_kernels **kernels,
                                   ak_executor *executor)
{
    if (context)
        *executor = context->executor;
    else
        AK_TRY(choose_executor(&(attnkit_context_options){0}, executor));
    return kernels_of(context, kernels);
}

static attnkit_status configure(const attnkit_context_options *given, attnkit_context **result,
                                attnkit_context *context)
{
    if (!result)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "context: is null");
    ak_load_once();
    attnkit_context_options options = {0};
    if (given)
        AK_TRY(ak_read_args("options", &options, sizeof options, given));
    AK_TRY(choose_executor(&options, &context->executor));
    return choose_kernels(&options, &context->kernels);
}

attnkit_status attnkit_context_create(const attnkit_context_options *options,
                                      attnkit_context **context)
{
    attnkit_context configured = {.owns_workspace = true, .owns_itself = true};
    AK_TRY(configure(options, context, &configured));
    attnkit_context *allocated = malloc(sizeof *allocated);
    if (!allocated)
        return AK_FAIL(ATTNKIT_ERROR_MEMORY, "context: out of memory");
    *allocated = configured;
    *context = allocated;
    return ATTNKIT_OK;
}

attnkit_status attnkit_context_init(void *memory, size_t size,
                                    const attnkit_context_options *options,
                                    attnkit_context **context)
{
    if (!memory)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "memory: is null");
    if (size < ATTNKIT_CONTEXT_BYTES)
        return AK_FAIL(ATTNKIT_ERROR_MEMORY, "size: is %u; a context needs %d bytes",
                       (unsigned)size, ATTNKIT_CONTEXT_BYTES);
    attnkit_context configured = {0};
    AK_TRY(configure(options, context, &configured));
    *context = (attnkit_context *)ak_align_to_line(memory);
    **context = configured;
    return ATTNKIT_OK;
}

attnkit_status attnkit_context_set_workspace(attnkit_context *context, void *workspace, size_t size)
{
    if (!context)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "context: the default context (NULL) cannot take a workspace");
    if (!workspace && size > 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "workspace: is null, but size is not 0");
    AK_TRY(ak_context_acquire(context));
    if (context->owns_workspace)
        free(context->workspace);
    context->workspace = workspace;
    context->workspace_size = size;
    context->owns_workspace = false;
    ak_context_release(context);
    return ATTNKIT_OK;
}

void attnkit_context_destroy(attnkit_context *context)
{
    if (context && context->owns_workspace)
        free(context->workspace);
    if (context && context->owns_itself)
        free(context);
}

attnkit_isa attnkit_context_isa(const attnkit_context *context)
{
    const ak_kernels *kernels;
    return kernels_of(context, &kernels) == ATTNKIT_OK ? kernels->isa : ATTNKIT_ISA_DEFAULT;
}

attnkit_status attnkit_context_cpu_features(const attnkit_context *context, uint64_t *features)
{
    if (!features)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "features: is null");
    const ak_kernels *kernels;
    AK_TRY(kernels_of(context, &kernels));
    *features = kernels->cpu.features;
    return ATTNKIT_OK;
}

int32_t attnkit_context_threads(const attnkit_context *context)
{
    int32_t threads = context ? context->executor.threads : 0;
    return threads || ak_default_threads(&threads) == ATTNKIT_OK ? threads : 0;
}

attnkit_status ak_context_acquire(attnkit_context *context)
{
    if (context && atomic_exchange_explicit(&context->busy, true, memory_order_acquire))
        return AK_FAIL(ATTNKIT_ERROR_BUSY,
                       "context: in use by another call; give each thread its own, or pass NULL");
    return ATTNKIT_OK;
}

void ak_context_release(attnkit_context *context)
{
    if (context)
        atomic_store_explicit(&context->busy, false, memory_order_release);
}
