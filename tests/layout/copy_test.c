/* attnkit_copy: every layout, dtype and bias, and the rounding of its conversions. */
#include "harness/choices.h"
#include "reference/layout.h"

#include "dispatch/isa.h"
#include "ops/layout/grid_copy.h"

static attnkit_status copy(attnkit_context *context, attnkit_tensor x, attnkit_tensor bias,
                           attnkit_tensor out)
{
    return attnkit_copy(context, &(attnkit_copy_args){sizeof(attnkit_copy_args), x, bias, out});
}

static const attnkit_tensor none;

static void check_copy(attnkit_context *context, attnkit_tensor x, attnkit_tensor bias,
                       attnkit_tensor out)
{
    const attnkit_tensor expected = tensor_like(&out);
    ref_copy(&(attnkit_copy_args){.x = x, .bias = bias, .out = expected});
    CHECK_OK(copy(context, x, bias, out));
    CHECK_SAME_BITS(&out, &expected);
}

/* About `elements` in all, shared out unevenly among the axes. */
static void pick_shape(rng *r, int32_t rank, double elements, int64_t *shape)
{
    const int32_t first = (int32_t)rng_int(r, 0, ATTNKIT_MAX_RANK);
    for (int32_t left = rank; left > 0; left--) {
        const double size = pow(elements, left == 1 ? 1 : rng_uniform(r, 0, 2.0 / left));
        shape[(first + left) % rank] = (int64_t)(size + 0.5);
        elements = fmax(elements / floor(size + 0.5), 1);
    }
}

static attnkit_tensor random_bias(rng *r, const attnkit_tensor *x)
{
    const int32_t rank = (int32_t)rng_int(r, 0, x->rank);
    int64_t shape[ATTNKIT_MAX_RANK] = {0};
    for (int32_t axis = 0; axis < rank; axis++)
        shape[axis] = rng_one_in(r, 4) ? 1 : x->shape[x->rank - rank + axis];
    return test_input(r, rng_float_dtype(r), rank, shape);
}

static void check_random_copy(rng *r, attnkit_isa isa, int32_t rank, double bytes)
{
    const attnkit_dtype dtype = rank ? any_dtype(r) : rng_float_dtype(r);
    const attnkit_dtype out_dtype = target_dtype(r, dtype);
    int64_t shape[ATTNKIT_MAX_RANK] = {0};
    pick_shape(r, rank, fmax(bytes / (double)test_element_bytes(dtype), 1), shape);
    if (rank) {
        shape[rank - 1] *= test_element_values(dtype);
        shape[rng_int(r, 0, rank - 1)] *= !rng_one_in(r, 40);
    }
    const bool has_bias = is_float(dtype) && rng_one_in(r, 2);
    attnkit_tensor x = has_bias || out_dtype != dtype ? test_input(r, dtype, rank, shape)
                                                      : noise_input(r, dtype, rank, shape);
    if (rank && rng_one_in(r, 10))
        x.strides[rng_int(r, 0, rank - 1)] = 0;
    attnkit_tensor out = test_tensor_any_layout(r, out_dtype, rank, shape);
    const attnkit_tensor bias = has_bias ? random_bias(r, &x) : none;
    check_copy(any_context(r, isa), x, bias, out);

    if (has_bias && rng_one_in(r, 2))
        check_copy(any_context(r, isa), out, bias, out);
    else if (has_bias)
        check_copy(any_context(r, isa), x, out, out);
    else
        check_copy(any_context(r, isa), out, none, out);
    arena_reset();
}

/* Transposes whose both sides end at a guard page, into the middle of rows that must survive. */
static void check_transpose(rng *r, attnkit_isa isa)
{
    const attnkit_dtype dtype = (attnkit_dtype)rng_int(r, ATTNKIT_F32, ATTNKIT_I64);
    const int64_t rows = rng_int(r, 1, 40);
    const int64_t columns = rng_int(r, 1, dtype == ATTNKIT_BOOL ? 140 : 70);
    const attnkit_tensor stored = test_tensor(dtype, SHAPE(columns, rows));
    test_each_element(&stored, set_noise, &(noise){r, &stored});
    /* A pitch that is a large power of two has a path of its own. */
    const int64_t pitch = rng_one_in(r, 8) ? 1024 : columns + 1;
    const attnkit_tensor padded =
        attnkit_tensor_slice(test_tensor(dtype, SHAPE(rows, pitch)), 1, pitch - columns - 1, pitch);
    const attnkit_tensor margin = attnkit_tensor_slice(padded, 1, 0, 1);
    check_copy(test_context(isa, 1), attnkit_tensor_transpose(stored, 0, 1), none,
               attnkit_tensor_slice(padded, 1, 1, columns + 1));
    CHECK_UNTOUCHED(&margin);
    arena_reset();
}

