/* What a CPU offers beyond its ISA. dispatch/cpu.c detects it. */
#ifndef AK_CORE_CPU_H
#define AK_CORE_CPU_H

#include "attnkit/context.h"
#include "core/base.h"

/* Optional features, one bit each. A bit is set only along with all that its kernels' flags allow,
 * so a kernel tests for its own bits alone. */
enum {
    AK_CPU_AVX_VNNI = ATTNKIT_CPU_AVX_VNNI,
    AK_CPU_AVX512_VNNI = ATTNKIT_CPU_AVX512_VNNI,
    AK_CPU_AVX512_BF16 = ATTNKIT_CPU_AVX512_BF16,
    AK_CPU_DOTPROD = ATTNKIT_CPU_DOTPROD,
    AK_CPU_I8MM = ATTNKIT_CPU_I8MM,
    AK_CPU_FP16 = ATTNKIT_CPU_FP16,
    AK_CPU_BF16 = ATTNKIT_CPU_BF16,
};

typedef struct {
    uint32_t features; /* those in use: detected, part of the chosen ISA, and not disabled */
} ak_cpu;

#endif
