#include "fuzz/views.h"

typedef enum {
    SOUND,
    /* The buffer is made to fit these. */
    OTHER_DTYPE,
    OTHER_RANK,
    OTHER_SIZE,
    OTHER_STRIDES,
    /* These are applied once it is filled. */
    ABSENT,
    NULL_DATA,
    ODD_DATA,
    ODD_STRIDE,
    NO_SUCH_DTYPE,
    NO_SUCH_RANK,
    SIZE_PAST_LIMIT,
    FAULT_COUNT,
} fault;

typedef struct {
    char *bytes, *before;
    size_t size;
} buffer;

enum { MAX_BUFFERS = 32, MAX_BLOCKS = 3 * MAX_BUFFERS };

static void *blocks[MAX_BLOCKS];
static buffer buffers[MAX_BUFFERS];
static int64_t block_count, buffer_count;
static bool long_axes_allowed;

void fuzz_allow_long_axes(void) { long_axes_allowed = true; }

void *fuzz_memory(const void *bytes, size_t size)
{
    void *block = malloc(size ? size : 1);
    CHECK(block && block_count < MAX_BLOCKS, "no room for another block");
    blocks[block_count++] = block;
    return bytes ? memcpy(block, bytes, size) : memset(block, ARENA_POISON, size);
}

bool fuzz_buffers_are_unchanged(void)
{
    for (const buffer *b = buffers; b < buffers + buffer_count; b++)
        if (memcmp(b->bytes, b->before, b->size) != 0)
            return false;
    return true;
}

void fuzz_swap_buffers(void)
{
    for (const buffer *b = buffers; b < buffers + buffer_count; b++)
        for (size_t i = 0; i < b->size; i++) {
            const char byte = b->bytes[i];
            b->bytes[i] = b->before[i];
            b->before[i] = byte;
        }
}

void fuzz_free_buffers(void)
{
    while (block_count > 0)
        free(blocks[--block_count]);
    buffer_count = 0;
    long_axes_allowed = false;
}

/* A view in the making. */
typedef struct {
    attnkit_tensor view;
    fault fault;
    buffer *buffer;
} draft;

static int64_t elements_along(const attnkit_tensor *t, int32_t axis)
{
    const int64_t block = axis == t->rank - 1 ? test_element_values(t->dtype) : 1;
    return (t->shape[axis] + block - 1) / block;
}

static void choose_form(draft *d)
{
    attnkit_tensor *t = &d->view;
    if (d->fault == OTHER_DTYPE)
        t->dtype = ATTNKIT_F32 + (int32_t)fuzz_below(ATTNKIT_Q6_K);
    if (d->fault == OTHER_SIZE && t->rank > 0) {
        int64_t *size = &t->shape[fuzz_below(t->rank)];
        *size = FUZZ_PICK(*size + 1, llabs(*size - 1), 0, 1, 2 * *size, *size / 2);
    }
    if (d->fault == OTHER_RANK) {
        const attnkit_tensor old = *t;
        t->rank = (int32_t)fuzz_below(ATTNKIT_MAX_RANK + 1);
        for (int32_t axis = 0; axis < t->rank; axis++) {
            const int32_t source = axis + old.rank - t->rank;
            t->shape[axis] = source >= 0 ? old.shape[source] : 1;
        }
    }
}

/* Nested strides from any innermost axis, some padded or reversed. */
static void choose_strides(draft *d)
{
    attnkit_tensor *t = &d->view;
    const int64_t element = (int64_t)test_element_bytes(t->dtype);
    const bool plain = fuzz_below(4) < 3;
    const int32_t turn = plain ? 0 : (int32_t)fuzz_below(t->rank);
    int64_t stride = element;
    for (int32_t i = t->rank - 1; i >= 0; i--) {
        const int32_t axis = (i + turn) % t->rank;
        const int64_t form = plain ? 0 : fuzz_below(4);
        stride += form == 1 ? element : 0;
        t->strides[axis] = form == 2 ? -stride : stride;
        stride *= elements_along(t, axis);
        if (d->fault == OTHER_STRIDES && fuzz_flag())
            t->strides[axis] = element * (int8_t)fuzz_below(256);
    }
}

