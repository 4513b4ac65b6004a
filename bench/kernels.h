/* The rows named kernel/...: each descriptor on its own, on one thread and in cache. */
#ifndef BENCH_KERNELS_H
#define BENCH_KERNELS_H

#include "bench/bench.h"
#include "core/descriptor.h"
#include "core/kernels.h"

/* Starts the row "kernel/<name>/<what>". False if the command line leaves it out, or if the kernel
 * is another ISA's or cannot run here. */
bool bench_begin_kernel(const ak_kernels *kernels, const ak_descriptor *kernel, const char *what);

/* bench_finish, against one thread's peak of the kernel's own arithmetic. */
void bench_finish_kernel(const ak_descriptor *kernel, attnkit_status (*run)(const void *args),
                         const void *args, double flops);

void bench_attention_kernels(const ak_kernels *kernels);
void bench_gemm_kernels(const ak_kernels *kernels);

#endif
