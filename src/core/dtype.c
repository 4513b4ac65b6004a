#include "core/traits.h"

int64_t attnkit_dtype_bytes(attnkit_dtype dtype, int64_t count)
{
    const int32_t code = (int32_t)dtype;
    if (!ak_dtype_in(code, AK_ANY_DTYPE) || count < 0 || !ak_is_whole_elements(code, count))
        return -1;
    const int64_t bytes = ak_size_mul(ak_elements(code, count), ak_element_bytes(code));
    return bytes == INT64_MAX ? -1 : bytes;
}

int64_t attnkit_dtype_block_values(attnkit_dtype dtype)
{
    return ak_dtype_in((int32_t)dtype, AK_ANY_DTYPE) ? ak_element_values((int32_t)dtype) : -1;
}

const char *attnkit_dtype_name(attnkit_dtype dtype)
{
    const bool known = dtype == ATTNKIT_NONE || ak_dtype_in((int32_t)dtype, AK_ANY_DTYPE);
    return known ? ak_traits_of((int32_t)dtype)->name : "unknown";
}
