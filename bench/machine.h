/* This machine's limits, on the default context's ISA and number of threads. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <stdint.h>

/* The best FLOP/s of a loop of nothing but FMAs. */
double measure_peak_flops(void);

/* The best bytes/s at which a buffer of this size is read again and again, over several ways of
 * reading it. Small buffers give the rate of the cache that they fit. */
double measure_read_rate(int64_t bytes);

#endif
