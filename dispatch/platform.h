/* All that the library needs from the operating system beyond C11 and pthreads. */
#ifndef AK_DISPATCH_PLATFORM_H
#define AK_DISPATCH_PLATFORM_H

#include "core/base.h"

/* The CPUs that this process may keep busy: its affinity mask, cut to its cgroup's quota.
 * 1 in a build without OpenMP. */
int64_t ak_usable_cpus(void);

/* Call once, at load time, for ak_openmp_is_usable to work. */
void ak_watch_forks(void);

/* False in a child forked from a process with several threads. One of them may have belonged to
 * an OpenMP pool, ours or the host's, and libgomp would wait for it for ever. */
bool ak_openmp_is_usable(void);

#ifdef __linux__
/* The tightest CPU quota, rounded up, on the cgroups listed in the file `membership` (laid out as
 * /proc/self/cgroup) and their ancestors under `mount`. INT64_MAX if there is none. */
int64_t ak_cgroup_cpus(const char *membership, const char *mount);
#endif

#endif
