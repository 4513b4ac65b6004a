#include "harness/tensors.h"

#include <string.h>

#include "harness/arena.h"
#include "reference/values.h"

int64_t test_element_values(int32_t dtype) { return ref_block_values(dtype); }

size_t test_element_bytes(int32_t dtype)
{
    return (size_t)attnkit_dtype_bytes(dtype, test_element_values(dtype));
}

attnkit_tensor test_tensor(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    attnkit_tensor t = attnkit_tensor_view(NULL, dtype, rank, shape, NULL);
    t.data = arena_alloc(attnkit_dtype_bytes(dtype, ref_count(&t)));
    return t;
}

/* Axes from outermost in memory to innermost. The last axis mostly stays innermost. */
static void shuffle_axes(rng *r, int32_t rank, int32_t *order)
{
    const int32_t shuffled = rng_one_in(r, 3) ? rank : rank - 1;
    for (int32_t i = 0; i < rank; i++) {
        const int32_t slot = i < shuffled ? (int32_t)rng_int(r, 0, i) : i;
        order[i] = order[slot];
        order[slot] = i;
    }
}

attnkit_tensor test_tensor_any_layout(rng *r, attnkit_dtype dtype, int32_t rank,
                                      const int64_t *shape)
{
    attnkit_tensor t = attnkit_tensor_view(NULL, dtype, rank, shape, NULL);
    if (ref_count(&t) == 0)
        return t;
    if (rng_one_in(r, 4))
        return test_tensor(dtype, rank, shape);

    int32_t order[ATTNKIT_MAX_RANK] = {0};
    shuffle_axes(r, rank, order);
    const int64_t element = (int64_t)test_element_bytes(t.dtype);
    int64_t span = element;
    int64_t origin = 0;
    for (int32_t i = rank - 1; i >= 0; i--) {
        const int32_t axis = order[i];
        const int64_t count = shape[axis] / (axis == rank - 1 ? test_element_values(t.dtype) : 1);
        const bool padded = rng_one_in(r, i == rank - 1 ? 10 : 3);
        const int64_t stride = span + (padded ? element * rng_int(r, 1, 3) : 0);
        const bool reversed = rng_one_in(r, 10);
        t.strides[axis] = reversed ? -stride : stride;
        origin += reversed ? stride * (count - 1) : 0;
        span += stride * (count - 1);
    }
    t.data =
        (char *)(rng_one_in(r, 3) ? arena_alloc_after_guard(span) : arena_alloc(span)) + origin;
    return t;
}

void test_each_element(const attnkit_tensor *t, void (*visit)(const int64_t *index, void *state),
                       void *state)
{
    int64_t index[ATTNKIT_MAX_RANK] = {0};
    const int64_t step = test_element_values(t->dtype);
    for (int64_t left = ref_count(t); left > 0; left -= step) {
        visit(index, state);
        for (int32_t axis = t->rank - 1; axis >= 0; axis--) {
            index[axis] += axis == t->rank - 1 ? step : 1;
            if (index[axis] < t->shape[axis])
                break;
            index[axis] = 0;
        }
    }
}

typedef struct {
    const attnkit_tensor *target, *source;
    rng *random;
    const double *values;
    int64_t count, next;
} filling;

/* Where a block's f16 factors lie, and the root mean square of what each multiplies. */
typedef struct {
    size_t offset, count;
    double spread[2];
} block_factors;

static void set_random_block(rng *r, int32_t dtype, char *block)
{
    static const block_factors formats[] = {
        [ATTNKIT_Q8_0] = {0, 1, {74}},      [ATTNKIT_Q4_0] = {0, 1, {4.6}},
        [ATTNKIT_Q5_0] = {0, 1, {9.2}},     [ATTNKIT_Q4_K] = {0, 2, {455, 52}},
        [ATTNKIT_Q5_K] = {0, 2, {932, 52}}, [ATTNKIT_Q6_K] = {208, 1, {1366}},
    };
    const block_factors *format = &formats[dtype];
    const attnkit_tensor factors = attnkit_tensor_1d(block + format->offset, ATTNKIT_F16, 2);
    for (size_t i = 0; i < format->count; i++)
        ref_set(&factors, AT((int64_t)i), rng_normal(r) / format->spread[i]);
    for (size_t i = 0; i < test_element_bytes(dtype); i++)
        if (i < format->offset || i >= format->offset + 2 * format->count)
            block[i] = (char)rng_bits(r);
}

static void set_normal(const int64_t *index, void *state)
{
    const filling *f = state;
    if (test_element_values(f->target->dtype) == 1)
        ref_set(f->target, index, rng_normal(f->random));
    else
        set_random_block(f->random, f->target->dtype, ref_address(f->target, index));
}

static void set_next_value(const int64_t *index, void *state)
{
    filling *f = state;
    ref_set(f->target, index, f->values[f->next++ % f->count]);
}

static void set_poison(const int64_t *index, void *state)
{
    const filling *f = state;
    memset(ref_address(f->target, index), ARENA_POISON, test_element_bytes(f->target->dtype));
}

static void set_from_source(const int64_t *index, void *state)
{
    const filling *f = state;
    memcpy(ref_address(f->target, index), ref_address(f->source, index),
           test_element_bytes(f->target->dtype));
}

void test_fill_normal(rng *r, const attnkit_tensor *t)
{
    test_each_element(t, set_normal, &(filling){.target = t, .random = r});
}

void test_fill_values(const attnkit_tensor *t, int64_t count, const double *values)
{
    test_each_element(t, set_next_value, &(filling){.target = t, .values = values, .count = count});
}

void test_fill(const attnkit_tensor *t, double value) { test_fill_values(t, 1, &value); }

void test_poison(const attnkit_tensor *t)
{
    test_each_element(t, set_poison, &(filling){.target = t});
}

void test_copy_bits(const attnkit_tensor *to, const attnkit_tensor *from)
{
    test_each_element(to, set_from_source, &(filling){.target = to, .source = from});
}

attnkit_tensor test_input(rng *r, attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    const attnkit_tensor t = test_tensor_any_layout(r, dtype, rank, shape);
    test_fill_normal(r, &t);
    arena_freeze(t.data);
    return t;
}

attnkit_tensor test_list(attnkit_dtype dtype, int64_t count, const double *values)
{
    const attnkit_tensor t = test_tensor(dtype, 1, &count);
    test_fill_values(&t, count, values);
    return t;
}

attnkit_tensor test_clone(const attnkit_tensor *t)
{
    const attnkit_tensor clone = test_tensor(t->dtype, t->rank, t->shape);
    test_copy_bits(&clone, t);
    return clone;
}
