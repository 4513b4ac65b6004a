/* A container's share of the CPUs. */
#ifndef AK_DISPATCH_QUOTA_H
#define AK_DISPATCH_QUOTA_H

#include "core/base.h"

/* The tightest CPU quota, rounded up, on the process's cgroups and their ancestors. INT64_MAX if
 * there is none, as on any system but Linux. */
int64_t ak_quota_cpus(void);

#endif
