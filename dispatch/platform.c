#include "dispatch/platform.h"

#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#ifdef __linux__
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_BYTES = 1024 };

/* Without stdio, which would use the heap. The text is empty if the file cannot be read. */
static void read_text(const char *path, char *text, size_t size)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

/* Reads up to two numbers from a cgroup's file. Those that are missing, or "max", read as 0. */
static void read_numbers(const char *folder, const char *file, int64_t numbers[2])
{
    char path[PATH_BYTES + 32];
    char text[64];
    char *rest;
    (void)snprintf(path, sizeof path, "%s/%s", folder, file);
    read_text(path, text, sizeof text);
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t quota_cpus(const char *folder, bool version_1)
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

/* `line` is "id:controllers:path", with no controllers under cgroup v2. */
static int64_t hierarchy_cpus(char *line, const char *mount)
{
    char *controllers = strchr(line, ':');
    char *path = controllers ? strchr(++controllers, ':') : NULL;
    if (!path)
        return INT64_MAX;
    *path++ = '\0';
    const bool version_1 = *controllers != '\0';
    if (version_1 && !strstr(controllers, "cpu"))
        return INT64_MAX;

    /* A container may see only the top of the path that it is told, so every level is tried. */
    int64_t cpus = INT64_MAX;
    for (char *cut = strchr(path, '\0'); cut; cut = strrchr(path, '/')) {
        char folder[PATH_BYTES];
        *cut = '\0';
        (void)snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, path);
        cpus = ak_min(cpus, quota_cpus(folder, version_1));
    }
    return cpus;
}

int64_t ak_cgroup_cpus(const char *membership, const char *mount)
{
    char text[4096];
    char *rest;
    int64_t cpus = INT64_MAX;
    read_text(membership, text, sizeof text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        cpus = ak_min(cpus, hierarchy_cpus(line, mount));
    return cpus;
}
#endif

int64_t ak_usable_cpus(void)
{
#if defined(_OPENMP) && defined(__linux__)
    return ak_min(omp_get_num_procs(), ak_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
#elif defined(_OPENMP)
    return omp_get_num_procs();
#else
    return 1;
#endif
}

static bool forked_from_threads;

bool ak_openmp_is_usable(void) { return !forked_from_threads; }

#if defined(_OPENMP) && !defined(_WIN32)
static _Thread_local bool parent_had_threads;

/* A server that forks before it starts any thread keeps OpenMP in its workers. */
static void before_fork(void)
{
    parent_had_threads = true;
#ifdef __linux__
    struct stat tasks; /* has two links, and one more per thread */
    parent_had_threads = stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink != 3;
#endif
}

static void in_child(void) { forked_from_threads |= parent_had_threads; }

void ak_watch_forks(void) { pthread_atfork(before_fork, NULL, in_child); }
#else
void ak_watch_forks(void) {}
#endif
