/* What a file of benchmark rows uses. Each file registers functions with BENCH_FAMILY. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "attnkit/attnkit.h"

/* BENCH_FAMILY(name) { ... } holds rows. Those of a BENCH_SWEEP run only when a pattern on the
 * command line begins with its name. Both name their rows "name/row". */
#define BENCH_FAMILY(name) BENCH_REGISTER(name, false)
#define BENCH_SWEEP(name) BENCH_REGISTER(name, true)
#define BENCH_REGISTER(name, on_request)                                                           \
    static void bench_##name(void);                                                                \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        bench_register(#name, bench_##name, on_request);                                           \
    }                                                                                              \
    static void bench_##name(void)

void bench_register(const char *name, void (*rows)(void), bool on_request);

/* The context for the calls that are timed: null, unless workers are being simulated. */
extern attnkit_context *bench_context;

/* Starts a row with a printf-style name. False if the command line leaves it out. */
__attribute__((format(printf, 1, 2))) bool bench_begin(const char *format, ...);

/* Times run(args), prints the row's best time and its share of the limit, and frees its memory.
 * `flops` and `bytes` are the least arithmetic and traffic that the job needs. */
void bench_finish(attnkit_status (*run)(const void *args), const void *args, double flops,
                  double bytes);

/* Memory that lasts until the row finishes, in huge pages where the system offers them. */
void *bench_alloc(int64_t bytes);

/* A contiguous tensor of random values of about unit variance: bench_tensor(dtype, DIMS(2, 3)). */
attnkit_tensor bench_tensor(attnkit_dtype dtype, int32_t rank, const int64_t *shape);
#define DIMS(...)                                                                                  \
    (int32_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), ((int64_t[]){__VA_ARGS__})

/* The bytes of a view's values. */
double bench_bytes(const attnkit_tensor *t);

/* Frees all that bench_alloc gave out. */
void bench_free_all(void);

_Noreturn void bench_fail(const char *reason);

#endif
