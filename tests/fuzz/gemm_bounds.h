/* How far a fuzzed product may lie from the reference when its operands or sums are rounded. */
#ifndef FUZZ_GEMM_BOUNDS_H
#define FUZZ_GEMM_BOUNDS_H

#include "fuzz/calls.h"

/* The most that an attnkit_precision may move a value, as a share of the largest under its scale.
 */
double fuzz_rounding_unit(int32_t precision);

/* The worst error of alpha * a @ b in each element, or null if that product is exact. It is not
 * finite where a weight is not. Takes valid arguments with an unpacked b, and an `a` within 1. */
const double *fuzz_product_bounds(const attnkit_gemm_args *args);

/* fuzz_expect, for a tensor that holds the product after the epilogue's first `steps` steps. */
void fuzz_expect_product(const attnkit_gemm_args *args, const double *bounds, int32_t steps,
                         const attnkit_tensor *out, double *expected);

#endif
