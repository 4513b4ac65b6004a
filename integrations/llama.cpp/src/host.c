#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ggml_backend_dev_t cpu;

/* ggml abbreviates its commit, and may append "-dirty". A source archive knows none. */
static bool commits_agree(const char *theirs)
{
    const size_t digits = strspn(theirs, "0123456789abcdef");
    return digits == 0 || strcmp(BUILT_FOR_COMMIT, "unknown") == 0 ||
           strncmp(theirs, BUILT_FOR_COMMIT, digits) == 0;
}

/* Numbers may move between releases. In ascending order, so that no table is overrun. */
static bool numbers_agree(void)
{
    static const struct {
        enum ggml_op op;
        const char *name;
    } ops[] = {{GGML_OP_ADD, "ADD"},
               {GGML_OP_MUL, "MUL"},
               {GGML_OP_MUL_MAT, "MUL_MAT"},
               {GGML_OP_MUL_MAT_ID, "MUL_MAT_ID"},
               {GGML_OP_TRANSPOSE, "TRANSPOSE"},
               {GGML_OP_FLASH_ATTN_EXT, "FLASH_ATTN_EXT"},
               {GGML_OP_SSM_CONV, "SSM_CONV"},
               {GGML_OP_GATED_LINEAR_ATTN, "GATED_LINEAR_ATTN"},
               {GGML_OP_GATED_DELTA_NET, "GATED_DELTA_NET"},
               {GGML_OP_CUSTOM, "CUSTOM"},
               {GGML_OP_GLU, "GLU"}};
    for (size_t i = 0; i < sizeof ops / sizeof ops[0]; i++)
        if (strcmp(ggml_op_name(ops[i].op), ops[i].name) != 0)
            return false;
    return true;
}

/* So may the private structs. Each of these fields follows a table of functions. */
static bool layouts_agree(void)
{
    ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(cpu);
    ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(type, 0);
    ggml_backend_t backend = ggml_backend_dev_init(cpu, NULL);
    const bool agree = backend && cpu->reg == ggml_backend_dev_backend_reg(cpu) &&
                       buffer->buft == type && backend->device == cpu;
    ggml_backend_free(backend);
    ggml_backend_buffer_free(buffer);
    return agree;
}

/* Not through ggml's log, which llama-bench discards. */
bool host_is_compatible(void)
{
    bool is_same = strcmp(ggml_version(), BUILT_FOR_VERSION) == 0 && commits_agree(ggml_commit()) &&
                   numbers_agree();
    cpu = is_same ? ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) : NULL;
    if (is_same && !cpu) {
        (void)fprintf(stderr, NAME ": not loaded: load ggml's CPU back end first\n");
        return false;
    }
    if (!is_same || !layouts_agree()) {
        (void)fprintf(stderr,
                      NAME ": not loaded: it was built for ggml %s (commit %.9s), which differs "
                           "from this ggml %s (commit %s). Build it with -DATTNKIT_LLAMA_CPP set "
                           "to the source of this llama.cpp.\n",
                      BUILT_FOR_VERSION, BUILT_FOR_COMMIT, ggml_version(), ggml_commit());
        return false;
    }
    uint64_t features;
    if (attnkit_context_isa(NULL) == 0 || attnkit_context_cpu_features(NULL, &features)) {
        (void)fprintf(stderr, NAME ": not loaded: %s\n", attnkit_last_error());
        return false;
    }
    return true;
}

ggml_backend_dev_t host_cpu(void) { return cpu; }

void *host_cpu_function(const char *name)
{
    return ggml_backend_reg_get_proc_address(cpu->reg, name);
}

bool host_would_repack(const struct ggml_tensor *product)
{
    const ggml_backend_dev_get_extra_bufts_t list =
        host_cpu_function("ggml_backend_dev_get_extra_bufts");
    for (ggml_backend_buffer_type_t *type = list ? list(cpu) : NULL; type && *type; type++) {
        struct ggml_backend_buffer buffer = {.buft = *type};
        struct ggml_tensor weights = *product->src[0], trial = *product;
        weights.buffer = &buffer;
        trial.src[0] = &weights;
        if (ggml_backend_dev_supports_op(cpu, &trial))
            return true;
    }
    return false;
}

bool host_has_gpu(ggml_backend_dev_t self)
{
    for (size_t i = 0; i < ggml_backend_dev_count(); i++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        if (device == self)
            continue;
        const enum ggml_backend_dev_type type = ggml_backend_dev_type(device);
        if (type == GGML_BACKEND_DEVICE_TYPE_GPU || type == GGML_BACKEND_DEVICE_TYPE_IGPU)
            return true;
    }
    return false;
}

size_t host_memory(void)
{
    const size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    char text[32] = "";
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re"); /* a container's limit, or "max" */
    if (!file)
        return installed;
    const size_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    (void)fclose(file);
    return limit > 0 ? MIN(limit, installed) : installed;
}

/* A line is "first-end rwxs ...". */
bool host_is_shared_mapping(const void *start, size_t size)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    bool is_shared = false;
    char *line = NULL, *rest;
    for (size_t capacity = 0; !is_shared && getline(&line, &capacity, maps) > 0;) {
        const uintptr_t first = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        is_shared = first <= (uintptr_t)start && (uintptr_t)start + size <= end && rest[4] == 's';
    }
    free(line);
    (void)fclose(maps);
    return is_shared;
}
