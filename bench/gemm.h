/* A GEMM row: M x N x K with a bias. */
#ifndef BENCH_GEMM_H
#define BENCH_GEMM_H

#include "bench/bench.h"

typedef enum { PACKED, ROW_MAJOR, TRANSPOSED } weight_form;

typedef struct {
    int64_t m, n, k;
    int64_t batch; /* of both a and b; 0 for none */
    attnkit_dtype weights, values;
    weight_form form;
    bool transpose_a;
    attnkit_step_op step;
    attnkit_precision precision;
    /* With experts, each of the M tokens goes to `uses` of them, and some always to the first. */
    int64_t experts, uses, percent_to_first;
} gemm_row;

const char *bench_form_name(weight_form form);

/* Finishes a row that bench_begin has started. */
void bench_time_gemm(gemm_row row);

#endif