static void check_tails(attnkit_isa isa)
{
    rng r = rng_for_round(0);
    for (int64_t size = 1; size <= 33; size++) {
        for (int32_t pair = 0; pair < 9; pair++) {
            const attnkit_tensor x = test_tensor(ATTNKIT_F32 + pair / 3, SHAPE(size));
            const attnkit_tensor out = test_tensor(ATTNKIT_F32 + pair % 3, SHAPE(size));
            const attnkit_tensor bias = test_tensor(rng_float_dtype(&r), SHAPE(size));
            test_fill_normal(&r, &x);
            test_fill_normal(&r, &bias);
            check_copy(test_context(isa, 1), x, none, out);
            check_copy(test_context(isa, 1), x, bias, out);
        }
        arena_reset();
    }
}

KERNEL_TEST(copy, random_views)
{
    for (int64_t round = 0; round < test_rounds(2000); round++) {
        rng r = rng_for_round(round);
        check_transpose(&r, isa);
        check_random_copy(&r, isa, (int32_t)rng_int(&r, 0, ATTNKIT_MAX_RANK),
                          exp2(rng_uniform(&r, 2, 13)));
        if (round % 40 == 0) /* several tiles */
            check_random_copy(&r, isa, (int32_t)rng_int(&r, 1, 5),
                              rng_uniform(&r, 1e5, test_is_reduced() ? 1.4e5 : 5e5));
    }
    check_tails(isa);
}

/* Only calls of tens of megabytes stream, so small cases go to that path directly. */
static void check_streamed(const ak_layout_kernels *kernels, attnkit_tensor x, attnkit_tensor bias,
                           attnkit_tensor out)
{
    const attnkit_tensor expected = tensor_like(&out);
    ref_copy(&(attnkit_copy_args){.x = x, .bias = bias, .out = expected});
    const ak_grid grids[] = {ak_grid_of(&out, out.data, 0), ak_grid_of(&x, x.data, 0),
                             ak_grid_of(bias.dtype ? &bias : &x, bias.data, 0)};
    ak_stream_grid(kernels, &grids[0], &grids[1], bias.dtype ? &grids[2] : NULL, out.shape[0],
                   ak_axis_elements(&out, 1));
    kernels->end_streaming();
    CHECK_SAME_BITS(&out, &expected);
}

static void check_streamed_grid(rng *r, const ak_layout_kernels *kernels)
{
    const attnkit_dtype dtype = any_dtype(r);
    const int64_t columns = rng_one_in(r, 2) ? 16 * rng_int(r, 1, 12) : rng_int(r, 1, 700);
    const int64_t shape[] = {rng_int(r, 1, 1 + 2000 / columns / test_element_values(dtype)),
                             columns * test_element_values(dtype)};
    const attnkit_tensor x = any_input(r, dtype, 2, shape);
    const bool has_bias = is_float(dtype) && rng_one_in(r, 2);
    const attnkit_tensor bias = has_bias ? test_input(r, rng_float_dtype(r), 2, shape) : none;
    check_streamed(kernels, x, bias, test_tensor_any_layout(r, target_dtype(r, dtype), 2, shape));
    arena_reset();
}

/* Dense rows of every dtype pair, starting at each 16 bytes of a line, between untouched margins.
 */
static void check_streamed_rows(rng *r, const ak_layout_kernels *kernels)
{
    const int64_t columns = 16 * rng_int(r, 32, 72);
    const attnkit_tensor x = test_tensor(rng_float_dtype(r), SHAPE(2, columns));
    const attnkit_tensor bias = test_tensor(rng_float_dtype(r), SHAPE(2, columns));
    const attnkit_tensor padded = test_tensor(rng_float_dtype(r), SHAPE(2, columns + 64));
    const int64_t start = rng_int(r, 0, 4) * 16 / (int64_t)test_element_bytes(padded.dtype);
    const attnkit_tensor out = attnkit_tensor_slice(padded, 1, start, start + columns);
    const attnkit_tensor margins[] = {
        attnkit_tensor_slice(padded, 1, 0, start),
        attnkit_tensor_slice(padded, 1, start + columns, columns + 64)};
    test_fill_normal(r, &x);
    test_fill_normal(r, &bias);
    check_streamed(kernels, x, rng_one_in(r, 2) ? bias : none, out);
    CHECK_UNTOUCHED(&margins[0]);
    CHECK_UNTOUCHED(&margins[1]);
    arena_reset();
}

