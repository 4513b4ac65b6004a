/* The kernels of linear attention and of the causal convolution. */
#ifndef AK_CORE_LINEAR_KERNELS_H
#define AK_CORE_LINEAR_KERNELS_H

#include "core/base.h"

/* Tokens in a chunk. Work within a chunk grows with its length, and the cost of loading, decaying
 * and storing the state shrinks with it: the sum is flat from 6 to 12. */
#define AK_CHUNK INT64_C(8)

/* Up to AK_CHUNK tokens of one head, as f32 rows in scratch that are padded to whole vectors.
 * Columns of the state never mix, so v, out and the state may be any range of them. */
typedef struct {
    int64_t key_dim, columns;       /* neither is 0 for a chunk; a step takes a key_dim of 0 */
    int64_t key_pitch, value_pitch; /* floats from one row to the next */
    int64_t queries;                /* query heads that read this state */
    float scale;
    bool is_delta, gates_are_logs, gate_per_head, normalize;

    float *q;     /* [queries][AK_CHUNK][key_pitch] */
    float *k;     /* [AK_CHUNK][key_pitch] */
    float *gates; /* [AK_CHUNK][key_pitch] */
    float *v;     /* [AK_CHUNK][value_pitch] */
    float *out;   /* [queries][AK_CHUNK][value_pitch] */
    float beta[AK_CHUNK];
    float head_gates[AK_CHUNK];

    /* The chunk kernel's own. `decay_debt` carries over between chunks and starts at zero. */
    float *queries_from_start;            /* as large as q */
    float *keys_from_start, *keys_to_end; /* as large as k */
    float *chunk_decay, *decay_debt;      /* [key_pitch] */
    float *scores;                        /* [queries + 1][AK_CHUNK][AK_CHUNK] */
} ak_linear_tokens;

/* A state with dense rows, which a step reads from one place and writes to the same or another. */
typedef struct {
    const float *from;
    float *to;
    int64_t from_pitch, to_pitch; /* floats from one row to the next */
    bool transposed;              /* rows are value columns, not key channels */
    int64_t next;                 /* bytes from `from` to the state that is needed next */
} ak_linear_state;

/* Memory to prefetch. `first` is the start of a cache line. */
typedef struct {
    uintptr_t first, end;
} ak_byte_range;

/* Rows to prefetch, one for each token of a block. */
typedef struct {
    uintptr_t first;
    int64_t token_stride, channel_stride; /* in bytes */
} ak_rows_ahead;

/* `tokens` outputs of a convolution over `channels` dense channels. */
typedef struct {
    int64_t tokens, channels, width;
    const float *const *inputs; /* [width - 1 + tokens] rows, oldest first; not padded */
    float *const *outputs;      /* [tokens] rows; not padded */
    const float *taps;          /* [width + 1][pitch]: the weights by tap, then the bias */
    int64_t pitch;
    bool silu;
    ak_rows_ahead x_ahead, out_ahead;
} ak_conv_block;

typedef struct ak_linear_kernels {
    /* Turns the first `count` tokens as loaded into what the kernels below take: q and k
     * normalised, and a multiplier for each channel. */
    void (*prepare)(ak_linear_tokens *tokens, int64_t count);

    /* The sequential form, for one token. Touches only the state's own elements. Overwrites v. */
    void (*step)(const ak_linear_tokens *tokens, int64_t token, const ak_linear_state *state);

    /* The matrix form, for `count` tokens and a state [key_dim][value_pitch]. Overwrites v.
     * Does nothing and returns false unless all gates are within [-1, 1]: a product of larger
     * ones can overflow, or revive what has underflowed, where the state itself would not.
     * Prefetches a list of ranges a little at a time, between its arithmetic. */
    bool (*chunk)(ak_linear_tokens *tokens, int64_t count, float *state,
                  const ak_byte_range *ranges, const ak_byte_range *ranges_end);

    void (*convolve)(const ak_conv_block *block);
} ak_linear_kernels;

#endif
