#include "buffer.h"

#include <string.h>

enum { ALIGNMENT = 64 };

static void free_buffer(ggml_backend_buffer_t buffer) { store_free(buffer->context); }
static void *get_base(ggml_backend_buffer_t buffer) { return store_base(buffer->context); }

static void *writable(ggml_backend_buffer_t buffer, void *start, size_t size)
{
    if (buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE) {
        store_lock();
        store_touch(buffer->context, start, size, TOUCH_WRITE);
        store_unlock();
    }
    return start;
}

static void memset_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value,
                          size_t offset, size_t size)
{
    memset(writable(buffer, (char *)tensor->data + offset, size), value, size);
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
                       size_t offset, size_t size)
{
    memcpy(writable(buffer, (char *)tensor->data + offset, size), data, size);
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value)
{
    memset(writable(buffer, get_base(buffer), buffer->size), value, buffer->size);
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
                       size_t offset, size_t size)
{
    char *start = (char *)tensor->data + offset;
    if (buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE) {
        memcpy(data, start, size);
        return;
    }
    store_lock();
    store_touch(buffer->context, start, size, TOUCH_READ);
    memcpy(data, start, size);
    store_unlock();
}

static bool cpy_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *source,
                       struct ggml_tensor *target)
{
    const size_t size = ggml_nbytes(source);
    ggml_backend_tensor_get(source, writable(buffer, target->data, size), 0, size);
    return true;
}

static ggml_backend_buffer_t wrap(store *s, size_t size)
{
    static const struct ggml_backend_buffer_i functions = {.free_buffer = free_buffer,
                                                           .get_base = get_base,
                                                           .memset_tensor = memset_tensor,
                                                           .set_tensor = set_tensor,
                                                           .get_tensor = get_tensor,
                                                           .cpy_tensor = cpy_tensor,
                                                           .clear = clear};
    if (!s)
        GGML_LOG_ERROR(NAME ": no memory for a buffer of %zu bytes\n", size);
    return s ? ggml_backend_buffer_init(buffer_type(), functions, s, size) : NULL;
}

ggml_backend_buffer_t buffer_borrow(void *memory, size_t size)
{
    return wrap(store_borrow(memory, size), size);
}

store *store_of(const struct ggml_tensor *tensor)
{
    ggml_backend_buffer_t buffer = tensor->view_src ? tensor->view_src->buffer : tensor->buffer;
    const bool may_hold_weights = buffer && buffer->iface.get_base == get_base &&
                                  buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE;
    return may_hold_weights ? buffer->context : NULL;
}

static const char *get_name(ggml_backend_buffer_type_t type)
{
    (void)type;
    return NAME;
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size)
{
    (void)type;
    return wrap(store_allocate(size), size);
}

static size_t get_alignment(ggml_backend_buffer_type_t type)
{
    (void)type;
    return ALIGNMENT;
}

ggml_backend_buffer_type_t buffer_type(void)
{
    static struct ggml_backend_buffer_type type = {.iface = {.get_name = get_name,
                                                             .alloc_buffer = alloc_buffer,
                                                             .get_alignment = get_alignment}};
    return &type;
}
