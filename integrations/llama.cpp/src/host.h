/* The ggml that has loaded the plug-in, and the machine that it runs on. */
#ifndef GGML_ATTNKIT_HOST_H
#define GGML_ATTNKIT_HOST_H

#include "attnkit/attnkit.h"
#include "ggml-backend-impl.h"
#include "ggml-impl.h"

#define NAME "attnkit" /* of the back end, its device and its buffers */

/* Whether this ggml is the one whose headers were compiled in. If not, prints why. Nothing else
 * may be called unless this was true. */
bool host_is_compatible(void);

/* ggml's own CPU device, which runs what attnkit does not, and lends its threads. */
ggml_backend_dev_t host_cpu(void);
void *host_cpu_function(const char *name);

/* Whether ggml's CPU code has a faster layout of its own for this product's weights. */
bool host_would_repack(const struct ggml_tensor *product);

/* Whether a device other than `self` takes layers: a GPU, or an RPC server. */
bool host_has_gpu(ggml_backend_dev_t self);

/* Bytes of RAM that this process may use. */
size_t host_memory(void);

/* Whether the range lies in one shared mapping, whose pages come back after they are dropped. */
bool host_is_shared_mapping(const void *start, size_t size);

#endif
