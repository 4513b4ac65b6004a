/* The default ISA, features and thread count, chosen when the library loads. */
#ifndef AK_DISPATCH_DEFAULTS_H
#define AK_DISPATCH_DEFAULTS_H

#include "core/kernels.h"

/* Runs at load time, and earlier if another library's constructor calls in first. */
void ak_load_once(void);

/* Each fails if its ATTNKIT_ variable holds a value that cannot be honoured. */
attnkit_status ak_default_kernels(const ak_kernels **kernels);
attnkit_status ak_disabled_features(uint32_t *features);
attnkit_status ak_default_threads(int32_t *threads);

/* Refuses a thread count outside 0 to ATTNKIT_MAX_THREADS. */
attnkit_status ak_check_threads(int32_t threads);

#endif
