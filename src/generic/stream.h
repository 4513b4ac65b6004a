/* The stream kernel of core/layout_kernels.h, for an ISA that defines stream_vector(out, x): a
 * move_vector that bypasses the caches, to an aligned `out`. */
#ifndef AK_GENERIC_STREAM_H
#define AK_GENERIC_STREAM_H

#include "core/layout_kernels.h"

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

#endif
