#include "reference/attention.h"

#include <math.h>
#include <stdlib.h>

#include "reference/values.h"

typedef struct {
    int64_t index, batch, q_start, q_len, kv_start, kv_len, q_offset;
} sequence;

static sequence find_sequence(const attnkit_attention_args *a, int64_t n)
{
    sequence s = {n, n, 0, a->q.shape[2], 0, a->k.shape[2], a->q_offset};
    if (a->q_starts.dtype) {
        s.batch = 0;
        s.q_start = ref_get_index(&a->q_starts, AT(n));
        s.q_len = ref_get_index(&a->q_starts, AT(n + 1)) - s.q_start;
    }
    if (a->kv_starts.dtype) {
        s.kv_start = ref_get_index(&a->kv_starts, AT(n));
        s.kv_len = ref_get_index(&a->kv_starts, AT(n + 1)) - s.kv_start;
    }
    if (a->kv_lens.dtype)
        s.kv_len = ref_get_index(&a->kv_lens, AT(n));
    if (a->q_offsets.dtype)
        s.q_offset = ref_get_index(&a->q_offsets, AT(n));
    else if (!a->has_q_offset)
        s.q_offset = s.kv_len - s.q_len;
    return s;
}

static double scale_of(const attnkit_attention_args *a)
{
    if (a->scale == 0 && !a->has_scale)
        return a->q.shape[3] ? 1 / sqrt((double)a->q.shape[3]) : 1;
    return a->invert_scale ? 1.0 / a->scale : a->scale;
}

/* One head's keys or values as doubles. A row is decoded when first used, so hidden ones are not.
 */
typedef struct {
    const attnkit_tensor *tensor;
    double *rows;
    bool *decoded;
} cache;

static cache open_cache(const attnkit_tensor *t, int64_t keys)
{
    const cache c = {t, calloc((size_t)(keys * t->shape[3]) + 1, sizeof(double)),
                     calloc((size_t)keys + 1, sizeof(bool))};
    if (!c.rows || !c.decoded)
        abort();
    return c;
}

static void close_cache(const cache *c)
{
    free(c->rows);
    free(c->decoded);
}

typedef struct {
    const attnkit_attention_args *args;
    sequence s;
    int64_t head;
    cache keys, values;
    double *query, *scores;
    bool *visible;
} head_state;

static const double *cached_row(const head_state *h, const cache *c, int64_t key)
{
    const attnkit_attention_args *a = h->args;
    const attnkit_tensor *t = c->tensor;
    double *row = c->rows + key * t->shape[3];
    if (c->decoded[key])
        return row;
    const int64_t head = a->head_mapping == ATTNKIT_HEADS_TILED
                             ? h->head % t->shape[1]
                             : h->head / (a->out.shape[1] / t->shape[1]);
    const bool paged = a->page_table.dtype;
    const int64_t page = paged ? ref_get_index(&a->page_table, AT(h->s.index, key / t->shape[2]))
                               : h->s.index % t->shape[0];
    const int64_t slot = paged ? key % t->shape[2] : h->s.kv_start + key;
    for (int64_t d = 0; d < t->shape[3]; d++)
        row[d] = ref_get(t, AT(page, head, slot, d));
    c->decoded[key] = true;
    return row;
}

/* What the mask adds to a score: -inf hides. */
static double mask_addend(const head_state *h, int64_t query, int64_t key)
{
    const attnkit_tensor *mask = &h->args->mask;
    if (!mask->dtype)
        return 0;
    const int64_t full[] = {h->s.batch, h->head, h->s.q_start + query, key};
    int64_t index[ATTNKIT_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < mask->rank && axis < 4; axis++)
        index[axis] = full[4 - mask->rank + axis] % mask->shape[axis];
    const double value = ref_get(mask, index);
    if (mask->dtype == ATTNKIT_BOOL)
        return value != 0 ? 0 : -INFINITY;
    return value;
}

