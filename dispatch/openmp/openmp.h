/* The library's own threads. This folder is built only with OpenMP.
 *
 * libgomp ends the process when it cannot start a thread, hangs after a fork, and miscounts the
 * CPUs beside another copy of itself. The files here keep it out of those states. */
#ifndef AK_DISPATCH_OPENMP_OPENMP_H
#define AK_DISPATCH_OPENMP_OPENMP_H

#include "core/base.h"

/* Call once, at load time, before the others. */
void ak_openmp_load(void);

/* The CPUs of the process's affinity mask. */
int64_t ak_openmp_cpus(void);

/* One thread's part of some work. Any one member must be able to do all of it. */
typedef void (*ak_member_fn)(void *work, int32_t member);

/* Calls run(work, member) on as many threads as can be had, up to `size`, and waits for them. Their
 * numbers count from 0. */
void ak_openmp_run(int32_t size, ak_member_fn run, void *work);

#endif
