/* What the library knows of each storage format. A new format is a row here and a decoder.
 *
 * Code that differs by format switches on an enum, without a default, or asserts which formats it
 * knows, so that the compiler lists all that a new one lacks. With a constant dtype, every function
 * here folds to a constant. */
#ifndef AK_CORE_TRAITS_H
#define AK_CORE_TRAITS_H

#include "attnkit/tensor.h"
#include "core/base.h"

/* What a tensor of a dtype may be. The layout operators move any dtype. */
enum {
    AK_USE_WEIGHTS = 1 << 0, /* decoded by the row kernels */
    AK_USE_CACHE = 1 << 1,   /* K or V: kv_append encodes it and attention reads it */
    AK_USE_NUMBER = 1 << 2,  /* any input or output of arithmetic */
    AK_USE_FLAG = 1 << 3,
    AK_USE_INDEX = 1 << 4,
    AK_USE_FLOAT = AK_USE_WEIGHTS | AK_USE_CACHE | AK_USE_NUMBER,
};

/* An element is one value, or a block of a power of two of them. */
// clang-format off
#define AK_DTYPES(X, arg) \
    /* dtype         name    values bytes alignment uses */ \
    X(ATTNKIT_F32,  "f32",     1,     4,    4,  AK_USE_FLOAT, arg) \
    X(ATTNKIT_F16,  "f16",     1,     2,    2,  AK_USE_FLOAT, arg) \
    X(ATTNKIT_BF16, "bf16",    1,     2,    2,  AK_USE_FLOAT, arg) \
    X(ATTNKIT_BOOL, "bool",    1,     1,    1,  AK_USE_FLAG, arg) \
    X(ATTNKIT_I32,  "i32",     1,     4,    4,  AK_USE_INDEX, arg) \
    X(ATTNKIT_I64,  "i64",     1,     8,    8,  AK_USE_INDEX, arg) \
    X(ATTNKIT_Q8_0, "q8_0",   32,    34,    2,  AK_USE_WEIGHTS | AK_USE_CACHE, arg) \
    X(ATTNKIT_Q4_0, "q4_0",   32,    18,    2,  AK_USE_WEIGHTS | AK_USE_CACHE, arg) \
    X(ATTNKIT_Q5_0, "q5_0",   32,    22,    2,  AK_USE_WEIGHTS, arg) \
    X(ATTNKIT_Q4_K, "q4_K",  256,   144,    2,  AK_USE_WEIGHTS, arg) \
    X(ATTNKIT_Q5_K, "q5_K",  256,   176,    2,  AK_USE_WEIGHTS, arg) \
    X(ATTNKIT_Q6_K, "q6_K",  256,   210,    2,  AK_USE_WEIGHTS, arg)
// clang-format on

/* Sets of dtypes, one bit each. */
// NOLINTBEGIN(bugprone-macro-parentheses): each is one more term of an expression.
#define AK_IF_USED(dtype, name, values, bytes, alignment, uses, use) | !!((uses) & (use)) << (dtype)
#define AK_IF_LONGER(dtype, name, values, bytes, alignment, uses, n) | ((values) > (n)) << (dtype)
// NOLINTEND(bugprone-macro-parentheses)
enum {
    AK_F32_ONLY = 1 << ATTNKIT_F32,
    AK_FLOATS = 0 AK_DTYPES(AK_IF_USED, AK_USE_NUMBER),
    AK_BOOLS = 0 AK_DTYPES(AK_IF_USED, AK_USE_FLAG),
    AK_INDICES = 0 AK_DTYPES(AK_IF_USED, AK_USE_INDEX),
    AK_CACHE_DTYPES = 0 AK_DTYPES(AK_IF_USED, AK_USE_CACHE),
    AK_WEIGHT_DTYPES = 0 AK_DTYPES(AK_IF_USED, AK_USE_WEIGHTS),
    AK_BLOCK_DTYPES = 0 AK_DTYPES(AK_IF_LONGER, 1),
    AK_ANY_DTYPE = 0 AK_DTYPES(AK_IF_LONGER, 0),
};

/* The members of AK_FLOATS, for a kernel that takes no others to switch on. */
typedef enum { AK_F32 = ATTNKIT_F32, AK_F16 = ATTNKIT_F16, AK_BF16 = ATTNKIT_BF16 } ak_float_dtype;
_Static_assert(AK_FLOATS == (1 << AK_F32 | 1 << AK_F16 | 1 << AK_BF16), "list each float");

/* The same for the caches that have blocks. Their kernels take blocks of ATTNKIT_QUANT_BLOCK. */
typedef enum { AK_Q8_0 = ATTNKIT_Q8_0, AK_Q4_0 = ATTNKIT_Q4_0 } ak_block_cache_dtype;
_Static_assert(AK_CACHE_DTYPES == (AK_FLOATS | 1 << AK_Q8_0 | 1 << AK_Q4_0), "list each cache");

enum { AK_MAX_BLOCK_VALUES = 256 };

typedef struct {
    char name[8];
    int16_t values, bytes; /* in an element */
    int16_t alignment;     /* of its address, in bytes */
    int8_t log2_values;
} ak_traits;

#define AK_TRAITS_ROW(dtype, name, values, bytes, alignment, uses, unused)                         \
    [dtype] = {name, values, bytes, alignment, __builtin_ctz(values)},

/* An absent or unknown dtype has sizes of 1, so that they are always safe to divide by. */
AK_INLINE const ak_traits *ak_traits_of(int32_t dtype)
{
    static const ak_traits table[] = {{"none", 1, 1, 1, 0}, AK_DTYPES(AK_TRAITS_ROW, )};
    return &table[(uint32_t)dtype < AK_COUNT_OF(table) ? dtype : ATTNKIT_NONE];
}

AK_INLINE bool ak_dtype_in(int32_t dtype, uint32_t set)
{
    return dtype >= 0 && dtype < 32 && (set >> dtype & 1);
}

/* Whether its elements are blocks. AK_CACHE_DTYPES says whether it may be a cache. */
AK_INLINE bool ak_is_quantised(int32_t dtype) { return ak_dtype_in(dtype, AK_BLOCK_DTYPES); }

AK_INLINE int64_t ak_element_bytes(int32_t dtype) { return ak_traits_of(dtype)->bytes; }
AK_INLINE int64_t ak_element_values(int32_t dtype) { return ak_traits_of(dtype)->values; }

/* Whole elements among `values` values along a last axis. */
AK_INLINE int64_t ak_elements(int32_t dtype, int64_t values)
{
    return values >> ak_traits_of(dtype)->log2_values;
}

AK_INLINE bool ak_is_whole_elements(int32_t dtype, int64_t values)
{
    return (values & (ak_element_values(dtype) - 1)) == 0;
}

#endif
