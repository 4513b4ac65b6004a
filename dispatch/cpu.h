/* What the CPU can execute, according to cpu_features. */
#ifndef AK_DISPATCH_CPU_H
#define AK_DISPATCH_CPU_H

#include "attnkit/context.h"

/* Bit i is set if the CPU and the operating system run attnkit_isa i. Slow: ask once. */
uint32_t ak_cpu_isas(void);

#if defined(__x86_64__)
#include <cpuinfo_x86.h>

/* The same for given feature bits, so that tests can try CPUs that no emulator offers. */
uint32_t ak_x86_isas(const X86Features *features);
#endif

#endif
