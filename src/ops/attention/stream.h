/* K or V, block by block. Dense, ragged and paged caches differ only in here: packers see a block
 * as a list of row addresses. */
#ifndef AK_OPS_ATTENTION_STREAM_H
#define AK_OPS_ATTENTION_STREAM_H

#include "ops/attention/deck.h"

/* Some keys of one group. Calls made for every block take the two apart, in registers. */
typedef struct {
    int64_t group;
    ak_range keys;
} ak_block;

typedef struct {
    int64_t group;
    ak_range keys;
    const char *rows[AK_MAX_KEY_BLOCK + AK_TILE_OVERRUN];
} ak_found_rows;

typedef struct {
    ak_range keys;
    const char *rows[AK_KEY_BLOCK + AK_TILE_OVERRUN];
} ak_found_tokens;

typedef struct ak_stream {
    const ak_deck *deck; /* the band's first */
    const attnkit_tensor *cache;
    const ak_kv_packer *packer;
    int64_t row_bytes;
    bool has_dense_rows;
    bool may_borrow; /* the packer can, and each panel starts at a multiple of AK_TILE_OVERRUN */
    /* A block is prefetched at one turn and loaded at the next, so the two alternate. */
    ak_found_rows found[2];
    int64_t turn;
    ak_found_tokens tokens[2]; /* of neighbouring blocks, for all heads of a band */
    ak_kv_block block;         /* the loaded one */
    /* What each thin panel prefetches in turn, if `looks_ahead`. */
    bool looks_ahead;
    const char *ahead[AK_MAX_THIN_PANELS * AK_KEY_BLOCK];
} ak_stream;

/* `room` is the packer's. The panels' `visited` must be set. */
void ak_stream_open(ak_stream *s, const ak_deck *deck, const attnkit_tensor *cache,
                    const ak_kv_packer *packer, void *room);

/* Keys whose rows are evenly spaced: the rest of a page, or without pages all of them. */
typedef struct {
    const char *first;
    int64_t count;
} ak_run;

AK_INLINE ak_run ak_run_from(const ak_stream *s, int64_t group, ak_range keys)
{
    const attnkit_tensor *cache = s->cache;
    const attnkit_tensor *page_table = &s->deck->problem->args.page_table;
    const ak_sequence *sequence = &s->deck->plan->sequence;
    const int64_t head = ak_wrap(group, cache->shape[1]);
    if (!ak_present(page_table))
        return (ak_run){ak_address(cache, ak_wrap(sequence->index, cache->shape[0]), head,
                                   sequence->kv_start + keys.begin),
                        keys.end - keys.begin};
    const uint32_t page_size = (uint32_t)cache->shape[2];
    const int64_t page = ak_page_at(page_table, sequence->index, (uint32_t)keys.begin / page_size);
    const int64_t slot = (uint32_t)keys.begin % page_size;
    return (ak_run){ak_address(cache, page, head, slot),
                    ak_min(keys.end - keys.begin, page_size - slot)};
}

/* The rows of head 0 in a thin panel's block. They last until the block after the next is found. */
const char *const *ak_find_tokens(ak_stream *s, ak_range keys);

/* From a token's row of head 0 to that of a group. */
static inline int64_t ak_group_offset(const ak_stream *s, int64_t group)
{
    return ak_wrap(group, s->cache->shape[1]) * s->cache->strides[1];
}

/* The addresses of a block's rows, which are kept for the turn `turn` that loads it. */
const char **ak_find_rows(ak_stream *s, int64_t group, ak_range keys, int64_t turn);

/* Has the packer borrow a block if it will, and else pack it. A block is loaded at most once, after
 * any look ahead. */
void ak_stream_load(ak_stream *s, int64_t group, ak_range keys);
void ak_stream_pack(ak_stream *s, int64_t group, ak_range keys);

/* The loaded block from its row `first` on, for the deck's panel `panel`. */
static inline ak_kv_operand ak_stream_operand(const ak_stream *s, int64_t panel, int64_t first,
                                              ak_prefetch_queue *upcoming, int64_t upcoming_lines)
{
    return (ak_kv_operand){.block = &s->block,
                           .first = first,
                           .ahead =
                               s->looks_ahead ? s->ahead + panel * AK_KEY_BLOCK : s->block.rows,
                           .upcoming = upcoming,
                           .upcoming_lines = upcoming_lines};
}

#endif
