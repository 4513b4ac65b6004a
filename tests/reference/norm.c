#include "reference/norm.h"

#include <math.h>

#include "reference/values.h"

static void load_sums(const attnkit_tensor *x, const attnkit_tensor *residual, double *values)
{
    for (int64_t i = ref_count(x) - 1; i >= 0; i--) {
        values[i] = ref_get_flat(x, i);
        if (residual->dtype != ATTNKIT_NONE) {
            ref_set_flat(residual, i, (float)(ref_get_flat(residual, i) + values[i]));
            values[i] = ref_get_flat(residual, i);
        }
    }
}

static void subtract_mean(double *row, int64_t width)
{
    double sum = 0;
    for (int64_t i = 0; i < width; i++)
        sum += row[i];
    for (int64_t i = 0; i < width; i++)
        row[i] -= sum / (double)width;
}

static void divide_by_rms(double *row, int64_t width, double eps, const attnkit_tensor *weight)
{
    double squares = 0;
    for (int64_t i = 0; i < width; i++)
        squares += row[i] * row[i];
    const double rms = sqrt(squares / (double)width + eps);
    for (int64_t i = 0; i < width; i++)
        row[i] = row[i] / rms * (weight->dtype == ATTNKIT_NONE ? 1 : ref_get(weight, &i));
}

void ref_rms_norm(const attnkit_rms_norm_args *args, double *out)
{
    const int64_t width = args->x.shape[args->x.rank - 1];
    load_sums(&args->x, &args->residual, out);
    for (int64_t first = 0; first < ref_count(&args->x); first += width)
        divide_by_rms(out + first, width, args->has_eps ? args->eps : 1e-6, &args->weight);
}

void ref_layer_norm(const attnkit_layer_norm_args *args, double *out)
{
    const int64_t width = args->x.shape[args->x.rank - 1];
    load_sums(&args->x, &args->residual, out);
    for (int64_t first = 0; first < ref_count(&args->x); first += width) {
        subtract_mean(out + first, width);
        divide_by_rms(out + first, width, args->has_eps ? args->eps : 1e-5, &args->weight);
        for (int64_t i = 0; args->bias.dtype != ATTNKIT_NONE && i < width; i++)
            out[first + i] += ref_get(&args->bias, &i);
    }
}
