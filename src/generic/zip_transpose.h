/* Transposing a patch of 1-, 2-, 4- or 8-byte elements in registers.
 *
 * Shuffles within a 16-byte lane are the cheap ones, so the loads do the crossing: each lane is
 * filled from a square of its own, and the squares are transposed side by side. The ISA defines:
 *   vec_bits                      MOVE_BYTES of any bits
 *   load_lanes(x, step)           lane i is the 16 bytes at x + i * step
 *   store_bits(out, bits)         at any alignment
 *   zip(bytes, a, b, pair)        per lane, a0 b0 a1 b1 ...: the first half, then the second */
#ifndef AK_GENERIC_ZIP_TRANSPOSE_H
#define AK_GENERIC_ZIP_TRANSPOSE_H

#include "core/base.h"

enum { LANE_BYTES = 16 };

AK_INLINE int64_t patch_rows(int64_t bytes) { return LANE_BYTES / bytes; }
AK_INLINE int64_t patch_columns(int64_t bytes) { return MOVE_BYTES / bytes; }

/* Element c of the row at out + r * out_stride = element r of the row at x + c * x_stride. */
AK_INLINE void transpose_patch(int64_t bytes, char *out, int64_t out_stride, const char *x,
                               int64_t x_stride)
{
    const int64_t side = patch_rows(bytes);
    const int64_t rounds = __builtin_ctzll((uint64_t)side);
    vec_bits rows[LANE_BYTES];
    AK_UNROLLED_FOR (i, side)
        rows[i] = load_lanes(x + i * x_stride, side * x_stride);
    /* A perfect shuffle rotates the bits of (row, column) by one place. */
    AK_UNROLLED_FOR (round, rounds) {
        vec_bits zipped[LANE_BYTES];
        AK_UNROLLED_FOR (i, side >> 1)
            zip(bytes, rows[i], rows[i + side / 2], zipped + 2 * i);
        AK_UNROLLED_FOR (i, side)
            rows[i] = zipped[i];
    }
    AK_UNROLLED_FOR (i, side)
        store_bits(out + i * out_stride, rows[i]);
}

#endif
