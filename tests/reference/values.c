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

int64_t ref_block_values(int32_t dtype)
{
    return dtype >= ATTNKIT_Q4_K && dtype <= ATTNKIT_Q6_K   ? 256
           : dtype >= ATTNKIT_Q8_0 && dtype <= ATTNKIT_Q5_0 ? 32
                                                            : 1;
}

static double f16_at(const uint8_t *bytes)
{
    return decode_half(format_of(ATTNKIT_F16), *(const uint16_t *)bytes);
}

/* The i-th field of `width` bits, where fields fill a run of `run` bytes at their lowest bits, then
 * the same bytes at the next bits up, and then go on to the next run. */
static int field(const uint8_t *bytes, int width, int run, int i)
{
    const int per_run = run * 8 / width;
    return bytes[i / per_run * run + i % run] >> (i % per_run / run * width) & ((1 << width) - 1);
}

/* q4_K and q5_K begin with f16 d and dmin, and 12 bytes with a 6-bit scale and minimum for each 32
 * values. Bytes 0 to 3 hold the first four scales, and 4 to 7 their minima. The other four have
 * their top 2 bits above those, and their low 4 in bytes 8 to 11, the scale below the minimum. */
static double scale_and_shift(const uint8_t *block, int i, int code)
{
    const uint8_t *packed = block + 4 + i / 32 % 4;
    const int scale = i < 128 ? packed[0] % 64 : packed[0] / 64 * 16 + packed[8] % 16;
    const int minimum = i < 128 ? packed[4] % 64 : packed[4] / 64 * 16 + packed[8] / 16;
    return (float)(f16_at(block) * scale * code - f16_at(block + 2) * minimum);
}

/* Value i of a block. The formats define it as an f32. */
static double decode_quantised(int32_t dtype, const uint8_t *block, int i)
{
    switch (dtype) {
    case ATTNKIT_Q8_0: return f16_at(block) * (int8_t)block[2 + i];
    case ATTNKIT_Q4_0: return f16_at(block) * (field(block + 2, 4, 16, i) - 8);
    case ATTNKIT_Q5_0:
        return f16_at(block) * (field(block + 6, 4, 16, i) + 16 * field(block + 2, 1, 1, i) - 16);
    case ATTNKIT_Q4_K: return scale_and_shift(block, i, field(block + 16, 4, 32, i));
    case ATTNKIT_Q5_K:
        return scale_and_shift(block, i,
                               field(block + 48, 4, 32, i) + 16 * field(block + 16, 1, 32, i));
    case ATTNKIT_Q6_K:
        return f16_at(block + 208) * (int8_t)block[192 + i / 16] *
               (field(block, 4, 64, i) + 16 * field(block + 128, 2, 32, i) - 32);
    default: return NAN;
    }
}

char *ref_address(const attnkit_tensor *t, const int64_t *index)
{
    int64_t offset = 0;
    for (int32_t axis = 0; axis < t->rank; axis++)
        offset += index[axis] * t->strides[axis];
    if (ref_block_values(t->dtype) > 1) {
        const int64_t column = index[t->rank - 1];
        offset += (column / ref_block_values(t->dtype) - column) * t->strides[t->rank - 1];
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
    default:
        return decode_quantised(t->dtype, (const uint8_t *)element,
                                (int)(index[t->rank - 1] % ref_block_values(t->dtype)));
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
