#include "reference/layout.h"
#include "fuzz/calls.h"
#include "harness/choices.h"

static attnkit_dtype first_dtype(void)
{
    return fuzz_flag() ? ATTNKIT_F32 + (attnkit_dtype)fuzz_below(ATTNKIT_Q6_K) : fuzz_float_dtype();
}

/* A dtype that `dtype` is copied to or from. */
static attnkit_dtype other_dtype(attnkit_dtype dtype)
{
    return is_float((int32_t)dtype) ? fuzz_float_dtype() : dtype;
}

/* A size that the caller may restate, or leave 0. */
static int64_t stated(int64_t size) { return fuzz_integer(fuzz_flag() ? size : 0); }

bool fuzz_copy(void)
{
    const attnkit_dtype dtype = first_dtype();
    const attnkit_dtype other =
        dtype >= ATTNKIT_Q8_0 && fuzz_flag() ? fuzz_float_dtype() : other_dtype(dtype);
    const bool backwards = fuzz_flag();
    const int32_t rank = (int32_t)fuzz_below(ATTNKIT_MAX_RANK + 1);
    int64_t shape[ATTNKIT_MAX_RANK];
    int64_t bias_shape[ATTNKIT_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++) {
        shape[axis] = axis == rank - 1 ? fuzz_width(dtype, fuzz_size(40))
                                       : fuzz_size(axis == rank - 2 ? 20 : 2);
        bias_shape[axis] = fuzz_or_one(shape[axis]);
    }
    attnkit_copy_args a = {.x = fuzz_input(backwards ? other : dtype, rank, shape),
                           .out = fuzz_output(backwards ? dtype : other, rank, shape)};
    const int32_t skipped = (int32_t)fuzz_below(rank + 1);
    if (fuzz_flag())
        a.bias = fuzz_input(fuzz_float_dtype(), rank - skipped, bias_shape + skipped);
    if (!FUZZ_CALL(copy, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_copy(&a));
    return true;
}

typedef struct {
    attnkit_dtype dtype;
    int64_t rows, q, k, v;
} parts;

static parts choose_parts(void)
{
    const attnkit_dtype dtype = first_dtype();
    return (parts){dtype, fuzz_size(9), fuzz_width(dtype, fuzz_size(34)),
                   fuzz_width(dtype, fuzz_size(34)), fuzz_width(dtype, fuzz_size(34))};
}

bool fuzz_split_qkv(void)
{
    const parts p = choose_parts();
    attnkit_split_qkv_args a = {
        .packed = fuzz_input(p.dtype, SHAPE(p.rows, p.q + p.k + p.v)),
        .q = fuzz_output(other_dtype(p.dtype), SHAPE(p.rows, p.q)),
        .k = fuzz_output(other_dtype(p.dtype), SHAPE(p.rows, p.k)),
        .v = fuzz_output(other_dtype(p.dtype), SHAPE(p.rows, p.v)),
        .q_dim = stated(p.q),
        .k_dim = stated(p.k),
        .v_dim = stated(p.v),
    };
    if (!FUZZ_CALL(split_qkv, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_split_qkv(&a));
    return true;
}

bool fuzz_split_qkv_backward(void)
{
    const parts p = choose_parts();
    attnkit_split_qkv_backward_args a = {
        .dq = fuzz_input(other_dtype(p.dtype), SHAPE(p.rows, p.q)),
        .dk = fuzz_input(other_dtype(p.dtype), SHAPE(p.rows, p.k)),
        .dv = fuzz_input(other_dtype(p.dtype), SHAPE(p.rows, p.v)),
        .out = fuzz_output(p.dtype, SHAPE(p.rows, p.q + p.k + p.v)),
    };
    if (!FUZZ_CALL(split_qkv_backward, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_split_qkv_backward(&a));
    return true;
}

bool fuzz_split_qkv_heads(void)
{
    const parts p = choose_parts();
    const int64_t heads = fuzz_size(4);
    const int64_t kv_heads = fuzz_size(4);
    attnkit_split_qkv_heads_args a = {
        .packed = fuzz_input(p.dtype, SHAPE(p.rows, heads * p.q + kv_heads * (p.k + p.v))),
        .q = fuzz_output(other_dtype(p.dtype), SHAPE(heads, p.rows, p.q)),
        .k = fuzz_output(other_dtype(p.dtype), SHAPE(kv_heads, p.rows, p.k)),
        .v = fuzz_output(other_dtype(p.dtype), SHAPE(kv_heads, p.rows, p.v)),
        .q_dim = stated(heads * p.q),
        .k_dim = stated(kv_heads * p.k),
        .v_dim = stated(kv_heads * p.v),
        .heads = stated(heads),
        .kv_heads = stated(kv_heads),
        .per_group = fuzz_flag(),
        .reserved = {fuzz_rarely()},
    };
    if (!FUZZ_CALL(split_qkv_heads, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_split_qkv_heads(&a));
    return true;
}

typedef struct {
    attnkit_dtype dtype;
    int64_t b, s, c, h, d;
} axes;

static axes choose_axes(void)
{
    const attnkit_dtype dtype = first_dtype();
    return (axes){dtype,        fuzz_size(2), fuzz_size(6),
                  fuzz_size(3), fuzz_size(3), fuzz_width(dtype, fuzz_size(34))};
}

bool fuzz_transform_0213(void)
{
    const axes n = choose_axes();
    attnkit_transform_0213_args a = {
        .x = fuzz_input(n.dtype, SHAPE(n.b, n.s, n.h * n.d)),
        .out = fuzz_output(other_dtype(n.dtype), SHAPE(n.b, n.h, n.s, n.d)),
        .heads = stated(n.h),
    };
    if (!FUZZ_CALL(transform_0213, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_transform_0213(&a));
    return true;
}

bool fuzz_bias_add_transform_20314(void)
{
    const axes n = choose_axes();
    attnkit_bias_add_transform_20314_args a = {
        .x = fuzz_input(n.dtype, SHAPE(n.b, n.s, n.c, n.h, n.d)),
        .out = fuzz_output(other_dtype(n.dtype), SHAPE(n.c, n.b, n.h, n.s, n.d)),
    };
    if (fuzz_flag())
        a.bias = FUZZ_INPUT(n.c, n.h, n.d);
    if (!FUZZ_CALL(bias_add_transform_20314, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_bias_add_transform_20314(&a));
    return true;
}

bool fuzz_transform4d_0213(void)
{
    const axes n = choose_axes();
    attnkit_transform4d_0213_args a = {
        .x = fuzz_input(n.dtype, SHAPE(n.c, n.b, n.h, n.s, n.d)),
        .out = fuzz_output(other_dtype(n.dtype), SHAPE(n.b, n.s, n.c, n.h, n.d)),
    };
    if (!FUZZ_CALL(transform4d_0213, a))
        return false;
    FUZZ_EXPECT_BYTES(ref_transform4d_0213(&a));
    return true;
}
