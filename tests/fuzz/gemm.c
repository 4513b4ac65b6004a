#include "reference/gemm.h"
#include "fuzz/calls.h"
#include "fuzz/gemm_bounds.h"

enum { MAX_STEPS = 3, RANK = 4 };

static attnkit_dtype weights_dtype(void)
{
    return fuzz_flag() ? FUZZ_PICK(ATTNKIT_Q8_0, ATTNKIT_Q4_0, ATTNKIT_Q5_0, ATTNKIT_Q4_K,
                                   ATTNKIT_Q5_K, ATTNKIT_Q6_K)
                       : fuzz_float_dtype();
}

static attnkit_tensor matrices(attnkit_dtype dtype, const int64_t *batch, int32_t rank,
                               int64_t rows, int64_t columns, bool transposed)
{
    const int64_t shape[RANK] = {batch[0], fuzz_or_one(batch[1]), transposed ? columns : rows,
                                 transposed ? rows : columns};
    return (ref_block_values(dtype) > 1 ? fuzz_blocks : fuzz_input)(dtype, rank,
                                                                    shape + RANK - rank);
}

static attnkit_tensor broadcast_operand(int32_t rank, const int64_t *out_shape)
{
    int64_t shape[RANK];
    for (int32_t axis = 0; axis < rank; axis++)
        shape[axis] = fuzz_or_one(out_shape[axis]);
    const int32_t skipped = (int32_t)fuzz_below(rank + 1);
    return fuzz_between(0, 1, fuzz_float_dtype(), rank - skipped, shape + skipped);
}

/* With float weights and f32 arithmetic, all is exact up to the last step, so that one may be any
 * function, however steep. */
static attnkit_epilogue_step make_step(bool last, int32_t rank, const int64_t *out_shape)
{
    const int64_t op = last ? fuzz_integer(ATTNKIT_STEP_ADD + fuzz_below(ATTNKIT_STEP_STORE))
                            : FUZZ_PICK(ATTNKIT_STEP_ADD, ATTNKIT_STEP_SUB, ATTNKIT_STEP_MUL,
                                        ATTNKIT_STEP_MAX, ATTNKIT_STEP_MIN, ATTNKIT_STEP_RELU,
                                        ATTNKIT_STEP_FLOOR, ATTNKIT_STEP_STORE);
    attnkit_epilogue_step step = {.op = (int32_t)op};
    if (step.op == ATTNKIT_STEP_STORE)
        step.tensor = fuzz_output(fuzz_float_dtype(), rank, out_shape);
    else if (op <= ATTNKIT_STEP_POW ? fuzz_flag() : fuzz_rarely())
        step.tensor = broadcast_operand(rank, out_shape);
    else if (op <= ATTNKIT_STEP_POW || fuzz_rarely())
        step.scalar = (float)fuzz_below(5) / 2;
    return step;
}

static void add_experts(attnkit_gemm_args *a, attnkit_dtype dtype, int32_t rank,
                        const int64_t *out_shape, int64_t depth)
{
    const int64_t batch[] = {1, fuzz_size(5)};
    a->b = matrices(dtype, batch, 3, depth, out_shape[rank - 1], a->transpose_b);
    a->b_index = fuzz_indices(-1, a->b.shape[0] == 1 ? 0 : batch[1] - 1, rank - 1, out_shape);
    /* A row that goes to several experts. */
    const int32_t axis = (int32_t)fuzz_below(RANK);
    if (axis < a->a.rank)
        a->a.strides[axis] = 0;
}

static attnkit_gemm_args make_product(void)
{
    const int32_t rank = 2 + (int32_t)fuzz_below(RANK - 1);
    const int64_t full[RANK] = {fuzz_size(2), fuzz_size(3), fuzz_size(52), fuzz_size(70)};
    const int64_t *shape = full + RANK - rank;
    const attnkit_dtype b_dtype = weights_dtype();
    const int64_t longest = FUZZ_PICK(1, 1, 1, 9); /* 9 reaches a second slice of K */
    const int64_t depth = fuzz_width(b_dtype, longest * fuzz_size(36));
    /* Alpha is never infinite: it scales partial sums, whose signs may differ. */
    attnkit_gemm_args a = {
        .out = fuzz_output(fuzz_float_dtype(), rank, shape),
        .alpha = fuzz_rarely() ? NAN : (float)fuzz_below(5) / 2 - 1,
        .beta = fuzz_scalar(),
        .transpose_a = fuzz_flag(),
        .transpose_b = ref_block_values(b_dtype) > 1 ? !fuzz_rarely() : fuzz_flag(),
        .has_alpha = fuzz_flag(),
        .has_beta = !fuzz_rarely(),
        .precision = fuzz_precision(),
    };
    a.a = matrices(fuzz_float_dtype(), full, rank, full[2], depth, a.transpose_a);
    if (fuzz_below(4) == 3)
        add_experts(&a, b_dtype, rank, shape, depth);
    else
        a.b = matrices(b_dtype, full, rank - (int32_t)fuzz_below(rank - 1), depth, full[3],
                       a.transpose_b);
    if (fuzz_flag())
        a.bias = broadcast_operand(rank, shape);

    attnkit_epilogue_step steps[MAX_STEPS];
    const int32_t count = (int32_t)fuzz_below(MAX_STEPS + 1);
    for (int32_t i = 0; i < count; i++)
        steps[i] = make_step(i == count - 1, rank, shape);
    a.epilogue = fuzz_rarely() ? NULL : fuzz_memory(steps, (size_t)count * sizeof *steps);
    a.epilogue_count =
        fuzz_rarely() ? (int32_t)FUZZ_PICK(-1, ATTNKIT_MAX_EPILOGUE_STEPS + 1, INT32_MAX) : count;
    a.epilogue_step_size = fuzz_rarely() ? FUZZ_PICK(0, 1, 7, UINT32_MAX) : (uint32_t)sizeof *steps;
    return a;
}

