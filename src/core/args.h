/* Reading the size-prefixed structs of the public interface. */
#ifndef AK_CORE_ARGS_H
#define AK_CORE_ARGS_H

#include "attnkit/status.h"
#include "core/base.h"

/* Copies a struct that a caller of any version laid out in `given_size` bytes into this version's
 * `size` bytes. A shorter one is zero-extended; a longer one must have a zero tail. */
attnkit_status ak_read_struct(const char *name, void *copy, size_t size, const void *given,
                              uint64_t given_size);

/* The same for a struct that begins with its own `struct_size`. Refuses null. */
attnkit_status ak_read_args(const char *name, void *copy, size_t size, const void *given);

/* Refuses reserved bytes that are not all zero: a later version may give them a meaning. */
attnkit_status ak_check_reserved(const uint8_t *reserved, size_t size);

/* Refuses an option that is not finite, or is subnormal: the kernels would take that for 0, which
 * means something else. The answer does not depend on the floating-point mode. */
attnkit_status ak_check_float(const char *name, float value);

/* Refuses a value that is no attnkit_head_mapping. */
attnkit_status ak_check_head_mapping(int32_t head_mapping);

#endif
