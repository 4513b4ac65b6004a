/* GEMM and its epilogue in float64. */
#ifndef REFERENCE_GEMM_H
#define REFERENCE_GEMM_H

#include "attnkit/gemm.h"

/* Any step but a store. Unary steps ignore y. */
double ref_step(attnkit_step_op op, double x, double y);

/* Writes the result in row-major order, and what step i stores to stored[i]; `stored` may be null
 * if no step stores. Takes valid arguments with an unpacked b, and writes to none of their views.
 */
void ref_gemm(const attnkit_gemm_args *args, double *out, double *const *stored);

#endif
