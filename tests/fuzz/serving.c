#include "reference/serving.h"
#include "fuzz/calls.h"

enum { MAX_PARTS = 4 };

typedef struct {
    int64_t pages, heads, page_size, tokens;
} pool;

static void add_cache(const pool *p, attnkit_tensor *cache, attnkit_tensor *rows)
{
    const attnkit_dtype dtype = fuzz_cache_dtype();
    const int64_t size = fuzz_width(dtype, fuzz_size(40));
    *cache = fuzz_output(dtype, SHAPE(p->pages, p->heads, p->page_size, size));
    *rows =
        fuzz_input(fuzz_flag() ? dtype : fuzz_float_dtype(), SHAPE(1, p->heads, p->tokens, size));
}

bool fuzz_kv_append(void)
{
    const pool p = {fuzz_size(4), fuzz_size(3), fuzz_size(5), fuzz_size(9)};
    attnkit_kv_append_args a = {.slots =
                                    fuzz_indices(-1, p.pages * p.page_size - 1, SHAPE(p.tokens))};
    add_cache(&p, &a.k_cache, &a.k);
    if (fuzz_flag())
        add_cache(&p, &a.v_cache, &a.v);
    if (!FUZZ_CALL(kv_append, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_kv_append(&a));
    return true;
}

bool fuzz_rope(void)
{
    const int64_t shape[] = {fuzz_size(3), fuzz_size(3), fuzz_size(6), fuzz_size(70)};
    const int64_t rows = fuzz_flag() ? fuzz_size(9) : shape[2];
    const int64_t pairs = shape[3] / 2 - fuzz_below(shape[3] / 2 + 1) + fuzz_rarely();
    attnkit_rope_args a = {
        .x = fuzz_input(fuzz_float_dtype(), 4, shape),
        .cos = FUZZ_INPUT(rows, pairs),
        .sin = FUZZ_INPUT(rows, pairs),
        .out = fuzz_output(fuzz_float_dtype(), 4, shape),
        .interleaved = fuzz_flag(),
        .reserved = {fuzz_rarely()},
    };
    const int64_t positions[] = {fuzz_or_one(shape[0]), shape[2]};
    const int32_t rank = (int32_t)fuzz_below(3);
    if (rank > 0)
        a.positions = fuzz_indices(0, rows - 1, rank, positions + 2 - rank);
    if (!FUZZ_CALL(rope, a))
        return false;
    double *out = fuzz_doubles_like(&a.out);
    ref_rope(&a, out);
    fuzz_expect(&a.out, out);
    return true;
}

bool fuzz_merge_attention(void)
{
    const int32_t rank = 1 + (int32_t)fuzz_below(4);
    int64_t shape[4];
    for (int32_t axis = 0; axis < rank; axis++)
        shape[axis] = fuzz_size(axis == rank - 1 ? 40 : 4);
    const int64_t count = fuzz_size(MAX_PARTS);
    attnkit_tensor outs[MAX_PARTS];
    attnkit_tensor lses[MAX_PARTS];
    for (int64_t i = 0; i < count; i++) {
        outs[i] = fuzz_input(fuzz_float_dtype(), rank, shape);
        lses[i] = fuzz_between(-8, 8, fuzz_float_dtype(), rank - 1, shape);
    }
    attnkit_merge_attention_args a = {
        .outs = fuzz_rarely() ? NULL : fuzz_memory(outs, (size_t)count * sizeof *outs),
        .lses = fuzz_rarely() ? NULL : fuzz_memory(lses, (size_t)count * sizeof *lses),
        .count = fuzz_rarely() ? FUZZ_PICK(-1, INT64_MIN) : count,
        .out = fuzz_output(fuzz_float_dtype(), rank, shape),
    };
    if (fuzz_flag())
        a.lse = fuzz_output(ATTNKIT_F32, rank - 1, shape);
    if (!FUZZ_CALL(merge_attention, a))
        return false;
    attnkit_tensor rows = a.out;
    rows.rank--;
    double *out = fuzz_doubles_like(&a.out);
    double *lse = fuzz_doubles_like(&rows);
    ref_merge_attention(&a, out, lse);
    fuzz_expect(&a.out, out);
    fuzz_expect(&a.lse, lse);
    return true;
}