/* Into rows that start on cache lines, which are written in strips. */
static void check_streamed_transpose(rng *r, const ak_layout_kernels *kernels)
{
    const int64_t rows = rng_int(r, 1, 70);
    const int64_t columns = 32 * rng_int(r, 1, 3);
    const attnkit_tensor stored = test_tensor(rng_float_dtype(r), SHAPE(columns, rows));
    const attnkit_tensor x = attnkit_tensor_transpose(stored, 0, 1);
    const attnkit_tensor bias = test_input(r, rng_float_dtype(r), SHAPE(rows, columns));
    test_fill_normal(r, &x);
    check_streamed(kernels, x, rng_one_in(r, 2) ? bias : none,
                   test_tensor(rng_float_dtype(r), 2, x.shape));
    arena_reset();
}

static void check_large_transpose(attnkit_isa isa, int32_t side)
{
    const attnkit_tensor x = test_tensor(ATTNKIT_I32, SHAPE(side, side));
    const attnkit_tensor out = tensor_like(&x);
    for (int32_t i = 0; i < side * side; i++)
        ((int32_t *)x.data)[i] = i;
    CHECK_OK(copy(test_context(isa, 2), attnkit_tensor_transpose(x, 0, 1), none, out));
    for (int32_t i = 0; i < side * side; i++)
        CHECK(((int32_t *)out.data)[i] == i % side * side + i / side, "element %d is wrong", i);
    arena_reset();
}

KERNEL_TEST(copy, past_the_caches)
{
    const ak_layout_kernels *kernels = ak_kernels_for(isa)->layout;
    for (int64_t round = 0; kernels->stream && round < test_rounds(600); round++) {
        rng r = rng_for_round(round);
        check_streamed_grid(&r, kernels);
        if (round % 2 == 0)
            check_streamed_rows(&r, kernels);
        if (round % 4 == 1)
            check_streamed_transpose(&r, kernels);
    }
    check_large_transpose(isa, test_is_reduced() ? 304 : 2064);
}

/* The library's NaN: quiet, with the sign and the top of the payload. */
static uint32_t convert_nan(uint32_t f32_bits, int32_t dtype)
{
    const uint32_t quiet = f32_bits | 0x00400000;
    if (dtype == ATTNKIT_F16)
        return (quiet >> 16 & 0x8000) | 0x7C00 | (quiet >> 13 & 0x03FF);
    return dtype == ATTNKIT_BF16 ? quiet >> 16 : quiet;
}

static uint32_t bits_at(const attnkit_tensor *t, int64_t i)
{
    return t->dtype == ATTNKIT_F32 ? ((const uint32_t *)t->data)[i]
                                   : ((const uint16_t *)t->data)[i];
}

static uint32_t expected_nan(const attnkit_tensor *x, int64_t i, int32_t dtype)
{
    const uint32_t bits = bits_at(x, i);
    if (x->dtype == ATTNKIT_F16)
        return convert_nan((bits & 0x8000) << 16 | 0x7F800000 | (bits & 0x03FF) << 13, dtype);
    if (x->dtype == ATTNKIT_BF16) /* widening is a shift, which leaves a NaN as it is */
        return dtype == ATTNKIT_F32 ? bits << 16 : convert_nan(bits << 16, dtype);
    return convert_nan(bits, dtype);
}

static void check_conversion(attnkit_isa isa, const attnkit_tensor *x, attnkit_dtype dtype)
{
    const attnkit_tensor out = test_tensor(dtype, 1, x->shape);
    const attnkit_tensor one = test_tensor(dtype, SHAPE(1));
    CHECK_OK(copy(test_context(isa, 2), *x, none, out));
    for (int64_t i = 0; i < x->shape[0]; i++) {
        const double value = ref_get(x, &i);
        ref_set(&one, AT(0), (float)value);
        const uint32_t expected = isnan(value) ? expected_nan(x, i, dtype) : bits_at(&one, 0);
        CHECK(bits_at(&out, i) == expected, "%s %#x becomes %s %#x; expected %#x",
              attnkit_dtype_name(x->dtype), bits_at(x, i), attnkit_dtype_name(dtype),
              bits_at(&out, i), expected);
    }
}

/* Each midpoint between neighbours of a 16-bit dtype, and the f32 on either side of it. Under an
 * emulator an odd step thins them, which still meets every exponent and both parities. */
static attnkit_tensor ties_of(const attnkit_tensor *all)
{
    const int64_t step = test_is_reduced() ? 15 : 1;
    const attnkit_tensor ties = test_tensor(ATTNKIT_F32, SHAPE(3 * (65535 / step)));
    float *next = ties.data;
    for (int64_t i = 0; i < 65535 / step; i++) {
        const double low = ref_get(all, AT(i * step));
        const double high = ref_get(all, AT(i * step + 1));
        const double gap = isinf(high) ? low - ref_get(all, AT(i * step - 1)) : high - low;
        const float tie = (float)(low + gap / 2);
        *next++ = nextafterf(tie, -INFINITY);
        *next++ = tie;
        *next++ = nextafterf(tie, INFINITY);
    }
    return ties;
}

