/* Times each row on the default context, as a share of this machine's limits.
 *
 *   attnkit_bench [--quick] [PATTERN...]   rows by shell pattern; --quick skips the memory limit
 *   attnkit_bench --limits [BYTES...]      JSON: FMA peak, and the read rate at each size */
#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/bench.h"
#include "bench/machine.h"
#include "core/base.h"

typedef struct {
    const char *name;
    void (*rows)(void);
    bool on_request;
} family;

static family families[32];
static int64_t family_count;

static char **patterns;
static bool quick;
static double peak_flops;
static const family *current_family;
static char row_name[96];
static int64_t rows_run;

void bench_fail(const char *reason)
{
    (void)fprintf(stderr, "attnkit_bench: %s\n", reason);
    exit(EXIT_FAILURE);
}

void bench_register(const char *name, void (*rows)(void), bool on_request)
{
    if (family_count == AK_COUNT_OF(families))
        bench_fail("too many families");
    families[family_count++] = (family){name, rows, on_request};
}

bool bench_begin(const char *format, ...)
{
    const size_t prefix = (size_t)snprintf(row_name, sizeof row_name, "%s/", current_family->name);
    va_list values;
    va_start(values, format);
    (void)vsnprintf(row_name + prefix, sizeof row_name - prefix, format, values);
    va_end(values);
    for (char **pattern = patterns; *pattern; pattern++)
        if (fnmatch(*pattern, row_name, 0) == 0 &&
            (!current_family->on_request || strncmp(*pattern, row_name, prefix - 1) == 0))
            return true;
    return !*patterns && !current_family->on_request;
}

static double time_calls(attnkit_status (*run)(const void *), const void *args, int64_t calls)
{
    const double start = seconds_now();
    for (int64_t i = 0; i < calls; i++)
        if (run(args) != ATTNKIT_OK)
            bench_fail(attnkit_last_error());
    return (seconds_now() - start) / (double)calls;
}

/* Short calls are timed in batches, so that the clock's own cost stays out. */
static double best_time(attnkit_status (*run)(const void *), const void *args)
{
    time_calls(run, args, 1);
    double best = time_calls(run, args, 1);
    const int64_t calls = (int64_t)(2e-4 / best) + 1;
    const double deadline = seconds_now() + (current_family->on_request ? 0.05 : 0.4);
    for (int round = 0; round < 4 || seconds_now() < deadline; round++)
        best = fmin(best, time_calls(run, args, calls));
    return best;
}

void bench_finish(attnkit_status (*run)(const void *), const void *args, double flops, double bytes)
{
    const double seconds = best_time(run, args);
    const double compute_share = flops / peak_flops / seconds;
    /* A row with this much arithmetic per byte is bound by the FMA units on any machine. */
    const bool streams = !quick && flops < 32 * bytes;
    const double memory_share = streams ? bytes / measure_read_rate((int64_t)bytes) / seconds : 0;
    printf("%-40s %11.4f %9.1f %7.1f %5.0f%% of %s\n", row_name, 1e3 * seconds,
           1e-9 * flops / seconds, 1e-9 * bytes / seconds, 100 * fmax(compute_share, memory_share),
           memory_share > compute_share ? "read rate" : "FMA peak");
    (void)fflush(stdout);
    bench_free_all();
    rows_run++;
}

static void print_limits(char **sizes)
{
    printf("{\"isa\": \"%s\", \"threads\": %d, \"peak_flops\": %.4g, \"read_rates\": {",
           attnkit_isa_name(attnkit_context_isa(NULL)), attnkit_context_threads(NULL), peak_flops);
    for (char **size = sizes; *size; size++) {
        printf("%s\"%s\": %.4g", size == sizes ? "" : ", ", *size,
               measure_read_rate(strtoll(*size, NULL, 10)));
        bench_free_all();
    }
    printf("}}\n");
}

int main(int argc, char **argv)
{
    if (!attnkit_context_isa(NULL) || !attnkit_context_threads(NULL))
        bench_fail(attnkit_last_error());
    peak_flops = measure_peak_flops();
    if (argc > 1 && strcmp(argv[1], "--limits") == 0) {
        print_limits(argv + 2);
        return EXIT_SUCCESS;
    }
    quick = argc > 1 && strcmp(argv[1], "--quick") == 0;
    patterns = argv + 1 + quick;

    printf("%s, %d threads: FMA peak %.0f GFLOP/s", attnkit_isa_name(attnkit_context_isa(NULL)),
           attnkit_context_threads(NULL), 1e-9 * peak_flops);
    if (!quick)
        printf(", memory %.1f GB/s", 1e-9 * measure_read_rate(INT64_C(1) << 29));
    bench_free_all();
    printf("\n%-40s %11s %9s %7s  %s\n", "row", "ms", "GFLOP/s", "GB/s", "share of the limit");
    for (current_family = families; current_family < families + family_count; current_family++)
        current_family->rows();
    if (rows_run == 0)
        bench_fail("no row matches; try a pattern such as 'attention/*'");
    return EXIT_SUCCESS;
}
