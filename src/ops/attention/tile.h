/* A task's tile of query rows, and the worker's scratch that holds it. */
#ifndef AK_OPS_ATTENTION_TILE_H
#define AK_OPS_ATTENTION_TILE_H

#include "core/row_kernels.h"
#include "ops/attention/plan.h"

typedef struct {
    int64_t position;
    const char *mask; /* its row of the mask */
    float slope;
    int32_t head, token; /* in out */
} ak_query_row;

/* ALiBi measures from the key nearest to the query. The distance beyond it lowers all of the row's
 * scores alike, and would only round their differences away. */
static inline int64_t ak_alibi_origin(const ak_sequence *sequence, const ak_query_row *row)
{
    return ak_clamp(row->position, 0, sequence->kv_len - 1);
}

typedef struct {
    ak_panel panel;
    /* One per unit of width. Those past `row_count` repeat the last, and are never stored. */
    const ak_query_row *rows;
    int64_t row_count;
    ak_range seen_by_any, seen_by_all; /* by position */
    /* Within the keys being attended: those worth visiting, and some that the mask leaves alone. */
    ak_range visited, unmasked;
} ak_tile_panel;

/* Where each part of a worker's scratch starts, in bytes. No size falls as a call's sizes rise,
 * which is what lets one workspace query cover every smaller call. */
typedef struct {
    int64_t max_tile_rows, key_pitch, value_pitch;
    int64_t scores, mask, staging, keys, values, tiles, end;
} ak_worker_layout;

ak_worker_layout ak_layout_worker(const ak_attention_problem *problem, const ak_kernels *kernels);

typedef struct {
    const ak_attention_problem *problem;
    const ak_kernels *kernels;
    const ak_sequence_plan *plan;
    int64_t group;
    ak_tile_panel *panels;
    int64_t first_panel, panel_count;

    float *state;       /* room for the running softmax of all panels */
    float *chunk_state; /* the same again, if the sequence has several chunks */
    float *scores;
    float *mask;    /* a panel's part of the mask, as f32 */
    float *staging; /* a panel's rows on their way in or out */
    float *keys, *values;
    int64_t key_pitch, value_pitch;
} ak_tile;

/* Whether a tensor's rows are as kernels want them: dense f32, with no columns to pad. */
static inline bool ak_is_whole_vectors_of_f32(const attnkit_tensor *t)
{
    return t->dtype == ATTNKIT_F32 && ak_rows_are_dense(t) && t->shape[3] % AK_TILE_OVERRUN == 0;
}

/* Given a tile's first four fields, sets up the panels `panels` of its group in `scratch`, and
 * loads their queries. The tile's own parts start at byte `offset`, and the result is where they
 * end. Any one fits at layout->tiles. */
int64_t ak_tile_open(ak_tile *tile, const ak_worker_layout *layout, char *scratch, int64_t offset,
                     ak_range panels);

/* Starts the panels' running softmax afresh, at `state`. The first chunk's starts from the sinks.
 */
void ak_tile_reset(const ak_tile *tile, float *state, bool is_first_chunk);

/* Merges the running softmax at `part` into that at `total`, which becomes the panels' own. */
void ak_tile_merge(const ak_tile *tile, float *total, float *part);

/* Writes the panels' rows of `out` and `lse`. */
void ak_tile_store(const ak_tile *tile);

/* The same panels of consecutive groups. */
typedef struct {
    ak_tile tiles[AK_MAX_BAND];
    int64_t count;
    bool next_group_follows; /* on this worker, with the same panels */
} ak_band;

/* Carries the panels' running softmax through `keys`. The caller will take each group through
 * `route`, which holds them, so those keys are worth prefetching. */
void ak_band_attend(const ak_band *band, ak_range keys, ak_range route);

#endif
