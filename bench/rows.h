/* What a benchmark program uses to walk the registered rows. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "bench/bench.h"

typedef struct {
    const char *name;
    attnkit_status (*run)(const void *args);
    const void *args;
    double flops, bytes;
    double peak;   /* operations a second that its arithmetic allows; 0 for all threads' FMAs */
    bool in_sweep; /* sweeps have many rows, so each gets less time */
} bench_row;

/* Passes `measure` each row that matches one of the shell patterns, which end with a null.
 * No patterns means every row outside the sweeps. Fails if no row matches. */
void bench_measure_rows(char **patterns, void (*measure)(const bench_row *row));

/* bench_finish, for a row that lacks only its name. */
void bench_finish_row(bench_row row);

/* The mean seconds of `calls` calls in a row. Fails if one is refused. */
double bench_time_calls(const bench_row *row, int64_t calls);

#endif
