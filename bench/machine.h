/* This machine's limits, on the default context's ISA and number of threads. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include "bench/peaks.h"

/* The best operations a second of `loop` on this many threads; of nothing but FMAs if it is null.
 */
double measure_peak(peak_loop loop, int32_t threads);

/* The best bytes/s at which a buffer of this size is read again and again, over several ways of
 * reading it. Small buffers give the rate of the cache that they fit. */
double measure_read_rate(int64_t bytes);

#endif
