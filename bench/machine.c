#include "bench/machine.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "attnkit/context.h"
#include "bench/bench.h"
#include "bench/clock.h"
#include "bench/probe.h"
#include "core/base.h"

static const probe *default_probe(void)
{
    switch (attnkit_context_isa(NULL)) {
#ifdef AK_HAVE_AVX2
    case ATTNKIT_ISA_AVX2: return &probe_avx2;
#endif
#ifdef AK_HAVE_AVX512
    case ATTNKIT_ISA_AVX512: return &probe_avx512;
#endif
#ifdef AK_HAVE_NEON
    case ATTNKIT_ISA_NEON: return &probe_neon;
#endif
    default: return &probe_scalar;
    }
}

/* One thread's part of a trial: its loop, or reading if `memory` is set. */
typedef struct {
    pthread_t thread;
    pthread_barrier_t *gate;
    peak_loop loop;
    const char *memory;
    int64_t bytes, streams, distance;
    double amount, started, ended;
} share;

static void *run_share(void *opaque)
{
    share *s = opaque;
    const probe *loops = default_probe();
    const int64_t passes = s->memory ? ak_ceil_div(INT64_C(1) << 27, s->bytes) : 0;
    pthread_barrier_wait(s->gate);
    s->started = seconds_now();
    for (int64_t pass = 0; pass < passes; pass++)
        loops->read(s->memory, s->bytes, s->streams, s->distance);
    s->amount = s->memory ? (double)(passes * s->bytes) : s->loop(1000000);
    s->ended = seconds_now();
    return NULL;
}

/* The rate of all threads together, each with its own part of the memory. */
static double run_trial(share model, int32_t threads)
{
    static share shares[ATTNKIT_MAX_THREADS];
    pthread_barrier_t gate;
    pthread_barrier_init(&gate, NULL, (unsigned)threads);
    for (int32_t i = 0; i < threads; i++) {
        shares[i] = model;
        shares[i].gate = &gate;
        shares[i].memory = model.memory ? model.memory + i * model.bytes : NULL;
        if (pthread_create(&shares[i].thread, NULL, run_share, &shares[i]) != 0)
            bench_fail("cannot start a thread");
    }
    double amount = 0;
    double started = INFINITY;
    double ended = 0;
    for (int32_t i = 0; i < threads; i++) {
        pthread_join(shares[i].thread, NULL);
        amount += shares[i].amount;
        started = fmin(started, shares[i].started);
        ended = fmax(ended, shares[i].ended);
    }
    pthread_barrier_destroy(&gate);
    return amount / (ended - started);
}

double measure_peak(peak_loop loop, int32_t threads)
{
    double best = 0;
    for (int trial = 0; trial < 30; trial++)
        best = fmax(
            best, run_trial((share){.loop = loop ? loop : default_probe()->multiply_add}, threads));
    return best;
}

double measure_read_rate(int64_t bytes)
{
    const int32_t threads = attnkit_context_threads(NULL);
    const int64_t each =
        ak_round_up(ak_max(bytes / threads, 1), (int64_t)PROBE_MAX_STREAMS * PROBE_READ_STEP);
    char *memory = bench_alloc(each * threads);
    memset(memory, 0x3C, (size_t)(each * threads));
    double best = 0;
    for (int trial = 0; trial < 2; trial++)
        for (int64_t streams = 1; streams <= PROBE_MAX_STREAMS; streams *= 2)
            for (int64_t distance = 0; distance <= 2048; distance += 2048) {
                const share model = {
                    .memory = memory, .bytes = each, .streams = streams, .distance = distance};
                best = fmax(best, run_trial(model, threads));
            }
    return best;
}
