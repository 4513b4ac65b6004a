#include "dispatch/cpu.h"

enum { SCALAR = 1 << ATTNKIT_ISA_SCALAR };

#if defined(__x86_64__)

/* Tests every bit that an ISA's folder is compiled with: hypervisors offer odd subsets. */
uint32_t ak_x86_isas(const X86Features *features)
{
    const bool avx2 = features->avx && features->avx2 && features->fma3 && features->f16c;
    const bool avx512 =
        avx2 && features->avx512f && features->avx512bw && features->avx512dq && features->avx512vl;
    return SCALAR | (avx2 ? 1U << ATTNKIT_ISA_AVX2 : 0) | (avx512 ? 1U << ATTNKIT_ISA_AVX512 : 0);
}

uint32_t ak_cpu_isas(void)
{
    const X86Info info = GetX86Info();
    return ak_x86_isas(&info.features);
}

#elif defined(__aarch64__)

/* NEON is part of the architecture, whatever cpu_features makes of the operating system. */
uint32_t ak_cpu_isas(void) { return SCALAR | 1 << ATTNKIT_ISA_NEON; }

#elif defined(__arm__) && defined(__linux__)
#include <sys/auxv.h>

/* Asks the kernel, because Debian's cpu_features prints to stdout on every ARMv7 CPU. */
uint32_t ak_cpu_isas(void)
{
    const unsigned long needed = HWCAP_ARM_NEON | HWCAP_ARM_VFPv4;
    return SCALAR | ((getauxval(AT_HWCAP) & needed) == needed ? 1U << ATTNKIT_ISA_NEON : 0);
}

#else

uint32_t ak_cpu_isas(void) { return SCALAR; }

#endif
