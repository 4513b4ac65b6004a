#include "dispatch/quota.h"

#ifdef __linux__
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/read_text.h"

enum { PATH_BYTES = 1024 };

/* Reads up to two numbers from a cgroup's file. Those that are missing, or "max", read as 0. */
static void read_numbers(const char *folder, const char *file, int64_t numbers[2])
{
    char path[PATH_BYTES + 32];
    char text[64];
    char *rest;
    (void)snprintf(path, sizeof path, "%s/%s", folder, file);
    ak_read_text(path, text, sizeof text);
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t folder_cpus(const char *folder, bool version_1)
{
    int64_t quota[2];
    int64_t period[2];
    read_numbers(folder, version_1 ? "cpu.cfs_quota_us" : "cpu.max", quota);
    if (version_1)
        read_numbers(folder, "cpu.cfs_period_us", period);
    else
        period[0] = quota[1];
    return quota[0] > 0 && period[0] > 0 ? ak_ceil_div(quota[0], period[0]) : INT64_MAX;
}

/* A container may see only the top of the path that it is told, so every level is tried. */
static int64_t path_cpus(const char *mount, const char *path, bool version_1)
{
    char folder[PATH_BYTES];
    (void)snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", mount, path);
    const char *top = folder + strlen("/sys/fs/cgroup/") + strlen(mount);
    int64_t cpus = INT64_MAX;
    for (char *cut = strchr(folder, '\0'); cut && cut >= top; cut = strrchr(folder, '/')) {
        *cut = '\0';
        cpus = ak_min(cpus, folder_cpus(folder, version_1));
    }
    return cpus;
}

static bool lists_cpu(const char *controllers)
{
    char list[128];
    (void)snprintf(list, sizeof list, ",%s,", controllers);
    return strstr(list, ",cpu,");
}

/* `line` is "id:controllers:path", with no controllers under cgroup v2. */
static int64_t hierarchy_cpus(char *line)
{
    char *controllers = strchr(line, ':');
    char *path = controllers ? strchr(++controllers, ':') : NULL;
    if (!path)
        return INT64_MAX;
    *path++ = '\0';
    if (*controllers == '\0')
        return ak_min(path_cpus("", path, false), path_cpus("unified", path, false));

    /* Whoever mounts a v1 hierarchy names its folder, not always in the kernel's order. */
    const char *const mounts[] = {controllers, "cpu", "cpu,cpuacct", "cpuacct,cpu"};
    int64_t cpus = INT64_MAX;
    for (int64_t i = 0; i < AK_COUNT_OF(mounts) && lists_cpu(controllers); i++)
        cpus = ak_min(cpus, path_cpus(mounts[i], path, true));
    return cpus;
}

int64_t ak_quota_cpus(void)
{
    char text[8192];
    char *rest;
    int64_t cpus = INT64_MAX;
    ak_read_text("/proc/self/cgroup", text, sizeof text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        cpus = ak_min(cpus, hierarchy_cpus(line));
    return cpus;
}

#else

int64_t ak_quota_cpus(void) { return INT64_MAX; }

#endif
