#include "reference/gemm.h"

#include <math.h>
#include <stdlib.h>

#include "reference/values.h"

/* x * weight, where the weight falls to 0 faster than x can grow. */
static double weighted(double x, double weight) { return weight == 0 ? 0 : x * weight; }

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

double ref_step(attnkit_step_op op, double x, double y)
{
    switch (op) {
    case ATTNKIT_STEP_ADD: return x + y;
    case ATTNKIT_STEP_SUB: return x - y;
    case ATTNKIT_STEP_MUL: return x * y;
    case ATTNKIT_STEP_DIV: return x / y;
    case ATTNKIT_STEP_MAX: return isnan(x) || x > y ? x : y;
    case ATTNKIT_STEP_MIN: return isnan(x) || x < y ? x : y;
    case ATTNKIT_STEP_POW: return pow(x, y);
    case ATTNKIT_STEP_RELU: return x < 0 ? 0 : x;
    case ATTNKIT_STEP_GELU: return weighted(x, erfc(-x * M_SQRT1_2) / 2);
    case ATTNKIT_STEP_GELU_TANH:
        return weighted(x, (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))) / 2);
    case ATTNKIT_STEP_SILU: return weighted(x, sigmoid(x));
    case ATTNKIT_STEP_SIGMOID: return sigmoid(x);
    case ATTNKIT_STEP_SOFTPLUS: return x > 40 ? x : log1p(exp(x));
    case ATTNKIT_STEP_TANH: return tanh(x);
    case ATTNKIT_STEP_EXP: return exp(x);
    case ATTNKIT_STEP_ERF: return erf(x);
    case ATTNKIT_STEP_FLOOR: return floor(x);
    default: return NAN;
    }
}

/* The row-major position in `t` that an index of rank `rank` broadcasts to. */
static int64_t position(const attnkit_tensor *t, int32_t rank, const int64_t *index)
{
    int64_t flat = 0;
    for (int32_t axis = 0; axis < t->rank; axis++)
        flat = flat * t->shape[axis] + (t->shape[axis] == 1 ? 0 : index[axis + rank - t->rank]);
    return flat;
}

static double *all_values(const attnkit_tensor *t)
{
    const int64_t count = ref_count(t);
    double *values = calloc((size_t)count + 1, sizeof *values);
    if (!values)
        abort();
    for (int64_t i = 0; i < count; i++)
        values[i] = ref_get_flat(t, i);
    return values;
}

/* As in BLAS, K = 0 or alpha = 0 leaves the product out, whatever the other holds. */
static double scaled_product(const attnkit_gemm_args *args, const double *a, const double *b,
                             const int64_t *index)
{
    const double alpha = args->alpha != 0 || args->has_alpha ? args->alpha : 1;
    const int32_t rank = args->out.rank;
    const int64_t m = args->out.shape[rank - 2];
    const int64_t n = args->out.shape[rank - 1];
    const int64_t k = args->a.shape[args->a.rank - (args->transpose_a ? 2 : 1)];
    const int64_t i = index[rank - 2];
    const int64_t j = index[rank - 1];
    int64_t corner[ATTNKIT_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < rank - 2; axis++)
        corner[axis] = index[axis];
    a += position(&args->a, rank, corner);
    if (args->b_index.dtype) {
        const attnkit_tensor *experts = &args->b_index;
        const int64_t expert = (int64_t)ref_get_flat(experts, position(experts, rank - 1, index));
        if (expert < 0)
            return 0;
        b += expert * k * n;
    } else {
        b += position(&args->b, rank, corner);
    }
    double sum = 0;
    for (int64_t p = 0; p < k; p++)
        sum += a[args->transpose_a ? p * m + i : i * k + p] *
               b[args->transpose_b ? j * k + p : p * n + j];
    return k > 0 && alpha != 0 ? alpha * sum : 0;
}

void ref_gemm(const attnkit_gemm_args *args, double *out, double *const *stored)
{
    const double beta = args->has_beta ? args->beta : 1;
    const int32_t rank = args->out.rank;
    double *a = all_values(&args->a);
    double *b = all_values(&args->b);
    for (int64_t flat = ref_count(&args->out) - 1; flat >= 0; flat--) {
        int64_t index[ATTNKIT_MAX_RANK];
        ref_unflatten(&args->out, flat, index);
        double x = scaled_product(args, a, b, index);
        if (args->bias.dtype && beta != 0)
            x += beta * ref_get_flat(&args->bias, position(&args->bias, rank, index));
        for (int32_t i = 0; i < args->epilogue_count; i++) {
            const attnkit_epilogue_step *step = &args->epilogue[i];
            const attnkit_tensor *t = &step->tensor;
            if (step->op == ATTNKIT_STEP_STORE)
                stored[i][flat] = x;
            else
                x = ref_step(step->op, x,
                             t->dtype ? ref_get_flat(t, position(t, rank, index)) : step->scalar);
        }
        out[flat] = x;
    }
    free(a);
    free(b);
}
