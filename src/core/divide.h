/* Division by sizes that are not constants, for drivers.
 *
 * Before Ice Lake a 64-bit division takes about three times as long as a 32-bit one, so a few of
 * them are a good part of a small call. On ARMv7 it is a call into the compiler's library. */
#ifndef AK_CORE_DIVIDE_H
#define AK_CORE_DIVIDE_H

#include "core/base.h"

/* n / d, where d is not 0. */
static inline int64_t ak_quotient(int64_t n, int64_t d)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): it cannot follow a plan's sizes.
    return (n | d) >> 32 ? n / d : (uint32_t)n / (uint32_t)d;
}

/* ak_ceil_div(n, size). */
static inline int64_t ak_parts_of(int64_t n, int64_t size)
{
    return ak_quotient(n + size - 1, size);
}

static inline int64_t ak_gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a - ak_quotient(a, b) * b;
        a = b;
        b = rest;
    }
    return a;
}

#endif
