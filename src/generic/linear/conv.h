/* The depthwise causal convolution. */
#ifndef AK_GENERIC_LINEAR_CONV_H
#define AK_GENERIC_LINEAR_CONV_H

#include "core/linear_kernels.h"
#include "generic/activations.h"
#include "generic/linear/span.h"

#define CONV_VECS INT64_C(4)       /* independent sums, which also hide the latency of silu */
#define CONV_F32_TAPS INT64_C(256) /* the most that are summed in f32 */

AK_INLINE void add_taps(vec *sums, const ak_conv_block *b, int64_t token, int64_t channel,
                        int64_t vecs, int64_t count, int64_t first, int64_t stop)
{
    for (int64_t w = first; w < stop; w++) {
        const float *taps = b->taps + w * b->pitch + channel;
        const float *x = b->inputs[token + w] + channel;
        AK_UNROLLED_FOR (j, vecs)
            sums[j] = vec_fma(vec_load(taps + j * VEC_LANES), load_span(x + j * VEC_LANES, count),
                              sums[j]);
    }
}

/* Carries the sums in float64, since a long f32 sum would lose its small terms. */
AK_INLINE void add_many_taps(vec *sums, const ak_conv_block *b, int64_t token, int64_t channel,
                             int64_t vecs, int64_t count)
{
    double totals[CONV_VECS * VEC_LANES] = {0};
    float values[CONV_VECS * VEC_LANES];
    for (int64_t first = 0; first < b->width; first += CONV_F32_TAPS) {
        const int64_t stop = ak_min(first + CONV_F32_TAPS, b->width);
        add_taps(sums, b, token, channel, vecs, count, first, stop);
        AK_UNROLLED_FOR (j, vecs) {
            vec_store(values + j * VEC_LANES, sums[j]);
            sums[j] = vec_set(0.0F);
        }
        for (int64_t i = 0; i < vecs * VEC_LANES; i++)
            totals[i] += (double)values[i];
    }
    for (int64_t i = 0; i < vecs * VEC_LANES; i++)
        values[i] = (float)totals[i];
    AK_UNROLLED_FOR (j, vecs)
        sums[j] = vec_load(values + j * VEC_LANES);
}

AK_INLINE void convolve_at(bool is_long, const ak_conv_block *b, int64_t token, int64_t channel,
                           int64_t vecs, int64_t count)
{
    vec sums[CONV_VECS];
    AK_UNROLLED_FOR (j, vecs)
        sums[j] = vec_load(b->taps + b->width * b->pitch + channel + j * VEC_LANES);
    if (is_long)
        add_many_taps(sums, b, token, channel, vecs, count);
    else
        add_taps(sums, b, token, channel, vecs, count, 0, b->width);
    if (b->silu)
        AK_UNROLLED_FOR (j, vecs)
            sums[j] = vec_silu(sums[j]);
    float *out = b->outputs[token] + channel;
    AK_UNROLLED_FOR (j, vecs)
        store_span(out + j * VEC_LANES, sums[j], count);
}

AK_INLINE void prefetch_channels(const ak_rows_ahead *rows, int64_t token, int64_t channel)
{
    const uintptr_t row = rows->first + (uintptr_t)(token * rows->token_stride);
    AK_UNROLLED_FOR (i, CONV_VECS * VEC_LANES / 16)
        ak_prefetch(row + (uintptr_t)((channel + 16 * i) * rows->channel_stride));
}

AK_INLINE void convolve_as(bool is_long, const ak_conv_block *block)
{
    const ak_conv_block b = *block;
    for (int64_t token = 0; token < b.tokens; token++) {
        int64_t channel = 0;
        for (; channel + CONV_VECS * VEC_LANES <= b.channels; channel += CONV_VECS * VEC_LANES) {
            prefetch_channels(&b.x_ahead, token, channel);
            prefetch_channels(&b.out_ahead, token, channel);
            convolve_at(is_long, &b, token, channel, CONV_VECS, VEC_LANES);
        }
        for (; channel < b.channels; channel += VEC_LANES)
            convolve_at(is_long, &b, token, channel, 1, ak_min(VEC_LANES, b.channels - channel));
    }
}

static AK_OUT_OF_LINE void convolve_long(const ak_conv_block *block) { convolve_as(true, block); }

static void convolve(const ak_conv_block *block)
{
    if (block->width > CONV_F32_TAPS)
        convolve_long(block);
    else
        convolve_as(false, block);
}

#endif
