/* Turning loaded tokens into the form that steps and chunks take. */
#ifndef AK_GENERIC_LINEAR_PREPARE_H
#define AK_GENERIC_LINEAR_PREPARE_H

#include <math.h>

#include "generic/activations.h"
#include "generic/linear/span.h"

/* Several rows at a time, which hides the latency of their sums. */
AK_INLINE void normalize_some(float *first, int64_t rows, int64_t pitch, int64_t width)
{
    vec squares[AK_CHUNK];
    AK_UNROLLED_FOR (i, AK_CHUNK)
        squares[i] = vec_zero();
    for (int64_t d = 0; d < width; d += VEC_LANES)
        AK_UNROLLED_FOR (i, rows) {
            const vec x = vec_load(first + i * pitch + d);
            squares[i] = vec_fma(x, x, squares[i]);
        }
    float factors[AK_CHUNK];
    vec_store_sums8(factors, squares);
    for (int64_t i = 0; i < rows; i++)
        factors[i] = 1.0F / sqrtf(factors[i] + 1e-6F);
    for (int64_t d = 0; d < width; d += VEC_LANES)
        AK_UNROLLED_FOR (i, rows) {
            float *x = first + i * pitch + d;
            vec_store(x, vec_mul(vec_load(x), vec_set(factors[i])));
        }
}

static AK_OUT_OF_LINE void normalize_rows(float *first, int64_t rows, int64_t pitch, int64_t width)
{
    if (rows == AK_CHUNK)
        normalize_some(first, AK_CHUNK, pitch, width);
    else
        for (int64_t i = 0; i < rows; i++)
            normalize_some(first + i * pitch, 1, pitch, width);
}

static void fill_row(float *row, int64_t width, float value)
{
    for (int64_t i = 0; i < width; i += VEC_LANES)
        vec_store(row + i, vec_set(value));
}

static void exponentiate_head_gates(ak_linear_tokens *t)
{
    float sum = 0;
    for (int64_t i = 0; i < t->count; i++)
        sum += t->head_log_gates[i];
    fill_row(t->log_sums, ak_min(t->key_dim, 1), sum);
    const int64_t lanes = ak_min(VEC_LANES, AK_CHUNK);
    for (int64_t i = 0; i < t->count; i += lanes)
        store_span(t->head_gates + i, vec_exp(load_span(t->head_log_gates + i, lanes)), lanes);
}

static AK_OUT_OF_LINE void exponentiate_gates(const ak_linear_tokens *t)
{
    const ak_token_rows logs = t->log_gates;
    const ak_token_rows gates = t->gates;
    const int64_t count = t->count;
    for (int64_t d = 0; d < t->key_dim; d += VEC_LANES) {
        vec sum = vec_zero();
        for (int64_t i = 0; i < count; i++) {
            const vec x = vec_load(row_of(&logs, 0, i) + d);
            sum = vec_add(sum, x);
            vec_store(row_of(&gates, 0, i) + d, vec_exp(x));
        }
        vec_store(t->log_sums + d, sum);
    }
}

/* Normalises q and k, and turns the gates into multipliers. */
AK_INLINE void prepare_tokens(ak_linear_tokens *t)
{
    if (t->gates_are_logs && t->gate_per_head)
        exponentiate_head_gates(t);
    else if (t->gates_are_logs)
        exponentiate_gates(t);
    if (!t->normalize)
        return;
    normalize_rows(t->k.first, t->count, t->k.pitch, t->key_dim);
    for (int64_t query = 0; query < t->queries; query++)
        normalize_rows(row_of(&t->q, query, 0), t->count, t->q.pitch, t->key_dim);
}

/* Steps take a gate for each channel. */
static void spread_head_gates(const ak_linear_tokens *t)
{
    for (int64_t i = 0; t->gate_per_head && i < t->count; i++)
        fill_row(row_of(&t->gates, 0, i), t->key_dim, t->head_gates[i]);
}

/* Fills a chunk with tokens that change nothing. */
static void pad_chunk(ak_linear_tokens *t)
{
    for (int64_t i = t->count; i < AK_CHUNK; i++) {
        t->beta[i] = 0;
        t->head_gates[i] = 1;
        fill_row(row_of(&t->gates, 0, i), t->key_dim, 1);
        fill_row(row_of(&t->k, 0, i), t->key_dim, 0);
        fill_row(row_of(&t->v, 0, i), t->columns, 0);
        for (int64_t query = 0; query < t->queries; query++)
            fill_row(row_of(&t->q, query, i), t->key_dim, 0);
    }
}

#endif
