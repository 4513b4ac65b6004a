#include "reference/linear_attention.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reference/values.h"

typedef struct {
    int64_t batch, first, end, slot;
} sequence;

static int64_t count_sequences(const attnkit_tensor *starts, int64_t batch)
{
    return starts->dtype ? starts->shape[0] - 1 : batch;
}

static sequence sequence_at(const attnkit_tensor *starts, const attnkit_tensor *slots,
                            int64_t tokens, int64_t n)
{
    const int64_t slot = slots->dtype ? ref_get_index(slots, AT(n)) : n;
    if (!starts->dtype)
        return (sequence){n, 0, tokens, slot};
    return (sequence){0, ref_get_index(starts, AT(n)), ref_get_index(starts, AT(n + 1)), slot};
}

/* Where the state after `token` goes. Negative for nowhere. */
static int64_t saved_slot(const attnkit_tensor *saves, const sequence *s, int64_t token)
{
    return saves->dtype ? ref_get_index(saves, AT(s->batch, token)) : -1;
}

static double *new_doubles(int64_t count)
{
    double *values = calloc((size_t)count + 1, sizeof *values);
    if (!values)
        abort();
    return values;
}

static double get_broadcast(const attnkit_tensor *t, const int64_t *index)
{
    int64_t own[ATTNKIT_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < t->rank; axis++)
        own[axis] = t->shape[axis] == 1 ? 0 : index[axis];
    return ref_get(t, own);
}

typedef struct {
    const attnkit_linear_attention_args *args;
    int64_t key_dim, value_dim, batch, head;
    double *state, *row;
    double largest_column, largest_update;
} recurrence;

static int64_t map_head(const recurrence *r, int64_t head, int64_t many, int64_t few)
{
    return r->args->head_mapping == ATTNKIT_HEADS_TILED ? head % few : head / (many / few);
}

/* Reads a row of q or k into r->row, and returns its length. */
static double read_row(const recurrence *r, const attnkit_tensor *t, int64_t head, int64_t token)
{
    double squares = 0;
    for (int64_t d = 0; d < r->key_dim; d++) {
        r->row[d] = ref_get(t, AT(r->batch, head, token, d));
        squares += r->row[d] * r->row[d];
    }
    const double factor = r->args->normalize_qk ? 1 / sqrt(squares + 1e-6) : 1;
    for (int64_t d = 0; d < r->key_dim; d++)
        r->row[d] *= factor;
    return sqrt(squares) * factor;
}

static double row_times_column(const recurrence *r, int64_t column)
{
    double sum = 0;
    for (int64_t d = 0; d < r->key_dim; d++)
        sum += r->row[d] * r->state[d * r->value_dim + column];
    return sum;
}

static void decay_state(const recurrence *r, int64_t token)
{
    const attnkit_linear_attention_args *a = r->args;
    for (int64_t d = 0; d < r->key_dim; d++) {
        const int64_t *index = AT(r->batch, r->head, token, d);
        const double gate = a->decay.dtype       ? get_broadcast(&a->decay, index)
                            : a->log_decay.dtype ? exp(get_broadcast(&a->log_decay, index))
                                                 : 1;
        double *row = r->state + d * r->value_dim;
        for (int64_t c = 0; c < r->value_dim; c++)
            row[c] = gate == 0 ? 0 : row[c] * gate;
    }
}

static void add_token(recurrence *r, int64_t token)
{
    const attnkit_linear_attention_args *a = r->args;
    const double key_length =
        read_row(r, &a->k, map_head(r, r->head, a->v.shape[1], a->k.shape[1]), token);
    for (int64_t c = 0; c < r->value_dim; c++) {
        double u = ref_get(&a->v, AT(r->batch, r->head, token, c));
        if (a->beta.dtype)
            u = get_broadcast(&a->beta, AT(r->batch, r->head, token)) *
                (u - row_times_column(r, c));
        double squares = 0;
        for (int64_t d = 0; d < r->key_dim; d++) {
            double *element = &r->state[d * r->value_dim + c];
            *element += r->row[d] * u;
            squares += *element * *element;
        }
        r->largest_column = fmax(r->largest_column, sqrt(squares));
        r->largest_update = fmax(r->largest_update, key_length * fabs(u));
    }
}

