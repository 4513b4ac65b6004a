/* The epilogue's steps, each a pass over a tile in L1. */
#ifndef AK_GENERIC_GEMM_STEP_H
#define AK_GENERIC_GEMM_STEP_H

#include "core/gemm_kernels.h"
#include "core/steps.h"
#include "generic/activations.h"

/* vec_max and vec_min are sure to pass on only their second argument's NaN. */
AK_INLINE vec unless_nan(vec x, vec result) { return vec_select(vec_eq(x, x), result, x); }

AK_INLINE vec apply_step(attnkit_step_op op, vec x, const float *y)
{
    switch (op) {
    case ATTNKIT_STEP_ADD: return vec_add(x, vec_load(y));
    case ATTNKIT_STEP_SUB: return vec_sub(x, vec_load(y));
    case ATTNKIT_STEP_MUL: return vec_mul(x, vec_load(y));
    case ATTNKIT_STEP_DIV: return vec_div(x, vec_load(y));
    case ATTNKIT_STEP_MAX: return unless_nan(x, vec_max(x, vec_load(y)));
    case ATTNKIT_STEP_MIN: return unless_nan(x, vec_min(x, vec_load(y)));
    case ATTNKIT_STEP_POW: return vec_pow(x, vec_load(y));
    case ATTNKIT_STEP_RELU: return vec_relu(x);
    case ATTNKIT_STEP_GELU: return vec_gelu(x);
    case ATTNKIT_STEP_GELU_TANH: return vec_gelu_tanh(x);
    case ATTNKIT_STEP_SILU: return vec_silu(x);
    case ATTNKIT_STEP_SIGMOID: return vec_sigmoid(x);
    case ATTNKIT_STEP_SOFTPLUS: return vec_softplus(x);
    case ATTNKIT_STEP_TANH: return vec_tanh(x);
    case ATTNKIT_STEP_EXP: return vec_exp(x);
    case ATTNKIT_STEP_ERF: return vec_erf(x);
    case ATTNKIT_STEP_FLOOR: return vec_floor(x);
    case ATTNKIT_STEP_STORE: break;
    }
    return x;
}

AK_INLINE void step_tile(attnkit_step_op op, float *x, int64_t rows, int64_t width, const float *y,
                         int64_t y_pitch)
{
    for (int64_t i = 0; i < rows; i++, x += AK_GEMM_SLAB, y += y_pitch)
        for (int64_t j = 0; j < width; j += VEC_LANES)
            vec_store(x + j, apply_step(op, vec_load(x + j), y + j));
}

static void gemm_step(int32_t op, float *x, int64_t rows, int64_t width, const float *y,
                      int64_t y_pitch)
{
    AK_UNROLLED_FOR (each, AK_STEP_COUNT)
        if (op == each)
            step_tile((attnkit_step_op)each, x, rows, width, y, y_pitch);
}

#endif
