#include "ops/attention/stream.h"

#include "core/divide.h"

void ak_stream_open(ak_stream *s, const ak_tile *tile, const attnkit_tensor *cache, float *packed,
                    int64_t pitch)
{
    s->tile = tile;
    s->cache = cache;
    s->format = ak_row_format_of(cache);
    s->row_bytes = ak_row_bytes(cache);
    s->needs_packing = !tile->plan->narrow || !ak_row_format_is_dense(&s->format);
    s->packed = packed;
    s->pitch = pitch;
    s->found[0].block = (ak_block){.group = -1};
    s->found[1].block = (ak_block){.group = -1};
    s->turn = 0;
    s->rows = s->found[0].rows;
    s->floats = packed;
    s->floats_pitch = pitch;
    s->looks_ahead = false;
    s->panels_start_on_tiles = true;
    for (const ak_tile_panel *p = tile->panels; p < tile->panels + tile->panel_count; p++)
        s->panels_start_on_tiles &= p->visited.begin % AK_TILE_OVERRUN == 0;
}

/* Keys whose rows are evenly spaced: the rest of a page, or without pages all of them. */
typedef struct {
    const char *first;
    int64_t count;
} run;

AK_INLINE run run_from(const ak_stream *s, int64_t group, ak_range keys)
{
    const attnkit_tensor *cache = s->cache;
    const attnkit_tensor *page_table = &s->tile->problem->args.page_table;
    const ak_sequence *sequence = &s->tile->plan->sequence;
    const int64_t head = ak_wrap(group, cache->shape[1]);
    if (!ak_present(page_table))
        return (run){ak_address(cache, ak_wrap(sequence->index, cache->shape[0]), head,
                                sequence->kv_start + keys.begin),
                     keys.end - keys.begin};
    const uint32_t page_size = (uint32_t)cache->shape[2];
    const int64_t page = ak_page_at(page_table, sequence->index, (uint32_t)keys.begin / page_size);
    const int64_t slot = (uint32_t)keys.begin % page_size;
    return (run){ak_address(cache, page, head, slot),
                 ak_min(keys.end - keys.begin, page_size - slot)};
}

/* Rows that are scattered along both axes are left alone. */
static void queue_run(const ak_stream *s, run rows, ak_prefetch_queue *queue)
{
    const int64_t stride = s->cache->strides[2];
    const int64_t element = ak_element_bytes(s->format.dtype);
    const int64_t elements = ak_elements(s->format.dtype, s->format.width);

    if (s->format.stride == element)
        ak_prefetch_add_rows(queue, rows.first, rows.count, stride, s->row_bytes);
    else if (stride == element)
        ak_prefetch_add_rows(queue, rows.first, elements, s->format.stride, rows.count * element);
}

void ak_stream_queue(const ak_stream *s, ak_block block, ak_prefetch_queue *queue)
{
    for (ak_range keys = block.keys; keys.begin < keys.end;) {
        const run rows = run_from(s, block.group, keys);
        queue_run(s, rows, queue);
        keys.begin += rows.count;
    }
}

static const char **find_rows(const ak_stream *s, ak_block block, ak_found_rows *found)
{
    ak_range keys = block.keys;
    if (memcmp(&found->block, &block, sizeof block) == 0)
        return found->rows;
    found->block = block;
    const uintptr_t stride = (uintptr_t)s->cache->strides[2];
    for (const char **row = found->rows; keys.begin < keys.end;) {
        const run rows = run_from(s, block.group, keys);
        /* Eight at a time: the list has room to overrun, and those addresses are never used. */
        uintptr_t address = (uintptr_t)rows.first;
        for (int64_t done = 0; done < rows.count; done += 8)
            AK_UNROLLED_FOR (i, 8) {
                row[done + i] = (const char *)address; // NOLINT(performance-no-int-to-ptr)
                address += stride;
            }
        row += rows.count;
        keys.begin += rows.count;
    }
    return found->rows;
}

/* Hardware prefetchers run ahead in each page that is being read, so memory is fastest when several
 * parts of a block advance together. */
enum { PARTS = 4, PART = AK_KEY_BLOCK / PARTS };

/* Has `s` prefetch `count` rows, at least a part's worth. Repeats spread them over all panels. */
static void set_ahead(ak_stream *s, const char *const *rows, int64_t count)
{
    const char *const *parts[PARTS];
    AK_UNROLLED_FOR (part, PARTS)
        parts[part] = rows + ak_min(part * PART, count - PART);
    const int64_t step = PARTS * s->tile->panel_count;
    for (int64_t repeat = 0; repeat < step; repeat += PARTS)
        for (int64_t i = 0; i < PART; i++)
            AK_UNROLLED_FOR (part, PARTS)
                s->ahead[i * step + repeat + part] = parts[part][i];
}