static draft begin_view(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    CHECK(buffer_count < MAX_BUFFERS, "too many views");
    draft d = {attnkit_tensor_view(NULL, dtype, rank, shape, NULL),
               fuzz_rarely() ? (fault)fuzz_below(FAULT_COUNT) : SOUND, &buffers[buffer_count++]};
    choose_form(&d);
    choose_strides(&d);

    int64_t span = (int64_t)test_element_bytes(d.view.dtype) + (d.fault == ODD_DATA);
    int64_t origin = 0;
    for (int32_t axis = 0; axis < d.view.rank && ref_count(&d.view) > 0; axis++) {
        const int64_t extent = d.view.strides[axis] * (elements_along(&d.view, axis) - 1);
        span += llabs(extent);
        origin -= extent < 0 ? extent : 0;
    }
    d.buffer->size = ref_count(&d.view) > 0 ? (size_t)span : 0;
    d.buffer->bytes = fuzz_memory(NULL, d.buffer->size);
    d.view.data = d.buffer->bytes + origin;
    return d;
}

static attnkit_tensor end_view(const draft *d)
{
    d->buffer->before = fuzz_memory(d->buffer->bytes, d->buffer->size);
    attnkit_tensor t = d->view;
    const int64_t axis = d->fault >= ODD_STRIDE ? fuzz_below(t.rank) : 0;
    const int64_t vast = (INT64_C(1) << 60) + ATTNKIT_QUANT_BLOCK;
    switch (d->fault) {
    case ABSENT: t.dtype = ATTNKIT_NONE; break;
    case NULL_DATA: t.data = NULL; break;
    case ODD_DATA: t.data = (char *)t.data + 1; break;
    case ODD_STRIDE: t.strides[axis] -= (t.strides[axis] > 0) - (t.strides[axis] < 0); break;
    case NO_SUCH_DTYPE:
        t.dtype = (int32_t)FUZZ_PICK(ATTNKIT_Q6_K + 1, -1, 32, 33, INT32_MAX, INT32_MIN);
        break;
    case NO_SUCH_RANK: t.rank = (int32_t)FUZZ_PICK(7, -1, -2, INT32_MAX, INT32_MIN); break;
    case SIZE_PAST_LIMIT:
        t.strides[axis] = 0;
        t.shape[axis] = FUZZ_PICK(long_axes_allowed ? ATTNKIT_MAX_LENGTH + INT64_C(33) : vast, vast,
                                  -1, INT64_MAX, INT64_MIN);
        break;
    default: break;
    }
    return t;
}

/* Fills the whole buffer, so that any aligned strides find values of the view's dtype. */
static void fill(const draft *d, double low, double high)
{
    rng r = {(uint64_t)buffer_count};
    attnkit_dtype dtype = d->view.dtype;
    if (test_element_values((int32_t)dtype) > 1) {
        /* Any two bytes may be read as a block's scale. */
        dtype = ATTNKIT_F16;
        low = -0.0123;
        high = 0.0111;
    } else if (dtype == ATTNKIT_BOOL) {
        low = 0;
        high = 4;
    }
    const size_t element = test_element_bytes((int32_t)dtype);
    uint64_t levels[9];
    for (int i = 0; i < COUNT_OF(levels); i++)
        ref_set(&(attnkit_tensor){.data = &levels[i], .dtype = (int32_t)dtype}, AT(0),
                low + (high - low) * i / 8);
    for (size_t at = 0; at + element <= d->buffer->size; at += element)
        memcpy(d->buffer->bytes + at, &levels[rng_int(&r, 0, 8)], element);
}

