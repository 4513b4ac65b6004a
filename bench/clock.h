#ifndef BENCH_CLOCK_H
#define BENCH_CLOCK_H

#include <time.h>

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A monotonic clock. */
static inline double seconds_now(void) { return seconds_on(CLOCK_MONOTONIC); }

/* This thread's CPU time, which stands still while another program has the core. */
static inline double thread_seconds_now(void) { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

#endif