static void score_keys(const head_state *h, int64_t query)
{
    const attnkit_attention_args *a = h->args;
    const int64_t p = h->s.q_offset + query;
    const double scale = scale_of(a);
    const double slope = a->alibi_slopes.dtype ? ref_get(&a->alibi_slopes, AT(h->head)) : 0;
    for (int64_t d = 0; d < a->q.shape[3]; d++)
        h->query[d] = ref_get(&a->q, AT(h->s.batch % a->q.shape[0], h->head % a->q.shape[1],
                                        h->s.q_start + query, d));
    for (int64_t j = 0; j < h->s.kv_len; j++) {
        const bool in_reach = (!a->causal || j <= p) && (!a->window || p - j < a->window) &&
                              (!a->window_ahead || j - p < a->window_ahead);
        const double addend = in_reach ? mask_addend(h, query, j) : -INFINITY;
        h->visible[j] = addend != -INFINITY;
        if (!h->visible[j])
            continue;
        const double *key = cached_row(h, &h->keys, j);
        double score = 0;
        for (int64_t d = 0; d < a->q.shape[3]; d++)
            score += h->query[d] * key[d];
        score *= scale;
        if (a->softcap != 0)
            score = a->softcap * tanh(score / a->softcap);
        h->scores[j] = score + addend - slope * fabs((double)(p - j));
    }
}

/* Writes one row of the output and returns its lse. */
static double attend(const head_state *h, int64_t query, double *out)
{
    const attnkit_attention_args *a = h->args;
    const int64_t size = a->v.shape[3];
    const double sink = a->sinks.dtype ? ref_get(&a->sinks, AT(h->head)) : -INFINITY;
    score_keys(h, query);

    double largest = sink;
    for (int64_t j = 0; j < h->s.kv_len; j++)
        if (h->visible[j] && (h->scores[j] > largest || isnan(h->scores[j])))
            largest = h->scores[j];
    for (int64_t d = 0; d < size; d++)
        out[d] = 0;
    if (largest == -INFINITY)
        return largest;

    double sum = exp(sink - largest);
    for (int64_t j = 0; j < h->s.kv_len; j++) {
        if (!h->visible[j])
            continue;
        const double weight = exp(h->scores[j] - largest);
        const double *value = cached_row(h, &h->values, j);
        sum += weight;
        for (int64_t d = 0; d < size; d++)
            out[d] += weight * value[d];
    }
    for (int64_t d = 0; d < size; d++)
        out[d] /= sum;
    return largest + log(sum);
}

static void attend_head(const attnkit_attention_args *a, sequence s, int64_t head, double *out,
                        double *lse)
{
    const head_state h = {a,
                          s,
                          head,
                          open_cache(&a->k, s.kv_len),
                          open_cache(&a->v, s.kv_len),
                          calloc((size_t)a->q.shape[3] + 1, sizeof(double)),
                          calloc((size_t)s.kv_len + 1, sizeof(double)),
                          calloc((size_t)s.kv_len + 1, sizeof(bool))};
    if (!h.query || !h.scores || !h.visible)
        abort();
    for (int64_t query = 0; query < s.q_len; query++) {
        const int64_t row =
            (s.batch * a->out.shape[1] + head) * a->out.shape[2] + s.q_start + query;
        const double log_sum = attend(&h, query, out + row * a->out.shape[3]);
        if (lse)
            lse[row] = log_sum;
    }
    close_cache(&h.keys);
    close_cache(&h.values);
    free(h.query);
    free(h.scores);
    free(h.visible);
}

void ref_attention(const attnkit_attention_args *args, double *out, double *lse)
{
    /* With nothing to write, no key is needed, and so the page table may hold anything. */
    if (args->out.shape[3] == 0 && !lse)
        return;
    const int64_t sequences =
        args->q_starts.dtype ? args->q_starts.shape[0] - 1 : args->out.shape[0];
    for (int64_t n = 0; n < sequences; n++)
        for (int64_t head = 0; head < args->out.shape[1]; head++)
            attend_head(args, find_sequence(args, n), head, out, lse);
}