attnkit_tensor fuzz_between(double low, double high, attnkit_dtype dtype, int32_t rank,
                            const int64_t *shape)
{
    const draft d = begin_view(dtype, rank, shape);
    fill(&d, low, high);
    return end_view(&d);
}

attnkit_tensor fuzz_input(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    return fuzz_between(-1, 1, dtype, rank, shape);
}

attnkit_tensor fuzz_blocks(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    static const uint8_t extremes[] = {0x00, 0x3C, 0x7B, 0x7F, 0x80, 0xFF};
    const draft d = begin_view(dtype, rank, shape);
    const int64_t kind = test_element_values(d.view.dtype) > 1 ? fuzz_below(3) : 0;
    if (kind == 0) {
        fill(&d, -1, 1);
        return end_view(&d);
    }
    rng r = {(uint64_t)fuzz_below(256)};
    for (size_t i = 0; i < d.buffer->size; i++)
        d.buffer->bytes[i] = (char)(kind == 1 ? rng_int(&r, 0, 255)
                                              : extremes[rng_int(&r, 0, COUNT_OF(extremes) - 1)]);
    return end_view(&d);
}

attnkit_tensor fuzz_output(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    const draft d = begin_view(dtype, rank, shape);
    return end_view(&d);
}

static draft begin_indices(int32_t rank, const int64_t *shape)
{
    return begin_view(FUZZ_PICK(ATTNKIT_I32, ATTNKIT_I64), rank, shape);
}

static void set_index(const draft *d, int64_t flat, int64_t value)
{
    if (flat >= ref_count(&d->view))
        return;
    char *entry =
        ref_address(&d->view, ref_unflatten(&d->view, flat, (int64_t[ATTNKIT_MAX_RANK]){0}));
    if (d->view.dtype == ATTNKIT_I32)
        *(int32_t *)entry = (int32_t)value;
    if (d->view.dtype == ATTNKIT_I64)
        *(int64_t *)entry = value;
}

static attnkit_tensor end_indices(const draft *d, int64_t high)
{
    if (fuzz_rarely())
        set_index(d, fuzz_below(ref_count(&d->view)), fuzz_wild_integer(high));
    return end_view(d);
}

attnkit_tensor fuzz_indices(int64_t low, int64_t high, int32_t rank, const int64_t *shape)
{
    const draft d = begin_indices(rank, shape);
    rng r = {(uint64_t)fuzz_below(256)};
    for (int64_t i = 0; i < ref_count(&d.view); i++)
        set_index(&d, i, high < low || r.state == 0 ? high : rng_int(&r, low, high));
    return end_indices(&d, high);
}

attnkit_tensor fuzz_distinct(int64_t count, int64_t limit)
{
    const draft d = begin_indices(SHAPE(count));
    const int64_t first = fuzz_below(limit);
    for (int64_t i = 0; i < count && limit > 0; i++)
        set_index(&d, i, (first + i) % limit);
    return end_indices(&d, limit - 1);
}

attnkit_tensor fuzz_some_distinct(int64_t limit, int32_t rank, const int64_t *shape)
{
    const draft d = begin_indices(rank, shape);
    rng r = {(uint64_t)fuzz_below(256)};
    const int64_t first = fuzz_below(limit);
    const int64_t rarity = 1 + fuzz_below(12);
    for (int64_t i = 0, used = 0; i < ref_count(&d.view); i++)
        set_index(&d, i, used < limit && rng_one_in(&r, rarity) ? (first + used++) % limit : -1);
    return end_indices(&d, limit - 1);
}

attnkit_tensor fuzz_starts(int64_t count, int64_t rows)
{
    const draft d = begin_indices(SHAPE(count + 1));
    int64_t start = 0;
    for (int64_t i = 0; i <= count; i++) {
        set_index(&d, i, i == count ? rows : start);
        start += fuzz_below(rows - start + 1);
    }
    return end_indices(&d, rows);
}
