/* The floating-point mode that kernels run in: round to nearest, no traps, subnormals flushed.
 * Subnormal weights and decayed states would otherwise stall some cores a hundredfold.
 * AK_SUBNORMAL_FLOAT_MODE is the same with subnormals kept. */
#ifndef AK_DISPATCH_FLOAT_MODE_H
#define AK_DISPATCH_FLOAT_MODE_H

#include "core/base.h"

typedef uintptr_t ak_float_mode;

#if defined(__x86_64__)

/* MXCSR: flush to zero, all six exceptions masked, denormals are zero. */
enum { AK_KERNEL_FLOAT_MODE = 0x8000 | 0x1F80 | 0x0040, AK_SUBNORMAL_FLOAT_MODE = 0x1F80 };

static inline ak_float_mode ak_get_float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void ak_set_float_mode(ak_float_mode mode) { __builtin_ia32_ldmxcsr((uint32_t)mode); }

#elif defined(__aarch64__) || (defined(__arm__) && defined(__ARM_FP))

/* FPCR or FPSCR: flush to zero. */
enum { AK_KERNEL_FLOAT_MODE = 1 << 24, AK_SUBNORMAL_FLOAT_MODE = 0 };

#ifdef __aarch64__
#define AK_READ_FLOAT_MODE "mrs %0, fpcr"
#define AK_WRITE_FLOAT_MODE "msr fpcr, %0"
#else
#define AK_READ_FLOAT_MODE "vmrs %0, fpscr"
#define AK_WRITE_FLOAT_MODE "vmsr fpscr, %0"
#endif

static inline ak_float_mode ak_get_float_mode(void)
{
    ak_float_mode mode;
    __asm__ volatile(AK_READ_FLOAT_MODE : "=r"(mode));
    return mode;
}

static inline void ak_set_float_mode(ak_float_mode mode)
{
    __asm__ volatile(AK_WRITE_FLOAT_MODE : : "r"(mode) : "memory");
}

#else

/* Other CPUs run the scalar kernels in the caller's mode. */
enum { AK_KERNEL_FLOAT_MODE = 0, AK_SUBNORMAL_FLOAT_MODE = 0 };

static inline ak_float_mode ak_get_float_mode(void) { return 0; }
static inline void ak_set_float_mode(ak_float_mode mode) { (void)mode; }

#endif

#endif
