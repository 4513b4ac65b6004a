/* Single sequences of attention, for the simulation of many workers (workers.h). */
#include "bench/bench.h"
#include "core/base.h"

typedef struct {
    int64_t heads, kv_heads, queries, keys, key_size, value_size;
    int64_t window;
    attnkit_precision precision;
    bool has_mask;              /* in the place of `causal` */
    bool sees_all, token_major; /* it is causal unless it sees all */
} sequence;

static attnkit_status run(const void *args) { return attnkit_attention(bench_context, args); }

static attnkit_tensor cache(const sequence *s, int64_t size)
{
    if (!s->token_major)
        return bench_tensor(ATTNKIT_F16, DIMS(1, s->kv_heads, s->keys, size));
    return attnkit_tensor_transpose(bench_tensor(ATTNKIT_F16, DIMS(1, s->keys, s->kv_heads, size)),
                                    1, 2);
}

static attnkit_tensor causal_mask(const sequence *s)
{
    bool *kept = bench_alloc(s->queries * s->keys);
    for (int64_t i = 0; i < s->queries * s->keys; i++)
        kept[i] = i % s->keys <= i / s->keys + s->keys - s->queries;
    return attnkit_tensor_2d(kept, ATTNKIT_BOOL, s->queries, s->keys);
}

static void time_sequence(const char *prefix, sequence s)
{
    if (!bench_begin("%s%dx%d-heads-%d-%d-size-%d%s%s%s%s%s", prefix, (int)s.queries, (int)s.keys,
                     (int)s.heads, (int)s.kv_heads, (int)s.key_size, s.sees_all ? "-full" : "",
                     s.window ? "-window" : "", s.token_major ? "-token-major" : "",
                     s.has_mask ? "-mask" : "",
                     s.precision == ATTNKIT_PRECISION_INT8 ? "-int8" : ""))
        return;
    attnkit_attention_args args = {
        .struct_size = sizeof args,
        .q = bench_tensor(ATTNKIT_F32, DIMS(1, s.heads, s.queries, s.key_size)),
        .k = cache(&s, s.key_size),
        .v = cache(&s, s.value_size),
        .out = bench_tensor(ATTNKIT_F32, DIMS(1, s.heads, s.queries, s.value_size)),
        .causal = !s.sees_all && !s.has_mask,
        .precision = (int32_t)s.precision,
        .window = s.window,
    };
    if (s.has_mask)
        args.mask = causal_mask(&s);
    const double keys =
        s.window ? (double)s.window : (double)s.keys - (s.sees_all ? 0 : (double)s.queries / 2);
    bench_finish(run, &args, 2 * keys * (double)(s.heads * s.queries * (s.key_size + s.value_size)),
                 bench_bytes(&args.q) + bench_bytes(&args.k) + bench_bytes(&args.v) +
                     bench_bytes(&args.out));
}

#define SIZES(h, kv, q, k, d)                                                                      \
    .heads = (h), .kv_heads = (kv), .queries = (q), .keys = (k), .key_size = (d), .value_size = (d)

/* For `make bench-cores`. */
BENCH_SWEEP(cores)
{
    static const sequence rows[] = {
        {128, 1, 1, 32768, .key_size = 576, .value_size = 512},
        {SIZES(32, 8, 1, 65536, 128)},
        {SIZES(32, 8, 1, 65536, 128), .token_major = true},
        {SIZES(32, 8, 25, 16384, 128)},
        {SIZES(8, 1, 64, 8192, 256)},
        {SIZES(32, 8, 128, 2048, 128)},
        {SIZES(32, 8, 1024, 1024, 128)},
        {SIZES(1, 1, 4096, 4096, 128)},
        {SIZES(12, 12, 1024, 1024, 64), .sees_all = true},
    };
    for (int64_t i = 0; i < AK_COUNT_OF(rows); i++)
        time_sequence("attention/", rows[i]);
}

/* Gives the sequence the keys for about 20 ms on a core of 150 GFLOP/s. It is hardest to share out
 * the least work. */
static void time_least_work(sequence s)
{
    const int64_t multiply_adds = 1050000000;
    const int64_t reading = 8; /* rows that would cost as much */
    const int64_t key_work =
        (s.heads * s.queries + reading * s.kv_heads) * (s.key_size + s.value_size);
    s.keys = multiply_adds / key_work + (s.sees_all ? 0 : s.queries / 2);
    if (s.sees_all || s.keys >= s.queries)
        time_sequence("", s);
}

BENCH_SWEEP(cores_sweep)
{
    static const int64_t heads[][4] = {{1, 1, 128, 128}, {8, 1, 256, 256},   {128, 1, 576, 512},
                                       {9, 3, 64, 64},   {28, 4, 128, 128},  {32, 8, 128, 128},
                                       {12, 12, 64, 64}, {40, 40, 128, 128}, {71, 1, 64, 64}};
    static const int64_t queries[] = {1, 4, 13, 25, 50, 97, 200, 450, 1000, 2000};
    for (int64_t i = 0; i < AK_COUNT_OF(heads); i++)
        for (int64_t j = 0; j < AK_COUNT_OF(queries); j++)
            time_least_work((sequence){heads[i][0], heads[i][1], queries[j], 0, heads[i][2],
                                       heads[i][3], .sees_all = j % 3 == 2,
                                       .token_major = (i + j) % 2});
    static const sequence others[] = {
        {SIZES(1, 1, 2900, 2900, 128)},
        {SIZES(2, 2, 2800, 2800, 64)},
        {SIZES(1, 1, 1400, 1400, 512)},
        {SIZES(4, 1, 1000, 1000, 256)},
        {SIZES(9, 3, 1300, 1300, 64)},
        {SIZES(32, 8, 490, 490, 128)},
        {SIZES(8, 2, 520, 8192, 128), .window = 1024},
        {SIZES(1, 1, 6200, 6200, 128), .window = 700},
        {SIZES(1, 1, 3200, 3200, 128), .window = 1600},
        {SIZES(8, 1, 64, 8192, 256), .window = 4096},
        {SIZES(1, 1, 2900, 2900, 128), .has_mask = true},
        {SIZES(9, 3, 1300, 1300, 64), .has_mask = true},
        {SIZES(32, 8, 32, 4096, 128), .has_mask = true, .token_major = true},
        {128, 1, 1, 16384, 576, 512, .precision = ATTNKIT_PRECISION_INT8},
        {SIZES(32, 8, 25, 8192, 128), .precision = ATTNKIT_PRECISION_INT8},
        {SIZES(8, 1, 64, 8192, 256), .precision = ATTNKIT_PRECISION_INT8},
        {SIZES(1, 1, 4096, 4096, 128), .precision = ATTNKIT_PRECISION_INT8},
    };
    for (int64_t i = 0; i < AK_COUNT_OF(others); i++)
        time_sequence("", others[i]);
}
