/* Runs a prefill and a decode on each ISA that this CPU has, and shows error and speed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <attnkit/attnkit.h>

#include "reference/attention.h"
#include "reference/values.h"
#include "require.h"

enum { HEADS = 8, KV_HEADS = 2, HEAD_SIZE = 64 };

static attnkit_tensor random_tensor(attnkit_dtype dtype, int64_t heads, int64_t tokens)
{
    static uint32_t state;
    void *data = malloc((size_t)attnkit_dtype_bytes(dtype, heads * tokens * HEAD_SIZE));
    require(data, "out of memory");
    attnkit_tensor t = attnkit_tensor_4d(NULL, dtype, 1, heads, tokens, HEAD_SIZE);
    t.data = data;
    for (int64_t i = 0; i < ref_count(&t); i++) {
        state = state * 1664525U + 1013904223U;
        ref_set_flat(&t, i, (int32_t)state * (1.732 * 0x1p-31)); /* variance 1 */
    }
    return t;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double best_seconds(attnkit_context *context, const attnkit_attention_args *args)
{
    double best = INFINITY;
    const double deadline = now() + 0.15;
    do {
        const double start = now();
        check(attnkit_attention(context, args));
        best = fmin(best, now() - start);
    } while (now() < deadline);
    return best;
}

static void show_isa(attnkit_isa isa, const attnkit_attention_args *args, const double *expected,
                     double flops)
{
    const attnkit_context_options options = {.struct_size = sizeof options, .isa = (int32_t)isa};
    attnkit_context *context;
    check(attnkit_context_create(&options, &context));
    float *out = args->out.data;
    for (int64_t i = 0; i < ref_count(&args->out); i++)
        out[i] = NAN;
    const double seconds = best_seconds(context, args);
    attnkit_context_destroy(context);

    double error = 0;
    for (int64_t i = 0; i < ref_count(&args->out); i++)
        error = fmax(error, isnan(out[i]) ? INFINITY : fabs(out[i] - expected[i]));
    printf("  %-7s %9.3f ms %7.1f GFLOP/s   largest error against float64 %.1e\n",
           attnkit_isa_name(isa), 1e3 * seconds, 1e-9 * flops / seconds, error);
    require(error <= 3e-5, "the error is past the documented bound");
}

static void show(const char *name, int64_t queries, int64_t keys, attnkit_dtype cache_dtype)
{
    const attnkit_attention_args args = {
        .struct_size = sizeof args,
        .q = random_tensor(ATTNKIT_F32, HEADS, queries),
        .k = random_tensor(cache_dtype, KV_HEADS, keys),
        .v = random_tensor(cache_dtype, KV_HEADS, keys),
        .out = random_tensor(ATTNKIT_F32, HEADS, queries),
        .causal = true,
    };
    double *expected = malloc((size_t)ref_count(&args.out) * sizeof *expected);
    require(expected, "out of memory");
    ref_attention(&args, expected, NULL);

    printf("\n%s: %d x %d tokens, causal, %d/%d heads of %d, %s cache\n", name, (int)queries,
           (int)keys, HEADS, KV_HEADS, HEAD_SIZE, attnkit_dtype_name(cache_dtype));
    const double flops = 4.0 * (double)ref_count(&args.q) * ((double)keys - (double)queries / 2);
    for (attnkit_isa isa = ATTNKIT_ISA_SCALAR; isa <= ATTNKIT_ISA_NEON; isa++)
        if (attnkit_isa_supported(isa))
            show_isa(isa, &args, expected, flops);
    free(expected);
    free(args.q.data);
    free(args.k.data);
    free(args.v.data);
    free(args.out.data);
}

int main(void)
{
    require(attnkit_context_isa(NULL) && attnkit_context_threads(NULL), attnkit_last_error());
    printf("attnkit %s chose %s, on %d threads\n", attnkit_version(),
           attnkit_isa_name(attnkit_context_isa(NULL)), (int)attnkit_context_threads(NULL));
    show("Prefill", 384, 384, ATTNKIT_F32);
    show("Decode", 1, 4096, ATTNKIT_F16);
    return EXIT_SUCCESS;
}
