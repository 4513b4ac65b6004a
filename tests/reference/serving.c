#include "reference/serving.h"

#include <math.h>

#include "reference/layout.h"
#include "reference/values.h"

static void append_row(const attnkit_tensor *cache, int64_t slot, const attnkit_tensor *rows,
                       int64_t head, int64_t token)
{
    for (int64_t d = 0; d < cache->shape[3]; d++)
        ref_move(cache, AT(slot / cache->shape[2], head, slot % cache->shape[2], d), rows,
                 AT(0, head, token, d));
}

void ref_kv_append(const attnkit_kv_append_args *args)
{
    for (int64_t token = 0; token < args->slots.shape[0]; token++) {
        const int64_t slot = ref_get_index(&args->slots, &token);
        for (int64_t head = 0; slot >= 0 && head < args->k.shape[1]; head++) {
            append_row(&args->k_cache, slot, &args->k, head, token);
            if (args->v.dtype != ATTNKIT_NONE)
                append_row(&args->v_cache, slot, &args->v, head, token);
        }
    }
}

static int64_t position_of(const attnkit_tensor *positions, int64_t sequence, int64_t token)
{
    if (positions->dtype == ATTNKIT_NONE)
        return token;
    return positions->rank == 1
               ? ref_get_index(positions, &token)
               : ref_get_index(positions, AT(sequence % positions->shape[0], token));
}

void ref_rope(const attnkit_rope_args *args, double *out)
{
    const int64_t pairs = args->cos.shape[1];
    const int64_t width = args->x.shape[3];
    const int64_t count = ref_count(&args->x);
    for (int64_t first = 0; first < count; first += width) {
        int64_t i[ATTNKIT_MAX_RANK] = {0};
        ref_unflatten(&args->x, first, i);
        const int64_t position = position_of(&args->positions, i[0], i[2]);
        double *row = out + first;
        for (i[3] = 0; i[3] < width; i[3]++)
            row[i[3]] = ref_get(&args->x, i);
        for (int64_t pair = 0; pair < pairs; pair++) {
            double *a = row + (args->interleaved ? 2 * pair : pair);
            double *b = a + (args->interleaved ? 1 : pairs);
            const double cosine = ref_get(&args->cos, AT(position, pair));
            const double sine = ref_get(&args->sin, AT(position, pair));
            const double turned = *a * cosine - *b * sine;
            *b = *b * cosine + *a * sine;
            *a = turned;
        }
    }
}

static double merge_row(const attnkit_merge_attention_args *args, int64_t row, double *out,
                        int64_t width)
{
    double top = -INFINITY;
    for (int64_t part = 0; part < args->count; part++)
        top = fmax(top, ref_get_flat(&args->lses[part], row));
    double total = 0;
    for (int64_t d = 0; d < width; d++)
        out[d] = 0;
    for (int64_t part = 0; part < args->count; part++) {
        const double lse = ref_get_flat(&args->lses[part], row);
        if (lse == -INFINITY)
            continue;
        const double weight = lse == top ? 1 : exp(lse - top);
        total += weight;
        for (int64_t d = 0; d < width; d++)
            out[d] += weight * ref_get_flat(&args->outs[part], row * width + d);
    }
    for (int64_t d = 0; total != 0 && d < width; d++)
        out[d] /= total;
    return top + log(total);
}

void ref_merge_attention(const attnkit_merge_attention_args *args, double *out, double *lse)
{
    attnkit_tensor rows = args->out;
    const int64_t width = rows.shape[--rows.rank];
    for (int64_t row = ref_count(&rows) - 1; row >= 0; row--)
        lse[row] = merge_row(args, row, out + row * width, width);
}
