/* Scratch memory: the library's only allocation that lasts beyond a call's own objects. */
#include <pthread.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/tensor.h"
#include "dispatch/context.h"

/* The default context's scratch for one calling thread. */
typedef struct {
    size_t size;
    char bytes[];
} thread_scratch;

static pthread_key_t scratch_key;
static int scratch_key_error;

static void create_key(void) { scratch_key_error = pthread_key_create(&scratch_key, free); }

static attnkit_status out_of_memory(size_t size)
{
    return AK_FAIL(ATTNKIT_ERROR_MEMORY, "workspace: out of memory for %" PRIu64 " bytes",
                   (uint64_t)size);
}

/* Room to spare, so that calls of slowly rising size do not each allocate. */
static size_t with_headroom(size_t size) { return size + size / 4; }

static attnkit_status default_scratch(size_t size, char **scratch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (scratch_key_error)
        return AK_FAIL(ATTNKIT_ERROR_MEMORY, "workspace: out of thread-specific keys");

    thread_scratch *held = pthread_getspecific(scratch_key);
    if (!held || held->size < size) {
        thread_scratch *grown = malloc(sizeof *grown + with_headroom(size));
        if (!grown || pthread_setspecific(scratch_key, grown) != 0) {
            free(grown);
            return out_of_memory(size);
        }
        free(held);
        held = grown;
        held->size = with_headroom(size);
    }
    *scratch = ak_align_to_line(held->bytes);
    return ATTNKIT_OK;
}

attnkit_status ak_workspace_size(int64_t bytes, size_t *size)
{
    if (!size)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "size: is null");
    if (bytes > AK_MAX_EXTENT - AK_CACHE_LINE)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT,
                       "workspace: its size overflows the limit of %" PRId64 " bytes",
                       AK_MAX_EXTENT);
    *size = bytes > 0 ? (size_t)(bytes + AK_CACHE_LINE) : 0;
    return ATTNKIT_OK;
}

attnkit_status ak_context_scratch(attnkit_context *context, int64_t bytes, char **scratch)
{
    size_t size;
    AK_TRY(ak_workspace_size(bytes, &size));
    if (!context)
        return default_scratch(size, scratch);

    if (context->workspace_size < size) {
        if (!context->owns_workspace)
            return AK_FAIL(ATTNKIT_ERROR_MEMORY,
                           "workspace: has %" PRIu64 " bytes, but this call needs %" PRIu64,
                           (uint64_t)context->workspace_size, (uint64_t)size);
        void *grown = malloc(with_headroom(size));
        if (!grown)
            return out_of_memory(size);
        free(context->workspace);
        context->workspace = grown;
        context->workspace_size = with_headroom(size);
    }
    *scratch = ak_align_to_line(context->workspace);
    return ATTNKIT_OK;
}
