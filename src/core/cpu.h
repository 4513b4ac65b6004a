/* What a CPU offers beyond its ISA. dispatch/cpu.c detects it. */
#ifndef AK_CORE_CPU_H
#define AK_CORE_CPU_H

#include "core/base.h"

/* Optional features, one bit each. A bit is set only along with all that its kernels' flags allow,
 * so a kernel tests for its own bits alone. */
enum {
    AK_CPU_AVX_VNNI = 1 << 0,
    AK_CPU_AVX512_VNNI = 1 << 1,
    AK_CPU_AVX512_BF16 = 1 << 2,
    AK_CPU_DOTPROD = 1 << 3,
    AK_CPU_I8MM = 1 << 4,
    AK_CPU_FP16 = 1 << 5,
    AK_CPU_BF16 = 1 << 6,
};

typedef struct {
    uint32_t features; /* those in use: detected, part of the chosen ISA, and not disabled */
} ak_cpu;

#endif
