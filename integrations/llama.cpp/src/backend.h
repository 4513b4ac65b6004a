/* ggml's "backend": what one llama.cpp context computes its graphs with. */
#ifndef GGML_ATTNKIT_BACKEND_H
#define GGML_ATTNKIT_BACKEND_H

#include "host.h"

/* Null if there is no memory. */
ggml_backend_t backend_create(ggml_backend_dev_t device, const char *params);

void backend_set_threads(ggml_backend_t backend, int threads);
void backend_set_abort_callback(ggml_backend_t backend, ggml_abort_callback callback, void *data);

#endif
