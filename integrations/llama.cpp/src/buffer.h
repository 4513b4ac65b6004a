/* ggml's buffers, over stores. */
#ifndef GGML_ATTNKIT_BUFFER_H
#define GGML_ATTNKIT_BUFFER_H

#include "store.h"

/* Its `device` is for the device to set. */
ggml_backend_buffer_type_t buffer_type(void);

ggml_backend_buffer_t buffer_borrow(void *memory, size_t size);

/* The store that holds a tensor, if weights could be there: null in the scheduler's scratch, and
 * in another back end's buffer. */
store *store_of(const struct ggml_tensor *tensor);

#endif