/* The two streams' rows have the same number of bytes. */
static void aim(ak_stream *s, ak_stream *target, ak_block block, int64_t turn)
{
    const int64_t count = block.keys.end - block.keys.begin;
    s->looks_ahead = count >= PART && !s->needs_packing && !target->needs_packing;
    if (s->looks_ahead)
        set_ahead(s, find_rows(target, block, &target->found[turn & 1]), count);
}

void ak_streams_look_ahead(ak_stream *k, ak_stream *v, ak_block current, ak_block next)
{
    const int64_t turn = v->turn = ++k->turn;
    /* A lone panel fetches a block's values while it scores that block's keys, if it can: the
     * shorter lead keeps them in L1 until they are used. */
    if (k->tile->panel_count == 1 && k->row_bytes == v->row_bytes && !k->needs_packing &&
        !v->needs_packing) {
        aim(k, v, current, turn);
        aim(v, k, next, turn + 1);
    } else {
        aim(k, k, next, turn + 1);
        aim(v, v, next, turn + 1);
    }
}

bool ak_stream_can_sweep(const ak_stream *s, ak_block next)
{
    /* Closer tokens already give hardware prefetchers a run to follow. With tokens further apart,
     * two blocks of keys and values overflow the L2 sets that they map to. */
    enum { MIN_TOKEN_STRIDE = 1536, MAX_TOKEN_STRIDE = 4096 };
    const int64_t stride = s->cache->strides[2];
    const bool is_bound_by_memory = s->tile->plan->rows <= 4 && !s->needs_packing;
    return is_bound_by_memory && next.keys.end - next.keys.begin == AK_KEY_BLOCK &&
           stride >= MIN_TOKEN_STRIDE && stride <= MAX_TOKEN_STRIDE;
}

void ak_stream_sweep(ak_stream *s, ak_block next, int64_t member, int64_t band_size)
{
    const char **tokens = find_rows(s, next, &s->found[(s->turn + 1) & 1]);
    const char *rows[AK_KEY_BLOCK];
    int64_t token = ak_quotient(member * PART, band_size);
    int64_t head = member * PART - token * band_size;
    for (int64_t i = 0; i < PART; i++) {
        /* Past the cache if its heads wrap round, which a prefetch does not mind. */
        const uintptr_t offset = (uintptr_t)head * (uintptr_t)s->cache->strides[1];
        AK_UNROLLED_FOR (part, PARTS)
            rows[part * PART + i] = // NOLINTNEXTLINE(performance-no-int-to-ptr)
                (const char *)((uintptr_t)tokens[part * PART + token] + offset);
        if (++head == band_size) {
            head = 0;
            token++;
        }
    }
    s->looks_ahead = true;
    set_ahead(s, rows, AK_KEY_BLOCK);
}

/* Wide panels need no copy of f32 rows if their tiles cannot overrun them, and if the rows lie
 * close enough together for a column of the block to stay in L1. */
static bool try_in_place(ak_stream *s, ak_block block)
{
    enum { L1_BYTES = 32 << 10 };
    const int64_t stride = s->cache->strides[2];
    const int64_t count = block.keys.end - block.keys.begin;
    if (!s->panels_start_on_tiles || count % AK_TILE_OVERRUN != 0 ||
        !ak_is_whole_vectors_of_f32(s->cache) || stride <= 0 || stride > L1_BYTES / count)
        return false;
    /* PV walks down the columns, which at such a stride fall in too few cache sets. */
    if (s->cache == &s->tile->problem->args.v && stride % 512 == 0)
        return false;
    const run rows = run_from(s, block.group, block.keys);
    if (rows.count < count)
        return false;
    s->floats = (const float *)rows.first;
    s->floats_pitch = stride / (int64_t)sizeof(float);
    return true;
}

static void pack(ak_stream *s, int64_t count)
{
    s->tile->kernels->row->load(s->packed, s->pitch, s->rows, count, &s->format);
    s->floats = s->packed;
    s->floats_pitch = s->pitch;
}

void ak_stream_load(ak_stream *s, ak_block block)
{
    const int64_t count = block.keys.end - block.keys.begin;
    const bool narrow = s->tile->plan->narrow;
    if (!narrow && try_in_place(s, block))
        return;
    s->rows = find_rows(s, block, &s->found[s->turn & 1]);
    if (s->needs_packing)
        pack(s, count);
    if (!narrow)
        return;
    for (int64_t i = 0; s->needs_packing && i < count; i++)
        s->rows[i] = (const char *)(s->packed + i * s->pitch);
    const char *last = s->rows[count - 1];
    for (int64_t i = 0; i < AK_TILE_OVERRUN; i++)
        s->rows[count + i] = last;
}
