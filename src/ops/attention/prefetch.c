#include "ops/attention/prefetch.h"

#include "core/divide.h"

/* Rows that are scattered along both axes are left alone. */
static void queue_run(const ak_stream *s, ak_run rows, ak_prefetch_queue *queue)
{
    const int64_t stride = s->cache->strides[2];
    const int64_t element = ak_element_bytes(s->block.format.dtype);
    const int64_t elements = ak_elements(s->block.format.dtype, s->block.format.width);

    if (s->block.format.stride == element)
        ak_prefetch_add_rows(queue, rows.first, rows.count, stride, s->row_bytes);
    else if (stride == element)
        ak_prefetch_add_rows(queue, rows.first, elements, s->block.format.stride,
                             rows.count * element);
}

static void queue_block(const ak_stream *s, ak_block block, ak_prefetch_queue *queue)
{
    for (ak_range keys = block.keys; keys.begin < keys.end;) {
        const ak_run rows = ak_run_from(s, block.group, keys);
        queue_run(s, rows, queue);
        keys.begin += rows.count;
    }
}

/* Queues a group's rows of q or out. */
static void queue_rows(const ak_deck *deck, const attnkit_tensor *t, int64_t group,
                       ak_prefetch_queue *queue)
{
    const ak_attention_problem *p = deck->problem;
    const ak_sequence *s = &deck->plan->sequence;
    for (int64_t member = 0; ak_rows_are_dense(t) && member < p->group_size; member++) {
        const int64_t head = ak_wrap(ak_head_of(p, group, member), t->shape[1]);
        ak_prefetch_add_rows(queue, ak_address(t, ak_wrap(s->batch, t->shape[0]), head, s->q_start),
                             s->q_len, t->strides[2], ak_row_bytes(t));
    }
}

/* Before a new group, a small deck fetches its own rows too. */
void ak_queue_upcoming(const ak_stream *k, const ak_stream *v, ak_block next,
                       ak_prefetch_queue *queue)
{
    const ak_deck *deck = k->deck;
    queue_block(k, next, queue);
    queue_block(v, next, queue);
    if (next.group != deck->group && deck->plan->rows <= 2 * AK_MIN_DECK_ROWS) {
        queue_rows(deck, &deck->problem->args.q, next.group, queue);
        queue_rows(deck, &deck->problem->args.out, next.group, queue);
    }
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
    const int64_t step = PARTS * s->deck->panel_count;
    for (int64_t repeat = 0; repeat < step; repeat += PARTS)
        for (int64_t i = 0; i < PART; i++)
            AK_UNROLLED_FOR (part, PARTS)
                s->ahead[i * step + repeat + part] = parts[part][i];
}

/* The two streams' rows have the same number of bytes. */
static void aim(ak_stream *s, ak_stream *target, ak_block block, int64_t turn)
{
    const int64_t count = block.keys.end - block.keys.begin;
    s->looks_ahead = count >= PART && s->has_dense_rows && target->has_dense_rows;
    if (s->looks_ahead)
        set_ahead(s, ak_find_rows(target, block, turn), count);
}

void ak_streams_look_ahead(ak_stream *k, ak_stream *v, ak_block current, ak_block next)
{
    const int64_t turn = v->turn = ++k->turn;
    /* A lone panel fetches a block's values while it scores that block's keys, if it can: the
     * shorter lead keeps them in L1 until they are used. */
    if (k->deck->panel_count == 1 && k->row_bytes == v->row_bytes && k->has_dense_rows &&
        v->has_dense_rows) {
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
    const bool is_bound_by_memory = s->deck->plan->rows <= 4 && s->has_dense_rows;
    return is_bound_by_memory && next.keys.end - next.keys.begin == AK_KEY_BLOCK &&
           stride >= MIN_TOKEN_STRIDE && stride <= MAX_TOKEN_STRIDE;
}

void ak_stream_sweep(ak_stream *s, ak_block next, int64_t member, int64_t band_size)
{
    const char **tokens = ak_find_rows(s, next, s->turn + 1);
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