static void check_is_precision(int32_t precision)
{
    CHECK(precision >= 0 && precision <= ATTNKIT_PRECISION_INT8, "took precision %d", precision);
}

static void check_form(const attnkit_tensor *form, int32_t dtype, const attnkit_tensor *like)
{
    CHECK(!form->data && form->dtype == dtype && form->rank == like->rank &&
              memcmp(form->shape, like->shape, (size_t)like->rank * sizeof *like->shape) == 0,
          "the form is wrong");
}

/* Makes the call, and holds it to what the questions about it answered. */
static attnkit_status ask_and_call(const attnkit_gemm_args *a, const attnkit_gemm_args *given)
{
    attnkit_tensor form;
    const attnkit_status formed = attnkit_gemm_out_form(fuzz_context, given, &form);
    const attnkit_status answer = attnkit_gemm_supported(fuzz_context, given);
    const char *reason = fuzz_memory(attnkit_last_error(), strlen(attnkit_last_error()) + 1);
    CHECK(formed == ATTNKIT_OK || answer != ATTNKIT_OK, "is supported, but out has no form");
    if (answer == ATTNKIT_OK)
        check_form(&form, a->a.dtype, &a->out);

    const attnkit_status status = attnkit_gemm(fuzz_context, given);
    const char *message = attnkit_last_error();
    if (answer != ATTNKIT_OK)
        CHECK(status == answer && strcmp(message, reason) == 0, "asked: %s; called: %s", reason,
              status == ATTNKIT_OK ? "ok" : message);
    else
        CHECK(status != ATTNKIT_ERROR_SHAPE && status != ATTNKIT_ERROR_DTYPE,
              "is supported, but: %s", message);
    return status;
}

/* `weights` is what a packed b was made from. */
static bool check_product(attnkit_gemm_args *a, const attnkit_pack_weights_args *weights)
{
    size_t size;
    const attnkit_gemm_args *given = fuzz_hand_over(a, sizeof *a);
    fuzz_give_workspace(attnkit_gemm_workspace_size(fuzz_context, given, &size), &size);
    if (!fuzz_accepted(ask_and_call(a, given)))
        return false;
    check_is_precision(a->precision);
    CHECK(a->has_beta || a->beta == 0, "took a beta of %g without its flag", a->beta);
    if (weights && a->packed_b) { /* a short struct may have cut it off */
        CHECK(!a->precision || a->precision >= weights->precision, "took a finer precision");
        a->b = weights->b;
        a->transpose_b = weights->transpose_b;
        a->precision = weights->precision;
    }
    double *out = fuzz_doubles_like(&a->out);
    double *stored[MAX_STEPS] = {0};
    for (int32_t i = 0; i < a->epilogue_count; i++)
        if (a->epilogue[i].op == ATTNKIT_STEP_STORE)
            stored[i] = fuzz_doubles_like(&a->out);
    ref_gemm(a, out, stored);
    const double *bounds = fuzz_product_bounds(a);
    fuzz_expect_product(a, bounds, a->epilogue_count, &a->out, out);
    for (int32_t i = 0; i < a->epilogue_count; i++)
        if (stored[i])
            fuzz_expect_product(a, bounds, i, &a->epilogue[i].tensor, stored[i]);
    return true;
}

bool fuzz_gemm(void)
{
    attnkit_gemm_args a = make_product();
    return check_product(&a, NULL);
}

static void check_unpacking(const attnkit_pack_weights_args *weights,
                            const attnkit_packed_weights *packed)
{
    const attnkit_tensor *b = &weights->b;
    attnkit_tensor form;
    CHECK_OK(attnkit_packed_weights_form(packed, &form));
    check_form(&form, b->dtype, b);
    attnkit_unpack_weights_args args = {.packed_b = fuzz_rarely() ? NULL : packed,
                                        .out = fuzz_output(b->dtype, b->rank, b->shape)};
    if (!FUZZ_CALL(unpack_weights, args))
        return;
    if (weights->precision <= ATTNKIT_PRECISION_F32 || ref_block_values(b->dtype) > 1) {
        CHECK_SAME_BITS(&args.out, b);
    } else {
        double *values = fuzz_doubles_like(b);
        for (int64_t i = ref_count(b) - 1; i >= 0; i--)
            values[i] = ref_get_flat(b, i);
        CHECK_WITHIN(&args.out, values, fuzz_rounding_unit(weights->precision));
    }
    test_poison(&args.out);
}

/* Packed weights are read back, and then through a product. */
bool fuzz_pack_weights(void)
{
    attnkit_gemm_args a = make_product();
    attnkit_pack_weights_args weights = {.b = a.b,
                                         .transpose_b = a.transpose_b,
                                         .reserved = {fuzz_rarely()},
                                         .precision = a.precision};
    const attnkit_pack_weights_args *given = fuzz_hand_over(&weights, sizeof weights);
    size_t size;
    if (!fuzz_accepted(attnkit_pack_weights_size(fuzz_context, given, &size)))
        return false;
    check_is_precision(weights.precision);
    const size_t offset = (size_t)fuzz_below(64);
    char *memory = fuzz_memory(NULL, offset + size);
    if (!fuzz_accepted(
            attnkit_pack_weights(fuzz_context, given, memory + offset, size, &a.packed_b)))
        return false;
    check_unpacking(&weights, a.packed_b);
    a.b.dtype = fuzz_rarely() ? a.b.dtype : ATTNKIT_NONE;
    a.transpose_b ^= fuzz_rarely();
    a.precision = fuzz_flag() ? fuzz_precision() : a.precision;
    return check_product(&a, &weights);
}
