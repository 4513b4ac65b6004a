#include "bench/workers.h"

#include <math.h>
#include <stdio.h>

#include "bench/clock.h"

enum { MOST_WORKERS = 1024, MOST_TASKS = 1 << 18, RUNS = 3 };

/* One call. Its tasks are numbered through all of its phases. */
static struct {
    int32_t workers;
    int64_t runs, tasks;
    double best[MOST_TASKS]; /* each task's least time in any run so far */
    double in_phases;        /* what this run really spent there */
    double busy, elapsed;    /* of the phases, from the least times */
} call;

static attnkit_context *one_worker, *many_workers;

static void run_phase(void *user_data, attnkit_task_fn run, void *job, int64_t task_count)
{
    (void)user_data;
    const double phase_start = thread_seconds_now();
    if (call.tasks + task_count > MOST_TASKS)
        bench_fail("too many tasks to simulate");
    double clocks[MOST_WORKERS] = {0};
    double last = 0;
    for (int64_t task = 0; task < task_count; task++) {
        int32_t worker = 0;
        for (int32_t other = 1; other < call.workers; other++)
            worker = clocks[other] < clocks[worker] ? other : worker;
        const double start = thread_seconds_now();
        run(job, task, worker);
        const double seconds = thread_seconds_now() - start;
        double *best = &call.best[call.tasks++];
        *best = call.runs ? fmin(*best, seconds) : seconds;
        call.busy += *best;
        clocks[worker] += *best;
        last = fmax(last, clocks[worker]);
    }
    call.elapsed += last;
    call.in_phases += thread_seconds_now() - phase_start;
}

static double time_on(attnkit_context *context, const bench_row *row)
{
    bench_context = context;
    const double start = thread_seconds_now();
    bench_time_calls(row, 1);
    const double seconds = thread_seconds_now() - start;
    bench_context = NULL;
    return seconds;
}

/* What a call does outside its phases keeps one worker busy. */
static void simulate_row(const bench_row *row)
{
    double alone = INFINITY;
    double serial = INFINITY;
    for (call.runs = 0; call.runs < RUNS; call.runs++) {
        alone = fmin(alone, time_on(one_worker, row));
        call.tasks = 0;
        call.in_phases = call.busy = call.elapsed = 0;
        const double seconds = time_on(many_workers, row);
        serial = fmin(serial, seconds - call.in_phases);
    }
    const double elapsed = serial + call.elapsed;
    printf("| %-56s | %14.1f | %5d | %3.0f%% | %7.1fx |\n", row->name, 1e3 * alone, (int)call.tasks,
           100 * (serial + call.busy) / (call.workers * elapsed), alone / elapsed);
}

static attnkit_context *new_context(int32_t threads)
{
    const attnkit_context_options options = {
        .struct_size = sizeof options, .threads = threads, .parallel_for = run_phase};
    attnkit_context *context = NULL;
    if (attnkit_context_create(&options, &context) != ATTNKIT_OK)
        bench_fail(attnkit_last_error());
    return context;
}

void bench_simulate_rows(int32_t workers, char **patterns)
{
    if (workers < 1 || workers > MOST_WORKERS)
        bench_fail("--workers takes a number from 1 to 1024");
    call.workers = workers;
    one_worker = new_context(1);
    many_workers = new_context(workers);
    printf("A simulation of %d workers on one core, with the %s kernels.\n\n", workers,
           attnkit_isa_name(attnkit_context_isa(many_workers)));
    printf(
        "| %-56s | One thread, ms | Tasks | Busy | Speed-up |\n| --- | --- | --- | --- | --- |\n",
        "Row");
    bench_measure_rows(patterns, simulate_row);
    attnkit_context_destroy(one_worker);
    attnkit_context_destroy(many_workers);
}
