/* The depthwise causal convolution. */
#ifndef AK_GENERIC_LINEAR_CONV_H
#define AK_GENERIC_LINEAR_CONV_H

#include "core/linear_kernels.h"
#include "generic/activations.h"
#include "generic/linear/span.h"

#define CONV_VECS INT64_C(4) /* independent sums, which also hide the latency of silu */

AK_INLINE void convolve_at(const ak_conv_block *b, int64_t token, int64_t channel, int64_t vecs,
                           int64_t count)
{
    vec sums[CONV_VECS];
    AK_UNROLLED_FOR (j, vecs)
        sums[j] = vec_load(b->taps + b->width * b->pitch + channel + j * VEC_LANES);
    for (int64_t w = 0; w < b->width; w++) {
        const float *taps = b->taps + w * b->pitch + channel;
        const float *x = b->inputs[token + w] + channel;
        AK_UNROLLED_FOR (j, vecs)
            sums[j] = vec_fma(vec_load(taps + j * VEC_LANES), load_span(x + j * VEC_LANES, count),
                              sums[j]);
    }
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

static void convolve(const ak_conv_block *block)
{
    const ak_conv_block b = *block;
    for (int64_t token = 0; token < b.tokens; token++) {
        int64_t channel = 0;
        for (; channel + CONV_VECS * VEC_LANES <= b.channels; channel += CONV_VECS * VEC_LANES) {
            prefetch_channels(&b.x_ahead, token, channel);
            prefetch_channels(&b.out_ahead, token, channel);
            convolve_at(&b, token, channel, CONV_VECS, VEC_LANES);
        }
        for (; channel < b.channels; channel += VEC_LANES)
            convolve_at(&b, token, channel, 1, ak_min(VEC_LANES, b.channels - channel));
    }
}

#endif
