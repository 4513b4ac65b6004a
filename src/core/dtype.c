#include "core/dtype.h"

int64_t attnkit_dtype_bytes(attnkit_dtype dtype, int64_t count)
{
    const int32_t code = (int32_t)dtype;
    if (!ak_dtype_in(code, AK_ANY_DTYPE) || count < 0 ||
        (ak_is_quantised(code) && count % ATTNKIT_QUANT_BLOCK != 0))
        return -1;
    const int64_t bytes = ak_size_mul(ak_elements(code, count), ak_element_bytes(code));
    return bytes == INT64_MAX ? -1 : bytes;
}

const char *attnkit_dtype_name(attnkit_dtype dtype)
{
    static const char *const names[] = {"none", "f32", "f16",  "bf16", "bool",
                                        "i32",  "i64", "q8_0", "q4_0"};
    return (uint32_t)dtype < AK_COUNT_OF(names) ? names[dtype] : "unknown";
}
