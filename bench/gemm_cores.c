/* Single products, for the simulation of many workers (workers.h). */
#include <stdio.h>

#include "bench/gemm.h"
#include "core/traits.h"

#define Q4_K_INT8 .weights = ATTNKIT_Q4_K, .precision = ATTNKIT_PRECISION_INT8

static void time_product(gemm_row row)
{
    char mixture[64] = "";
    if (row.experts)
        (void)snprintf(mixture, sizeof mixture, "-%d-of-%d-experts%s", (int)row.uses,
                       (int)row.experts, row.percent_to_first ? "-uneven" : "");
    if (bench_begin("gemm/%dx%dx%d-%s-%s%s", (int)row.m, (int)row.n, (int)row.k,
                    attnkit_dtype_name(row.weights ? row.weights : ATTNKIT_F32),
                    bench_form_name(row.form), mixture))
        bench_time_gemm(row);
}

/* For `make bench-cores`. */
BENCH_SWEEP(cores)
{
    static const gemm_row rows[] = {
        {1024, 4096, 4096, .form = PACKED},
        {512, 3072, 768, .form = PACKED},
        {64, 4096, 4096, .form = PACKED},
        {32, 1024, 32768, .form = ROW_MAJOR},
        {128, 128, 65536, .form = TRANSPOSED},
        {16384, 64, 1024, .form = PACKED},
        {512, 4096, 4096, Q4_K_INT8},
        {1, 32000, 4096, .weights = ATTNKIT_F16, .form = TRANSPOSED},
        {256, 768, 2048, Q4_K_INT8, .experts = 128, .uses = 8},
        {256, 768, 2048, Q4_K_INT8, .experts = 128, .uses = 8, .percent_to_first = 80},
    };
    for (int64_t i = 0; i < AK_COUNT_OF(rows); i++)
        time_product(rows[i]);
}

/* Gives the product the columns for 20 to 40 ms on a core of 150 GFLOP/s. It is hardest to share
 * out the least work. */
static void time_least_work(gemm_row row)
{
    const int64_t multiply_adds = row.precision ? 4000000000 : 1400000000;
    const int64_t reading = row.precision ? 12 : 20; /* rows that would cost as much */
    row.n = multiply_adds / ((row.m + reading) * row.k);
    time_product(row);
}

BENCH_SWEEP(cores_sweep)
{
    static const int64_t counts[] = {1, 8, 24, 70, 200, 700, 5000};
    static const int64_t depths[] = {1024, 4096, 14336, 28672, 100352};
    for (int64_t i = 0; i < AK_COUNT_OF(counts); i++)
        for (int64_t j = 0; j < AK_COUNT_OF(depths); j++) {
            const weight_form form = (weight_form)((i + j) % 3);
            time_least_work((gemm_row){counts[i], 0, depths[j], .form = form});
            time_least_work((gemm_row){counts[i], 0, depths[j], Q4_K_INT8,
                                       .form = form == PACKED ? TRANSPOSED : PACKED});
        }
}
