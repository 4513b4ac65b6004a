/* K or V, block by block. Dense, ragged and paged caches differ only in here: kernels see a block
 * as a list of row addresses. */
#ifndef AK_OPS_ATTENTION_STREAM_H
#define AK_OPS_ATTENTION_STREAM_H

#include "ops/attention/tile.h"

typedef struct {
    const ak_tile *tile;
    const attnkit_tensor *cache;
    ak_row_format format;
    bool needs_packing;
    float *packed;
    int64_t pitch;
    const char *rows[AK_MAX_KEY_BLOCK + AK_TILE_OVERRUN];
} ak_stream;

/* `packed` has room for a block as f32 rows of `pitch`. */
void ak_stream_open(ak_stream *s, const ak_tile *tile, const attnkit_tensor *cache, float *packed,
                    int64_t pitch);

/* Adds the memory of some group's `keys`, which may be empty, to `queue`. */
void ak_stream_queue(const ak_stream *s, int64_t group, ak_range keys, ak_prefetch_queue *queue);

/* Finds the rows of `keys`, and converts them to f32 unless the kernels can read them in place. */
void ak_stream_load(ak_stream *s, ak_range keys);

/* The loaded block from its row `first` on. */
static inline ak_kv_block ak_stream_block(const ak_stream *s, int64_t first,
                                          ak_prefetch_queue *upcoming, int64_t upcoming_lines)
{
    return (ak_kv_block){.packed = s->packed + first * s->pitch,
                         .pitch = s->pitch,
                         .rows = s->rows + first,
                         .dtype = s->needs_packing ? ATTNKIT_F32 : s->format.dtype,
                         .upcoming = upcoming,
                         .upcoming_lines = upcoming_lines};
}

#endif
