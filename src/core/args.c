#include "core/args.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "attnkit/tensor.h"
#include "core/dtype.h"
#include "core/error.h"

/* No version's struct comes near this, so a larger size is garbage and is not followed. */
enum { MAX_STRUCT_BYTES = 8192 };

attnkit_status ak_read_struct(const char *name, void *copy, size_t size, const void *given,
                              uint64_t given_size)
{
    if (given_size == size) {
        memcpy(copy, given, size);
        return ATTNKIT_OK;
    }
    if (given_size == 0 || given_size > MAX_STRUCT_BYTES || given_size % sizeof(void *) != 0)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "%s: struct_size %" PRIu64 " is not the size of this struct (%u)", name,
                       given_size, (unsigned)size);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i] != 0)
            return AK_FAIL(ATTNKIT_ERROR_UNSUPPORTED,
                           "%s: struct_size %" PRIu64 " covers a field, set at byte %u, that "
                           "attnkit %s does not know",
                           name, given_size, (unsigned)i, attnkit_version());

    const size_t shared = given_size < size ? (size_t)given_size : size;
    memcpy(copy, given, shared);
    memset((char *)copy + shared, 0, size - shared);
    return ATTNKIT_OK;
}

attnkit_status ak_read_args(const char *name, void *copy, size_t size, const void *given)
{
    if (!given)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is null", name);
    return ak_read_struct(name, copy, size, given, *(const uint64_t *)given);
}

attnkit_status ak_check_reserved(const uint8_t *reserved, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (reserved[i] != 0)
            return AK_FAIL(ATTNKIT_ERROR_UNSUPPORTED, "reserved: byte %u is %u; expected 0",
                           (unsigned)i, reserved[i]);
    return ATTNKIT_OK;
}

attnkit_status ak_check_float(const char *name, float value)
{
    if (!isfinite(value))
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is %g; it must be finite", name, value);
    if (!ak_is_zero(value) && fabsf(value) < FLT_MIN)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "%s: is subnormal, and would count as 0; pass 0, or a magnitude of at least "
                       "2^-126",
                       name);
    return ATTNKIT_OK;
}

attnkit_status ak_check_head_mapping(int32_t head_mapping)
{
    if (head_mapping != ATTNKIT_HEADS_GROUPED && head_mapping != ATTNKIT_HEADS_TILED)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "head_mapping: %" PRId32 " is neither grouped (0) nor tiled (1)",
                       head_mapping);
    return ATTNKIT_OK;
}
