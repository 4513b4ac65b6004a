/* Usage: plugin_host PLUGIN CASE
 *
 * Puts its own process in one awkward state, and calls attnkit through plugin.c. It links neither
 * attnkit nor OpenMP, so each case decides when they load. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, PATIENCE_SECONDS = 40, MIB = 1 << 20 };

static const char *plugin_path;
static bool (*call)(int threads);

static void require(bool condition, const char *failure)
{
    if (!condition) {
        (void)fprintf(stderr, "%s\n", failure);
        _exit(1);
    }
}

static void skip_unless(bool condition, const char *reason)
{
    if (!condition) {
        (void)fprintf(stderr, "skipped: %s\n", reason);
        _exit(SKIPPED);
    }
}

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    require(library, library ? "" : dlerror());
    return library;
}

static void *load_plugin(void)
{
    void *plugin = load(plugin_path);
    call = dlsym(plugin, "plugin_call");
    return plugin;
}

/* Counts this process's threads, and gathers the CPUs that they may run on. */
static int survey_threads(cpu_set_t *cpus)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    require(tasks, "no /proc");
    for (const struct dirent *task; (task = readdir(tasks));) {
        cpu_set_t own;
        const pid_t id = (pid_t)strtol(task->d_name, NULL, 10);
        if (id > 0 && sched_getaffinity(id, sizeof own, &own) == 0) {
            CPU_OR(cpus, cpus, &own);
            count++;
        }
    }
    closedir(tasks);
    return count;
}

static int count_threads(void) { return survey_threads(&(cpu_set_t){0}); }

static void call_and_count(int threads, int expected)
{
    require(call(threads), "the result is wrong");
    /* Threads come and go a moment after the call that made them do so. */
    for (int naps = 0; count_threads() != expected; naps++) {
        require(naps < 1000, "the number of threads is wrong");
        usleep(10000);
    }
}

static void in_child(void (*body)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        body();
        _exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child && status == 0, "the child hung or failed");
}

static void do_nothing(void *unused) { (void)unused; }

/* A parallel region of the host's own, on the runtime that attnkit uses. */
static void host_region(void (*body)(void *), unsigned threads)
{
    void (*const parallel)(void (*)(void *), void *, unsigned, unsigned) =
        dlsym(load("libgomp.so.1"), "GOMP_parallel");
    parallel(body, NULL, threads, 0);
}

/* Root has no limit. Another user's processes would count too, so the number is one of our own. */
static void limit_processes(rlim_t count)
{
    const bool is_root = geteuid() == 0;
    skip_unless(is_root || count == 1, "only root can become a user with no other processes");
    skip_unless(!is_root || setuid(40000 + (uid_t)getpid() % 20000) == 0, "cannot leave root");
    require(setrlimit(RLIMIT_NPROC, &(struct rlimit){count, count}) == 0, "no limit");
}

static void limit_memory(rlim_t spare)
{
    char pages[64];
    FILE *sizes = fopen("/proc/self/statm", "r");
    require(sizes && fgets(pages, sizeof pages, sizes) && fclose(sizes) == 0, "no /proc");
    const rlim_t used = strtoul(pages, NULL, 10) * (rlim_t)getpagesize();
    require(setrlimit(RLIMIT_AS, &(struct rlimit){used + spare, RLIM_INFINITY}) == 0, "no limit");
}

/* More rounds than there are thread-specific keys. */
static void unload(void)
{
    for (int round = 0; round < 1500; round++) {
        void *plugin = load_plugin();
        require(call(2), "the result is wrong");
        dlclose(plugin);
    }
    pthread_key_t key;
    require(pthread_key_create(&key, NULL) == 0, "the keys ran out");
}

static void call_on_three(void)
{
    for (int round = 0; round < 20; round++)
        require(call(3), "the result is wrong");
    call_and_count(3, 3);
}

static void call_in_two_generations(void)
{
    call_on_three();
    in_child(call_on_three);
    call_and_count(1, 1); /* idle helpers end, or they would keep a finished process alive */
    call_on_three();
}

static void fork_alone(void)
{
    load_plugin();
    in_child(call_on_three);
}

static void fork_after_call(void)
{
    load_plugin();
    call_and_count(3, 3);
    in_child(call_in_two_generations);
    call_and_count(3, 3);
}

static void load_and_call(void)
{
    load_plugin();
    call_in_two_generations();
}

static void load_after_fork(void)
{
    host_region(do_nothing, 3);
    in_child(load_and_call);
}

static void no_processes(void)
{
    load_plugin();
    limit_processes(1);
    call_and_count(4, 1);
}

static void few_processes(void)
{
    load_plugin();
    limit_processes(3);
    for (int round = 0; round < 200; round++)
        require(call(round % 2 ? 2 : 8), "the result is wrong");
    call_and_count(2, 2);
    call_and_count(8, 3);
}

static void no_memory(void)
{
    load_plugin();
    for (rlim_t spare = 7; spare < 40; spare += 3) {
        limit_memory(spare * MIB);
        require(call(4), "the result is wrong");
    }
    limit_memory((rlim_t)1024 * MIB);
    call_and_count(4, 4);
}

static void large_stacks(void)
{
    setenv("OMP_STACKSIZE", " 1 g", true);
    load_plugin();
    limit_memory((rlim_t)200 * MIB);
    call_and_count(4, 1);
}

static void host_shrinks_team(void)
{
    load_plugin();
    call_and_count(4, 4);
    host_region(do_nothing, 2);
    call_and_count(1, 2);
    limit_processes(1);
    call_and_count(4, 2);
}

static void call_without_room(void *unused)
{
    (void)unused;
    limit_processes(1);
    require(call(2), "the result is wrong");
}

static void nested_without_room(void)
{
    load_plugin();
    call_and_count(2, 2);
    host_region(call_without_room, 1);
}

static int default_threads(void)
{
    int (*const ask)(void) = dlsym(load_plugin(), "plugin_default_threads");
    return ask();
}

/* The loader takes libraries of one soname for the same, so a wheel's copy gets another. */
static void load_renamed_runtime(void)
{
    static const char path[] = "./libgomp-copy.so";
    const int file = open(path, O_RDWR | O_CLOEXEC);
    const size_t size = (size_t)lseek(file, 0, SEEK_END);
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(bytes != MAP_FAILED, "no copy of libgomp");
    for (char *soname; (soname = memmem(bytes, size, "libgomp.so.1", sizeof "libgomp.so.1"));)
        soname[strlen("libgomp")] = '-';
    load(path);
}

static void second_runtime(void)
{
    if (fork() == 0)
        _exit(default_threads() > 1);
    int alone;
    skip_unless(wait(&alone) > 0 && alone != 0, "the process has one CPU");
    setenv("OMP_PROC_BIND", "close", true);
    load_renamed_runtime();
    require(default_threads() > 1, "the default is one thread");
    call_and_count(2, 2);
    cpu_set_t used = {0};
    survey_threads(&used);
    require(CPU_COUNT(&used) > 1, "the threads share one CPU");
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(unload),
        CASE(fork_alone),
        CASE(fork_after_call),
        CASE(load_after_fork),
        CASE(no_processes),
        CASE(few_processes),
        CASE(no_memory),
        CASE(large_stacks),
        CASE(host_shrinks_team),
        CASE(nested_without_room),
        CASE(second_runtime),
    };
    unsetenv("OMP_NUM_THREADS");
    unsetenv("ATTNKIT_NUM_THREADS");
    for (size_t i = 0; argc == 3 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[2], cases[i].name) == 0) {
            plugin_path = argv[1];
            cases[i].run();
            return 0;
        }
    return 2;
}