KERNEL_TEST(copy, f16_ties_go_to_even)
{
    const attnkit_tensor ties = test_list(ATTNKIT_F32, VALUES(2049, 2051, -2049, 0x1p-25));
    const attnkit_tensor out = test_tensor(ATTNKIT_F16, 1, ties.shape);
    const attnkit_tensor even = test_list(ATTNKIT_F16, VALUES(2048, 2052, -2048, 0));
    CHECK_OK(copy(test_context(isa, 1), ties, none, out));
    CHECK_SAME_BITS(&out, &even);
}

KERNEL_TEST(copy, every_16_bit_value_and_tie)
{
    for (attnkit_dtype dtype = ATTNKIT_F16; dtype <= ATTNKIT_BF16; dtype++) {
        const attnkit_tensor all = test_tensor(dtype, SHAPE(65536));
        for (int64_t i = 0; i < 65536; i++)
            ((uint16_t *)all.data)[i] = (uint16_t)i;
        check_conversion(isa, &all, ATTNKIT_F32);
        check_conversion(isa, &all, dtype == ATTNKIT_F16 ? ATTNKIT_BF16 : ATTNKIT_F16);
        const attnkit_tensor ties = ties_of(&all);
        check_conversion(isa, &ties, dtype);

        /* NaNs that rounding would carry to infinity or zero, subnormals, and overflow. */
        static const uint32_t edges[] = {0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF,
                                         0x7FA02000, 0x00000001, 0x807FFFFF, 0x7F7FFFFF,
                                         0x477FF000, 0x477FEFFF};
        const attnkit_tensor edge = attnkit_tensor_1d(edges, ATTNKIT_F32, COUNT_OF(edges));
        check_conversion(isa, &edge, dtype);
        arena_reset();
    }
}

TEST(copy, refusals)
{
    const attnkit_tensor x = test_tensor(ATTNKIT_F32, SHAPE(4, 4));
    const attnkit_tensor out = test_tensor(ATTNKIT_F32, SHAPE(4, 4));
    const attnkit_tensor integers = test_tensor(ATTNKIT_I32, SHAPE(4, 4));
    const attnkit_tensor narrow = attnkit_tensor_slice(out, 1, 0, 3);
    test_fill(&x, 1);
    CHECK_REFUSED(attnkit_copy(NULL, NULL), ATTNKIT_ERROR_ARGUMENT, "args: is null");
    CHECK_REFUSED(copy(NULL, x, none, none), ATTNKIT_ERROR_ARGUMENT, "out: is required");
    CHECK_REFUSED(copy(NULL, x, none, narrow), ATTNKIT_ERROR_SHAPE,
                  "out: shape is [4,3]; expected [4,4]");
    CHECK_REFUSED(copy(NULL, integers, none, out), ATTNKIT_ERROR_DTYPE,
                  "out: dtype f32 differs from x's i32");
    CHECK_REFUSED(copy(NULL, integers, x, integers), ATTNKIT_ERROR_DTYPE,
                  "bias: cannot be added to x of dtype i32");
    CHECK_REFUSED(copy(NULL, x, integers, out), ATTNKIT_ERROR_DTYPE, "bias: dtype is i32");
    CHECK_REFUSED(copy(NULL, x, attnkit_tensor_1d(x.data, ATTNKIT_F32, 2), out),
                  ATTNKIT_ERROR_SHAPE, "bias: shape [2] does not broadcast to x's [4,4]");
    CHECK_REFUSED(copy(NULL, x, attnkit_tensor_split_axis(x, 0, 1), out), ATTNKIT_ERROR_SHAPE,
                  "bias: shape [1,4,4] does not broadcast");
    CHECK_REFUSED(copy(NULL, attnkit_tensor_transpose(out, 0, 1), none, out), ATTNKIT_ERROR_OVERLAP,
                  "out: overlaps x");
    CHECK_REFUSED(copy(NULL, x, attnkit_tensor_slice(out, 0, 0, 1), out), ATTNKIT_ERROR_OVERLAP,
                  "out: overlaps bias");
    attnkit_tensor repeating = out;
    repeating.strides[0] = 0;
    CHECK_REFUSED(copy(NULL, x, none, repeating), ATTNKIT_ERROR_OVERLAP, "out: elements overlap");
    const attnkit_tensor huge = attnkit_tensor_2d(out.data, ATTNKIT_F32, INT64_MAX / 2, 4);
    CHECK_REFUSED(copy(NULL, huge, none, huge), ATTNKIT_ERROR_LIMIT, "x: shape");
    CHECK_UNTOUCHED(&out);
    CHECK_UNTOUCHED(&integers);
}
