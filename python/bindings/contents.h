/* What an array argument holds, so that a refusal says only what applies to that argument. */
#ifndef AK_PYTHON_CONTENTS_H
#define AK_PYTHON_CONTENTS_H

#include "attnkit/tensor.h"

namespace ak
{

struct Contents {
    /* ATTNKIT_NONE: the array's own dtype, which the library checks. ATTNKIT_F32: only that. A
     * quantised format: uint8, with whole blocks along the last axis. */
    attnkit_dtype format;
    const char *dtypes;      /* follows "expected" */
    const char *about_uint8; /* the way out for whoever passed quantised bytes, or null */
};

constexpr Contents FLOATS = {ATTNKIT_NONE, "float32, float16 or bfloat16", nullptr};
constexpr Contents FLOAT32 = {ATTNKIT_F32, "float32", nullptr};
constexpr Contents MASK = {ATTNKIT_NONE, "bool, float32, float16 or bfloat16", nullptr};

constexpr Contents blocks_of(attnkit_dtype format)
{
    return {format, "uint8, the bytes of quantised blocks", nullptr};
}

/* What the layout operators move. */
constexpr Contents ELEMENTS = {ATTNKIT_NONE, "float32, float16, bfloat16, bool, int32 or int64",
                               "to move quantised bytes, assign them: out[...] = x; "
                               "dequantize decodes them"};

} // namespace ak

#endif
