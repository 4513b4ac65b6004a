/* How a chunk's decayed rows and its scores are laid out. */
#ifndef AK_GENERIC_LINEAR_PACKED_H
#define AK_GENERIC_LINEAR_PACKED_H

#include "core/linear_kernels.h"

/* Rows are packed in channel blocks of a cache line, [block][token][PACKED], so that a tile
 * reaches all its tokens from one register. */
#define PACKED INT64_C(16)

AK_INLINE int64_t packed_offset(int64_t channel)
{
    return channel + (channel & -PACKED) * (AK_CHUNK - 1);
}

/* Floats in the packed rows of one chunk. */
AK_INLINE int64_t packed_size(int64_t key_dim)
{
    return AK_CHUNK * ((key_dim + PACKED - 1) & -PACKED);
}

/* Each token's scores, with the keys up to its own, follow those of the token before. */
AK_INLINE int64_t first_score(int64_t token) { return token * (token + 1) >> 1; }

#endif
