/* K or V, block by block. Dense, ragged and paged caches differ only in here: kernels see a block
 * as a list of row addresses. */
#ifndef AK_OPS_ATTENTION_STREAM_H
#define AK_OPS_ATTENTION_STREAM_H

#include "ops/attention/tile.h"

/* Some keys of one group. */
typedef struct {
    int64_t group;
    ak_range keys;
} ak_block;

typedef struct {
    ak_block block;
    const char *rows[AK_MAX_KEY_BLOCK + AK_TILE_OVERRUN];
} ak_found_rows;

typedef struct {
    const ak_tile *tile; /* the band's first */
    const attnkit_tensor *cache;
    ak_row_format format;
    int64_t row_bytes;
    bool needs_packing;
    bool panels_start_on_tiles; /* each one's first key is a multiple of AK_TILE_OVERRUN */
    float *packed;
    int64_t pitch;
    /* A block is prefetched at one turn and loaded at the next, so the two alternate. */
    ak_found_rows found[2];
    int64_t turn;

    /* The loaded block: for wide panels `packed` or the cache's own rows, for narrow ones a list.
     */
    const float *floats;
    int64_t floats_pitch;
    const char **rows;
    /* What each narrow panel prefetches in turn, if `looks_ahead`. */
    bool looks_ahead;
    const char *ahead[AK_MAX_NARROW_PANELS * AK_KEY_BLOCK];
} ak_stream;

/* `packed` has room for a block as f32 rows of `pitch`. The panels' `visited` must be set. */
void ak_stream_open(ak_stream *s, const ak_tile *tile, const attnkit_tensor *cache, float *packed,
                    int64_t pitch);

/* Adds the memory of a block, which may be empty, to `queue`. */
void ak_stream_queue(const ak_stream *s, ak_block block, ak_prefetch_queue *queue);

/* Has the narrow panels prefetch, while they read `current`, what they read after it. */
void ak_streams_look_ahead(ak_stream *k, ak_stream *v, ak_block current, ak_block next);

/* The other way to look ahead, for a band: at its turn, each `member` prefetches a share of the
 * whole band's `next` block, in the order that it lies in memory. */
bool ak_stream_can_sweep(const ak_stream *s, ak_block next);
void ak_stream_sweep(ak_stream *s, ak_block next, int64_t member, int64_t band_size);

/* Finds a block's rows, and converts them to f32 unless the kernels can read them in place.
 * A block is loaded at most once, after any look ahead. */
void ak_stream_load(ak_stream *s, ak_block block);

/* The loaded block from its row `first` on, for the tile's panel `panel`. */
static inline ak_kv_block ak_stream_block(const ak_stream *s, int64_t panel, int64_t first,
                                          ak_prefetch_queue *upcoming, int64_t upcoming_lines)
{
    return (ak_kv_block){.floats = s->floats + first * s->floats_pitch,
                         .pitch = s->floats_pitch,
                         .upcoming = upcoming,
                         .upcoming_lines = upcoming_lines,
                         .rows = s->rows + first,
                         .ahead = s->looks_ahead ? s->ahead + panel * AK_KEY_BLOCK : s->rows,
                         .dtype = s->needs_packing ? ATTNKIT_F32 : s->format.dtype};
}

#endif
