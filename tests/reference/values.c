#include "reference/values.h"

#include <math.h>

typedef struct {
    int fraction_bits, bias;
} float_format;

static float_format format_of(int32_t dtype)
{
    if (dtype == ATTNKIT_F16)
        return (float_format){10, 15};
    return (float_format){dtype == ATTNKIT_BF16 ? 7 : 23, 127};
}

/* The power of two of the last place of a finite magnitude. */
static int last_place(float_format format, double magnitude)
{
    const bool subnormal = magnitude < ldexp(1, 1 - format.bias);
    return (subnormal ? 1 - format.bias : ilogb(magnitude)) - format.fraction_bits;
}

static double decode_half(float_format format, uint16_t bits)
{
    const int one = 1 << format.fraction_bits;
    const int exponent = (bits & 0x7FFF) / one;
    const int fraction = bits % one;
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent <= 2 * format.bias)
        magnitude = ldexp(exponent ? one + fraction : fraction,
                          (exponent ? exponent : 1) - format.bias - format.fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t encode_half(float_format format, double value)
{
    const int one = 1 << format.fraction_bits;
    const int infinity = (2 * format.bias + 1) * one;
    int bits = isnan(value) ? infinity + one / 2 : infinity;
    if (isfinite(value)) {
        const int place = last_place(format, fabs(value));
        const int units = (int)nearbyint(ldexp(fabs(value), -place));
        bits = (place + format.fraction_bits + format.bias - 1) * one + units;
        bits = bits < infinity ? bits : infinity;
    }
    return (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

static bool is_quantised(int32_t dtype) { return dtype == ATTNKIT_Q8_0 || dtype == ATTNKIT_Q4_0; }

static double decode_quantised(int32_t dtype, const char *block, int64_t position)
{
    const double scale = decode_half(format_of(ATTNKIT_F16), *(const uint16_t *)block);
    if (dtype == ATTNKIT_Q8_0)
        return scale * ((const int8_t *)block)[2 + position];
    const int byte = ((const uint8_t *)block)[2 + position % 16];
    return scale * ((position < 16 ? byte & 15 : byte >> 4) - 8);
}

char *ref_address(const attnkit_tensor *t, const int64_t *index)
{
    int64_t offset = 0;
    for (int32_t axis = 0; axis < t->rank; axis++)
        offset += index[axis] * t->strides[axis];
    if (is_quantised(t->dtype)) {
        const int64_t column = index[t->rank - 1];
        offset += (column / ATTNKIT_QUANT_BLOCK - column) * t->strides[t->rank - 1];
    }
    return (char *)t->data + offset;
}

double ref_get(const attnkit_tensor *t, const int64_t *index)
{
    const char *element = ref_address(t, index);
    switch (t->dtype) {
    case ATTNKIT_F32: return *(const float *)element;
    case ATTNKIT_F16:
    case ATTNKIT_BF16: return decode_half(format_of(t->dtype), *(const uint16_t *)element);
    case ATTNKIT_BOOL: return *element != 0;
    case ATTNKIT_I32:
    case ATTNKIT_I64: return (double)ref_get_index(t, index);
    default: return decode_quantised(t->dtype, element, index[t->rank - 1] % ATTNKIT_QUANT_BLOCK);
    }
}

int64_t ref_get_index(const attnkit_tensor *t, const int64_t *index)
{
    const char *element = ref_address(t, index);
    return t->dtype == ATTNKIT_I32 ? *(const int32_t *)element : *(const int64_t *)element;
}

void ref_set(const attnkit_tensor *t, const int64_t *index, double value)
{
    char *element = ref_address(t, index);
    switch (t->dtype) {
    case ATTNKIT_F32: *(float *)element = (float)value; break;
    case ATTNKIT_BOOL: *(uint8_t *)element = (uint8_t)value; break;
    case ATTNKIT_I32: *(int32_t *)element = (int32_t)value; break;
    case ATTNKIT_I64: *(int64_t *)element = (int64_t)value; break;
    default: *(uint16_t *)element = encode_half(format_of(t->dtype), value); break;
    }
}

bool ref_f16_ties_go_away;

void ref_set_converted(const attnkit_tensor *t, const int64_t *index, float value)
{
    /* Far less than a float's last place, so it moves nothing but a tie. */
    const double nudge = ref_f16_ties_go_away && t->dtype == ATTNKIT_F16 ? 0x1p-40 : 0;
    ref_set(t, index, value * (1 + nudge));
}

int64_t ref_count(const attnkit_tensor *t)
{
    int64_t count = 1;
    for (int32_t axis = 0; axis < t->rank; axis++)
        count *= t->shape[axis];
    return count;
}

int64_t *ref_unflatten(const attnkit_tensor *t, int64_t flat, int64_t index[ATTNKIT_MAX_RANK])
{
    for (int32_t axis = t->rank - 1; axis >= 0; axis--) {
        index[axis] = flat % t->shape[axis];
        flat /= t->shape[axis];
    }
    return index;
}

double ref_get_flat(const attnkit_tensor *t, int64_t flat)
{
    int64_t index[ATTNKIT_MAX_RANK] = {0};
    return ref_get(t, ref_unflatten(t, flat, index));
}

void ref_set_flat(const attnkit_tensor *t, int64_t flat, double value)
{
    int64_t index[ATTNKIT_MAX_RANK] = {0};
    ref_set(t, ref_unflatten(t, flat, index), value);
}

double ref_rounding_error(attnkit_dtype dtype, double value)
{
    return isfinite(value) ? ldexp(0.5, last_place(format_of((int32_t)dtype), fabs(value))) : 0;
}
