/* Times each row on the default context, as a share of this machine's limits.
 *
 *   attnkit_bench [--quick] [PATTERN...]   rows by shell pattern; --quick skips the memory limit
 *   attnkit_bench --limits [BYTES...]      JSON: each precision's peak, each size's read rate
 *   attnkit_bench --workers N PATTERN...   a simulation of N workers (workers.h) */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/clock.h"
#include "bench/machine.h"
#include "bench/workers.h"

static bool quick;
static double peak_flops;

/* Short calls are timed in batches, so that the clock's own cost stays out. */
static double best_time(const bench_row *row)
{
    bench_time_calls(row, 1);
    double best = bench_time_calls(row, 1);
    const int64_t calls = (int64_t)(2e-4 / best) + 1;
    const double deadline = seconds_now() + (row->in_sweep ? 0.05 : 0.4);
    for (int round = 0; round < 4 || seconds_now() < deadline; round++)
        best = fmin(best, bench_time_calls(row, calls));
    return best;
}

static void print_row(const bench_row *row)
{
    const double seconds = best_time(row);
    const double flop_rate = row->flops / seconds;
    const double byte_rate = row->bytes / seconds;
    const double compute_share = flop_rate / (row->peak ? row->peak : peak_flops);
    /* A row with this much arithmetic per byte is bound by the FMA units on any machine. */
    const bool streams = !quick && row->flops < 32 * row->bytes;
    const double memory_share = streams ? byte_rate / measure_read_rate((int64_t)row->bytes) : 0;
    printf("%-48s %11.4f %9.1f %7.1f %5.0f%% of %s\n", row->name, 1e3 * seconds, 1e-9 * flop_rate,
           1e-9 * byte_rate, 100 * fmax(compute_share, memory_share),
           memory_share > compute_share ? "read rate"
           : row->peak                  ? "its own peak"
                                        : "FMA peak");
}

/* A class admits the arithmetic of the finer ones too. */
static void print_peaks(void)
{
    uint64_t features;
    if (attnkit_context_cpu_features(NULL, &features) != ATTNKIT_OK)
        bench_fail(attnkit_last_error());
    double peak = peak_flops;
    for (ak_precision precision = AK_PRECISION_F32; precision <= AK_PRECISION_INT8; precision++) {
        const peak_loop loop = fastest_peak_loop(attnkit_context_isa(NULL), features, precision);
        if (loop)
            peak = fmax(peak, measure_peak(loop, attnkit_context_threads(NULL)));
        printf("%s\"%s\": %.4g", precision == AK_PRECISION_F32 ? "" : ", ",
               ak_precision_name(precision), peak);
    }
}

static void print_limits(char **sizes)
{
    printf("{\"isa\": \"%s\", \"threads\": %d, \"peaks\": {",
           attnkit_isa_name(attnkit_context_isa(NULL)), attnkit_context_threads(NULL));
    print_peaks();
    printf("}, \"read_rates\": {");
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
    if (argc > 2 && strcmp(argv[1], "--workers") == 0) {
        bench_simulate_rows((int32_t)ak_clamp(strtoll(argv[2], NULL, 10), 0, INT32_MAX), argv + 3);
        return EXIT_SUCCESS;
    }
    peak_flops = measure_peak(NULL, attnkit_context_threads(NULL));
    if (argc > 1 && strcmp(argv[1], "--limits") == 0) {
        print_limits(argv + 2);
        return EXIT_SUCCESS;
    }
    quick = argc > 1 && strcmp(argv[1], "--quick") == 0;

    printf("%s, %d threads: FMA peak %.0f GFLOP/s", attnkit_isa_name(attnkit_context_isa(NULL)),
           attnkit_context_threads(NULL), 1e-9 * peak_flops);
    if (!quick)
        printf(", memory %.1f GB/s", 1e-9 * measure_read_rate(INT64_C(1) << 29));
    bench_free_all();
    printf("\n%-48s %11s %9s %7s  %s\n", "row", "ms", "GFLOP/s", "GB/s", "share of the limit");
    bench_measure_rows(argv + 1 + quick, print_row);
    return EXIT_SUCCESS;
}
