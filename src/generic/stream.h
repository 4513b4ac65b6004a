/* The streaming kernels of core/layout_kernels.h, for an ISA with stores that bypass the caches.
 * It defines these, each for an `out` that is aligned to the size of its stores:
 *   stream_vector(out, x)                move_vector
 *   stream_lane(out, x)                  a move of 16 bytes
 *   stream_as(dtype, out, value)         vec_store_as
 *   stream_lanes_as(dtype, out, value)   the same, 16 bytes at a time
 *   fence_stores()                       `end_streaming` */
#ifndef AK_GENERIC_STREAM_H
#define AK_GENERIC_STREAM_H

#include "core/layout_kernels.h"
#include "generic/layout.h"

_Static_assert(F16_KEEPS_PAYLOAD, "streamed NaNs are not repaired");

/* Streaming part of a line is slow, so a row's ragged ends take ordinary stores. */
static void stream_rows(const ak_grid *out, const ak_grid *x, int64_t rows, int64_t bytes)
{
    for (int64_t row = 0; row < rows; row++) {
        char *to = ak_grid_at(out, row, 0).data;
        const char *from = ak_grid_at(x, row, 0).data;
        int64_t done = ak_min(ak_align_to_line(to) - to, bytes);
        if (done > 0)
            memcpy(to, from, (size_t)done);
        for (; done + AK_CACHE_LINE <= bytes; done += AK_CACHE_LINE)
            AK_UNROLLED_FOR (i, AK_CACHE_LINE / MOVE_BYTES)
                stream_vector(to + done + i * MOVE_BYTES, from + done + i * MOVE_BYTES);
        if (done < bytes)
            memcpy(to + done, from + done, (size_t)(bytes - done));
    }
}

/* Arrays from malloc are aligned for short stores only, which join into lines on their way out. */
AK_INLINE bool takes_whole_vectors(ak_grid out)
{
    return ((uintptr_t)out.data | (uintptr_t)out.row_stride) % MOVE_BYTES == 0;
}

static void stream_moved_rows(ak_grid out, ak_grid x, int64_t rows, int64_t bytes)
{
    const int64_t wide_bytes = takes_whole_vectors(out) ? bytes & -MOVE_BYTES : 0;
    for (int64_t row = 0; row < rows; row++) {
        char *to = out.data + row * out.row_stride;
        const char *from = x.data + row * x.row_stride;
        int64_t done = 0;
        for (; done < wide_bytes; done += MOVE_BYTES)
            stream_vector(to + done, from + done);
#pragma GCC unroll 4
        for (; done < bytes; done += AK_STREAM_ALIGNMENT)
            stream_lane(to + done, from + done);
    }
}

/* Bytes. One long row is too few streams for the CPU's own prefetcher to keep memory busy. */
#define READ_AHEAD INT64_C(2048)

AK_INLINE void stream_converted_rows(conversion types, ak_grid out, ak_grid x, ak_grid bias,
                                     int64_t rows, int64_t columns)
{
    const int64_t ahead = types.x == ATTNKIT_F32 ? READ_AHEAD / 4 : READ_AHEAD / 2;
    const bool is_wide = takes_whole_vectors(out);
    for (int64_t row = 0; row < rows; row++) {
        char *to = out.data + row * out.row_stride;
        const char *from = x.data + row * x.row_stride;
        const char *added = bias.data + row * bias.row_stride;
        for (int64_t column = 0; column < columns; column += VEC_LANES) {
            if (column + ahead < columns)
                __builtin_prefetch(from + (column + ahead) * ak_element_bytes(types.x));
            const vec value = load_sum(types, from, added, column, VEC_LANES);
            if (is_wide)
                stream_as(types.out, to + column * ak_element_bytes(types.out), value);
            else
                stream_lanes_as(types.out, to + column * ak_element_bytes(types.out), value);
        }
    }
}

static void stream_grid(const ak_grid *out, const ak_grid *x, const ak_grid *bias, int64_t rows,
                        int64_t columns)
{
    if (!bias && out->dtype == x->dtype) {
        stream_moved_rows(*out, *x, rows, columns * ak_element_bytes(x->dtype));
        return;
    }
    const conversion types = {out->dtype, x->dtype, bias ? bias->dtype : ATTNKIT_NONE};
    const ak_grid *addend = bias ? bias : x;
    // clang-format off
    WITH_CONSTANT(to, types.out, ATTNKIT_F32)
        WITH_CONSTANT(from, types.x, ATTNKIT_F32)
            WITH_CONSTANT(added, types.bias, ATTNKIT_NONE)
                stream_converted_rows((conversion){to, from, added}, *out, *x, *addend, rows,
                                      columns);
    // clang-format on
}

#define STREAM_KERNELS                                                                             \
    .stream = stream_rows, .stream_grid = stream_grid, .end_streaming = fence_stores

#endif
