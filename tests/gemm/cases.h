/* Building GEMM calls for the tests. */
#ifndef GEMM_CASES_H
#define GEMM_CASES_H

#include "core/gemm_kernels.h"
#include "harness/harness.h"
#include "reference/gemm.h"

/* Contiguous f32 [m,k] and [k,n] full of ones, and an output full of NaN. */
attnkit_gemm_args gemm_of_ones(int64_t m, int64_t n, int64_t k);

void gemm_set_epilogue(attnkit_gemm_args *args, const attnkit_epilogue_step *steps, int64_t count);

/* The same call with b packed into read-only memory of exactly the size asked for. */
attnkit_gemm_args gemm_with_packed_b(attnkit_context *context, attnkit_gemm_args args);

attnkit_dtype gemm_any_format(rng *r);

/* Fills a b_index: evenly, or with most rows for one expert. Some rows get -1. */
void gemm_route_rows(rng *r, const attnkit_tensor *b_index, int64_t experts);

/* Calls `body` for each of the ISA's kernels that runs here, with a context that has the features
 * which that kernel needs and no others. */
void gemm_on_each_kernel(attnkit_isa isa,
                         void (*body)(attnkit_context *context, const ak_gemm_kernel *kernel));

#endif
