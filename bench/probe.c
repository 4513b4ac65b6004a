#include VEC_HEADER

#include "bench/probe.h"

/* Enough chains to cover the latency of every FMA unit, and few enough to stay in registers. */
#if defined(__aarch64__) || defined(__AVX512F__)
enum { CHAINS = 24 };
#else
enum { CHAINS = 12 };
#endif

static volatile float unknown = 0.5F;
static _Thread_local volatile float sink;

static void consume(const vec *sums, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        float lanes[VEC_LANES];
        vec_store(lanes, sums[i]);
        for (int64_t lane = 0; lane < VEC_LANES; lane++)
            sink = lanes[lane];
    }
}

static double multiply_add(int64_t iterations)
{
    const vec half = vec_set(unknown);
    vec sums[CHAINS];
    AK_UNROLLED_FOR (i, CHAINS)
        sums[i] = vec_set(unknown);
    for (int64_t step = 0; step < iterations; step++)
        AK_UNROLLED_FOR (i, CHAINS)
            sums[i] = vec_fma(sums[i], half, half);
    consume(sums, CHAINS);
    return 2.0 * VEC_LANES * CHAINS * (double)iterations;
}

static void read_streams(const char *memory, int64_t bytes, int64_t streams, int64_t distance)
{
    const int64_t length = bytes / streams;
    vec sums[4] = {vec_zero(), vec_zero(), vec_zero(), vec_zero()};
    for (int64_t offset = 0; offset < length; offset += PROBE_READ_STEP)
        for (int64_t stream = 0; stream < streams; stream++) {
            const char *step = memory + stream * length + offset;
            AK_UNROLLED_FOR (line, PROBE_READ_STEP / AK_CACHE_LINE) {
                if (distance)
                    __builtin_prefetch(step + line * AK_CACHE_LINE + distance);
                sums[line] = vec_add(sums[line], vec_load((const float *)step + line * 16));
            }
        }
    consume(sums, 4);
}

const probe PROBE = {multiply_add, read_streams};
