#include "reference/gemm.h"
#include "fuzz/calls.h"

enum { MAX_STEPS = 3, RANK = 4 };

static attnkit_tensor matrices(const int64_t *batch, int32_t rank, int64_t rows, int64_t columns,
                               bool transposed)
{
    const int64_t shape[RANK] = {batch[0], fuzz_or_one(batch[1]), transposed ? columns : rows,
                                 transposed ? rows : columns};
    return fuzz_input(fuzz_float_dtype(), rank, shape + RANK - rank);
}

static attnkit_tensor broadcast_operand(int32_t rank, const int64_t *out_shape)
{
    int64_t shape[RANK];
    for (int32_t axis = 0; axis < rank; axis++)
        shape[axis] = fuzz_or_one(out_shape[axis]);
    const int32_t skipped = (int32_t)fuzz_below(rank + 1);
    return fuzz_between(0, 1, fuzz_float_dtype(), rank - skipped, shape + skipped);
}

/* All is exact up to the last step, so that one may be any function, however steep. */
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

static attnkit_gemm_args make_product(void)
{
    const int32_t rank = 2 + (int32_t)fuzz_below(RANK - 1);
    const int64_t full[RANK] = {fuzz_size(2), fuzz_size(3), fuzz_size(30), fuzz_size(70)};
    const int64_t *shape = full + RANK - rank;
    const int64_t depth = fuzz_size(36);
    /* Alpha is never infinite: it scales partial sums, whose signs may differ. */
    attnkit_gemm_args a = {
        .out = fuzz_output(fuzz_float_dtype(), rank, shape),
        .alpha = fuzz_rarely() ? NAN : (float)fuzz_below(5) / 2 - 1,
        .beta = fuzz_scalar(),
        .transpose_a = fuzz_flag(),
        .transpose_b = fuzz_flag(),
        .has_alpha = fuzz_rarely(),
        .has_beta = !fuzz_rarely(),
    };
    a.a = matrices(full, rank, full[2], depth, a.transpose_a);
    a.b = matrices(full, rank - (int32_t)fuzz_below(rank - 1), depth, full[3], a.transpose_b);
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

/* `weights` is what a packed b was made from. */
static bool check_product(attnkit_gemm_args *a, const attnkit_pack_weights_args *weights)
{
    size_t size;
    const attnkit_gemm_args *given = fuzz_hand_over(a, sizeof *a);
    fuzz_give_workspace(attnkit_gemm_workspace_size(fuzz_context, given, &size), &size);
    if (!fuzz_accepted(attnkit_gemm(fuzz_context, given)))
        return false;
    if (weights && a->packed_b) { /* a short struct may have cut it off */
        a->b = weights->b;
        a->transpose_b = weights->transpose_b;
    }
    double *out = fuzz_doubles_like(&a->out);
    double *stored[MAX_STEPS] = {0};
    for (int32_t i = 0; i < a->epilogue_count; i++)
        if (a->epilogue[i].op == ATTNKIT_STEP_STORE)
            stored[i] = fuzz_doubles_like(&a->out);
    ref_gemm(a, out, stored);
    fuzz_expect(&a->out, out);
    for (int32_t i = 0; i < a->epilogue_count; i++)
        if (stored[i])
            fuzz_expect(&a->epilogue[i].tensor, stored[i]);
    return true;
}

bool fuzz_gemm(void)
{
    attnkit_gemm_args a = make_product();
    return check_product(&a, NULL);
}

/* Packed weights can be read only through a product. */
bool fuzz_pack_weights(void)
{
    attnkit_gemm_args a = make_product();
    attnkit_pack_weights_args weights = {
        .b = a.b, .transpose_b = a.transpose_b, .reserved = {fuzz_rarely()}};
    const attnkit_pack_weights_args *given = fuzz_hand_over(&weights, sizeof weights);
    size_t size;
    if (!fuzz_accepted(attnkit_pack_weights_size(fuzz_context, given, &size)))
        return false;
    const size_t offset = (size_t)fuzz_below(64);
    char *memory = fuzz_memory(NULL, offset + size);
    if (!fuzz_accepted(
            attnkit_pack_weights(fuzz_context, given, memory + offset, size, &a.packed_b)))
        return false;
    a.b.dtype = fuzz_rarely() ? a.b.dtype : ATTNKIT_NONE;
    a.transpose_b ^= fuzz_rarely();
    return check_product(&a, &weights);
}