static void read_outputs(const recurrence *r, int64_t token, double *out)
{
    const attnkit_linear_attention_args *a = r->args;
    const int64_t heads = a->out.shape[1];
    const double scale =
        a->has_scale || a->scale != 0 ? a->scale : 1 / sqrt(fmax((double)r->key_dim, 1));
    for (int64_t h = 0; h < heads; h++) {
        if (map_head(r, h, heads, a->v.shape[1]) != r->head)
            continue;
        read_row(r, &a->q, map_head(r, h, heads, a->q.shape[1]), token);
        for (int64_t c = 0; c < r->value_dim; c++)
            out[((r->batch * heads + h) * a->out.shape[2] + token) * r->value_dim + c] =
                scale * row_times_column(r, c);
    }
}

static void load_state(const recurrence *r, int64_t slot)
{
    const attnkit_tensor *pool = &r->args->state_in;
    for (int64_t d = 0; d < r->key_dim; d++)
        for (int64_t c = 0; c < r->value_dim; c++)
            r->state[d * r->value_dim + c] =
                pool->dtype && slot >= 0 ? ref_get(pool, AT(slot, r->head, d, c)) : 0;
}

static void store_state(const recurrence *r, int64_t slot, double *states)
{
    const int64_t size = r->key_dim * r->value_dim;
    if (states && slot >= 0)
        memcpy(states + (slot * r->args->v.shape[1] + r->head) * size, r->state,
               (size_t)size * sizeof *states);
}

double ref_linear_attention(const attnkit_linear_attention_args *args, double *out, double *states)
{
    recurrence r = {.args = args, .key_dim = args->k.shape[3], .value_dim = args->v.shape[3]};
    const int64_t heads = args->v.shape[1];
    r.state = new_doubles(r.key_dim * r.value_dim);
    r.row = new_doubles(r.key_dim);
    for (int64_t n = 0; n < count_sequences(&args->q_starts, args->q.shape[0]); n++) {
        const sequence s = sequence_at(&args->q_starts, &args->state_slots, args->q.shape[2], n);
        r.batch = s.batch;
        for (r.head = 0; r.head < heads; r.head++) {
            load_state(&r, s.slot);
            for (int64_t token = s.first; token < s.end; token++) {
                decay_state(&r, token);
                add_token(&r, token);
                read_outputs(&r, token, out);
                store_state(&r, saved_slot(&args->save_slots, &s, token), states);
            }
            if (!args->save_slots.dtype)
                store_state(&r, s.slot, states);
        }
    }
    free(r.state);
    free(r.row);
    return r.largest_column + 8 * r.largest_update;
}

/* The input at `token`, which is in the old state if it lies before the sequence. */
static double conv_input(const attnkit_causal_conv_args *a, const sequence *s, int64_t token,
                         int64_t channel)
{
    if (token >= s->first)
        return ref_get(&a->x, AT(s->batch, token, channel));
    const int64_t row = a->weight.shape[1] - 1 - (s->first - token);
    return a->state_in.dtype && s->slot >= 0 ? ref_get(&a->state_in, AT(s->slot, row, channel)) : 0;
}

static double conv_output(const attnkit_causal_conv_args *a, const sequence *s, int64_t token,
                          int64_t channel)
{
    const int64_t width = a->weight.shape[1];
    double sum = a->bias.dtype ? ref_get(&a->bias, AT(channel)) : 0;
    for (int64_t w = 0; w < width; w++)
        sum +=
            ref_get(&a->weight, AT(channel, w)) * conv_input(a, s, token + 1 - width + w, channel);
    return a->activation == ATTNKIT_CONV_SILU ? sum / (1 + exp(-sum)) : sum;
}

/* One channel of the state before token `end`. */
static void store_window(const attnkit_causal_conv_args *a, const sequence *s, int64_t end,
                         int64_t channel, int64_t slot, double *states)
{
    const int64_t history = a->weight.shape[1] - 1;
    for (int64_t i = 0; states && slot >= 0 && i < history; i++)
        states[(slot * history + i) * a->x.shape[2] + channel] =
            conv_input(a, s, end - history + i, channel);
}

void ref_causal_conv(const attnkit_causal_conv_args *args, double *out, double *states)
{
    const int64_t tokens = args->x.shape[1];
    const int64_t channels = args->x.shape[2];
    for (int64_t n = 0; n < count_sequences(&args->q_starts, args->x.shape[0]); n++) {
        const sequence s = sequence_at(&args->q_starts, &args->state_slots, tokens, n);
        for (int64_t c = 0; c < channels; c++) {
            for (int64_t t = s.first; t < s.end; t++) {
                out[(s.batch * tokens + t) * channels + c] = conv_output(args, &s, t, c);
                store_window(args, &s, t + 1, c, saved_slot(&args->save_slots, &s, t), states);
            }
            if (!args->save_slots.dtype)
                store_window(args, &s, s.end, c, s.slot, states);
        }
    }
}
