/* Loops that run at the machine's limits, compiled once for each ISA. */
#ifndef BENCH_PROBE_H
#define BENCH_PROBE_H

#include <stdint.h>

#define PROBE_MAX_STREAMS 8
#define PROBE_READ_STEP 256 /* bytes */

typedef struct {
    /* Runs independent multiply-adds on registers, and returns how many FLOPs that was. */
    double (*multiply_add)(int64_t iterations);
    /* Reads `bytes`, a multiple of `streams` x PROBE_READ_STEP, as that many interleaved streams,
     * prefetching `distance` bytes ahead in each unless that is 0. */
    void (*read)(const char *memory, int64_t bytes, int64_t streams, int64_t distance);
} probe;

extern const probe probe_scalar, probe_avx2, probe_avx512, probe_neon;

#endif
