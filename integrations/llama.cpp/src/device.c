/* The plug-in's entry point, and its one device.
 *
 * The device calls itself an integrated GPU. llama.cpp then gives it whole layers with their
 * cache, and leaves flash attention on, which it would turn off for an accelerator. It accepts
 * every node that ggml's CPU code can compute, so that a graph is not split. */
#include <string.h>

#include "backend.h"
#include "buffer.h"
#include "step.h"

static const char *get_name(ggml_backend_dev_t device)
{
    (void)device;
    return NAME;
}

static const char *get_description(ggml_backend_dev_t device)
{
    (void)device;
    return ggml_backend_dev_description(host_cpu());
}

static void get_memory(ggml_backend_dev_t device, size_t *free, size_t *total)
{
    (void)device;
    ggml_backend_dev_memory(host_cpu(), free, total);
}

/* Beside a GPU or an RPC server it is a second CPU, which no program gives layers to. */
static enum ggml_backend_dev_type get_type(ggml_backend_dev_t device)
{
    return host_has_gpu(device) ? GGML_BACKEND_DEVICE_TYPE_CPU : GGML_BACKEND_DEVICE_TYPE_IGPU;
}

static ggml_backend_buffer_type_t get_buffer_type(ggml_backend_dev_t device)
{
    return host_has_gpu(device) ? ggml_backend_cpu_buffer_type() : buffer_type();
}

static void get_props(ggml_backend_dev_t device, struct ggml_backend_dev_props *props)
{
    *props = (struct ggml_backend_dev_props){
        .name = get_name(device),
        .description = get_description(device),
        .type = get_type(device),
        .caps = {.buffer_from_host_ptr = true, .mmap_support = true}};
    get_memory(device, &props->memory_free, &props->memory_total);
}

static ggml_backend_buffer_t buffer_from_host_ptr(ggml_backend_dev_t device, void *memory,
                                                  size_t size, size_t max_tensor_size)
{
    (void)device, (void)max_tensor_size;
    return buffer_borrow(memory, size);
}

/* llama.cpp asks where to load weights with an empty buffer. Those that only ggml can repack are
 * declined, so that it does. */
static bool is_for_ggml_to_load(const struct ggml_tensor *node)
{
    const struct ggml_backend_buffer *buffer = is_product(node) ? node->src[0]->buffer : NULL;
    return buffer && buffer->size == 0 && !step_is_possible(node) && host_would_repack(node);
}

static bool supports_op(ggml_backend_dev_t device, const struct ggml_tensor *node)
{
    (void)device;
    if (step_is_forced() && step_function(node->op) && !step_is_possible(node))
        return false;
    return ggml_backend_dev_supports_op(host_cpu(), node) && !is_for_ggml_to_load(node);
}

/* Not host memory too, or it would take the nodes of layers that the user has left on the CPU. */
static bool supports_buft(ggml_backend_dev_t device, ggml_backend_buffer_type_t type)
{
    (void)device;
    return type == buffer_type();
}

static const char *get_registry_name(ggml_backend_reg_t registry)
{
    (void)registry;
    return NAME;
}

static size_t get_device_count(ggml_backend_reg_t registry)
{
    (void)registry;
    return 1;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t registry, size_t index)
{
    (void)index;
    return registry->context;
}

/* There is one device, so `--split-mode row` changes nothing, as without the plug-in. */
static ggml_backend_buffer_type_t get_split_buffer_type(int main_device, const float *shares)
{
    (void)main_device, (void)shares;
    return NULL;
}

static void *get_proc_address(ggml_backend_reg_t registry, const char *name)
{
    (void)registry;
    if (strcmp(name, "ggml_backend_set_n_threads") == 0)
        return backend_set_threads;
    if (strcmp(name, "ggml_backend_set_abort_callback") == 0)
        return backend_set_abort_callback;
    if (strcmp(name, "ggml_backend_split_buffer_type") == 0)
        return get_split_buffer_type;
    return NULL;
}

GGML_BACKEND_API ggml_backend_reg_t ggml_backend_init(void);

ggml_backend_reg_t ggml_backend_init(void)
{
    static struct ggml_backend_reg registry = {.api_version = GGML_BACKEND_API_VERSION,
                                               .iface = {.get_name = get_registry_name,
                                                         .get_device_count = get_device_count,
                                                         .get_device = get_device,
                                                         .get_proc_address = get_proc_address}};
    static struct ggml_backend_device device = {
        .iface = {.get_name = get_name,
                  .get_description = get_description,
                  .get_memory = get_memory,
                  .get_type = get_type,
                  .get_props = get_props,
                  .init_backend = backend_create,
                  .get_buffer_type = get_buffer_type,
                  .buffer_from_host_ptr = buffer_from_host_ptr,
                  .supports_op = supports_op,
                  .supports_buft = supports_buft},
        .reg = &registry};
    if (!host_is_compatible())
        return NULL;
    registry.context = buffer_type()->device = &device;
    return &registry;
}
