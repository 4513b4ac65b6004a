#include "fuzz/input.h"

static const uint8_t *next;
static size_t left;

void fuzz_set_input(const uint8_t *bytes, size_t count)
{
    next = bytes;
    left = count;
}

int64_t fuzz_below(int64_t count)
{
    if (left == 0 || count <= 1)
        return 0;
    left--;
    return *next++ % count;
}

bool fuzz_flag(void) { return fuzz_below(2); }

/* Neither 0 nor 255, with which libFuzzer likes to fill long runs. */
bool fuzz_rarely(void) { return fuzz_below(12) == 7; }

int64_t fuzz_size(int64_t high) { return fuzz_rarely() ? 0 : 1 + fuzz_below(high); }

int64_t fuzz_divisor(int64_t size)
{
    int64_t divisor = size - fuzz_below(size);
    while (divisor > 1 && size % divisor)
        divisor--;
    return divisor;
}

int64_t fuzz_or_one(int64_t size) { return fuzz_below(4) == 3 ? 1 : size; }

int64_t fuzz_wild_integer(int64_t value)
{
    const int64_t far = ATTNKIT_MAX_Q_OFFSET;
    return FUZZ_PICK(value + 1, value - 1, 0, -1, 40, INT32_MAX, INT32_MIN,
                     value + (INT64_C(1) << 32), far, -far, far + 1, INT64_MAX, INT64_MIN);
}

int64_t fuzz_integer(int64_t value) { return fuzz_rarely() ? fuzz_wild_integer(value) : value; }

float fuzz_scalar(void)
{
    static const float values[] = {0, 1, -1, 0.5F, NAN, INFINITY, -INFINITY};
    return values[fuzz_rarely() ? 4 + fuzz_below(3) : fuzz_below(4)];
}

attnkit_dtype fuzz_float_dtype(void) { return FUZZ_PICK(ATTNKIT_F32, ATTNKIT_F16, ATTNKIT_BF16); }

attnkit_dtype fuzz_cache_dtype(void)
{
    return FUZZ_PICK(ATTNKIT_F32, ATTNKIT_F16, ATTNKIT_BF16, ATTNKIT_Q8_0, ATTNKIT_Q4_0);
}

int32_t fuzz_precision(void)
{
    return (int32_t)(fuzz_rarely() ? FUZZ_PICK(ATTNKIT_PRECISION_INT8 + 1, -1, INT32_MAX, INT32_MIN)
                                   : fuzz_below(ATTNKIT_PRECISION_INT8 + 1));
}

int64_t fuzz_width(attnkit_dtype dtype, int64_t size)
{
    const int64_t block = test_element_values((int32_t)dtype);
    return (size + block - 1) / block * block;
}
