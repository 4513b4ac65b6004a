#include "dispatch/cpu.h"

enum { SCALAR = 1 << ATTNKIT_ISA_SCALAR };

#if defined(__x86_64__)

/* Tests every bit that an ISA's folder is compiled with: hypervisors offer odd subsets. */
uint32_t ak_x86_isas(const X86Features *features)
{
    const bool avx2 = features->avx && features->avx2 && features->fma3 && features->f16c;
    const bool avx512 =
        avx2 && features->avx512f && features->avx512bw && features->avx512dq && features->avx512vl;
    return SCALAR | (uint32_t)avx2 << ATTNKIT_ISA_AVX2 | (uint32_t)avx512 << ATTNKIT_ISA_AVX512;
}

uint32_t ak_cpu_isas(void)
{
    const X86Info info = GetX86Info();
    return ak_x86_isas(&info.features);
}

#elif defined(__aarch64__)

/* NEON is part of the architecture, whatever cpu_features makes of the operating system. */
uint32_t ak_cpu_isas(void) { return SCALAR | 1 << ATTNKIT_ISA_NEON; }

#elif defined(__arm__)
#include <cpuinfo_arm.h>

uint32_t ak_cpu_isas(void)
{
    const ArmFeatures features = GetArmInfo().features;
    return SCALAR | (uint32_t)(features.neon && features.vfpv4) << ATTNKIT_ISA_NEON;
}

#else

uint32_t ak_cpu_isas(void) { return SCALAR; }

#endif
