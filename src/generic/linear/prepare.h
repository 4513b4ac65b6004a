/* Turning loaded tokens into the form that steps and chunks take. */
#ifndef AK_GENERIC_LINEAR_PREPARE_H
#define AK_GENERIC_LINEAR_PREPARE_H

#include <math.h>

#include "core/linear_kernels.h"
#include "generic/activations.h"

static void normalize_rows(float *rows, int64_t count, int64_t pitch, int64_t width)
{
    float factors[AK_CHUNK];
    for (int64_t i = 0; i < count; i++) {
        vec squares = vec_zero();
        for (int64_t d = 0; d < width; d += VEC_LANES) {
            const vec x = vec_load(rows + i * pitch + d);
            squares = vec_fma(x, x, squares);
        }
        factors[i] = 1.0F / sqrtf(vec_sum(squares) + 1e-6F);
    }
    for (int64_t i = 0; i < count; i++) {
        const vec factor = vec_set(factors[i]);
        for (int64_t d = 0; d < width; d += VEC_LANES)
            vec_store(rows + i * pitch + d, vec_mul(vec_load(rows + i * pitch + d), factor));
    }
}

static void spread_head_gates(ak_linear_tokens *t, int64_t count)
{
    for (int64_t i = 0; t->gates_are_logs && i < count; i += VEC_LANES) {
        const int64_t lanes = ak_min(VEC_LANES, AK_CHUNK);
        vec_store_partial(t->head_gates + i, vec_exp(vec_load_partial(t->head_gates + i, lanes)),
                          lanes);
    }
    const int64_t width = t->key_dim;
    for (int64_t i = 0; i < count; i++) {
        float *row = t->gates + i * t->key_pitch;
        const vec gate = vec_set(t->head_gates[i]);
        for (int64_t d = 0; d < width; d += VEC_LANES)
            vec_store(row + d, gate);
    }
}

static void exponentiate_gates(const ak_linear_tokens *t, int64_t count)
{
    const int64_t width = t->key_dim;
    for (int64_t i = 0; i < count; i++) {
        float *row = t->gates + i * t->key_pitch;
        for (int64_t d = 0; d < width; d += VEC_LANES)
            vec_store(row + d, vec_exp(vec_load(row + d)));
    }
}

static void prepare_tokens(ak_linear_tokens *t, int64_t count)
{
    if (t->gate_per_head)
        spread_head_gates(t, count);
    else if (t->gates_are_logs)
        exponentiate_gates(t, count);
    if (!t->normalize)
        return;
    normalize_rows(t->k, count, t->key_pitch, t->key_dim);
    for (int64_t query = 0; query < t->queries; query++)
        normalize_rows(t->q + query * AK_CHUNK * t->key_pitch, count, t->key_pitch, t->key_dim);
}

#endif
