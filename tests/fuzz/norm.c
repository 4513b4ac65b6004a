#include "reference/norm.h"
#include "fuzz/calls.h"

static attnkit_layer_norm_args norm_args(void)
{
    const int32_t rank = 1 + (int32_t)fuzz_below(4);
    int64_t shape[4];
    for (int32_t axis = 0; axis < rank - 1; axis++)
        shape[axis] = fuzz_size(rank == 2 ? 40 : 4);
    const int64_t width = shape[rank - 1] = fuzz_size(90);
    const double mean = (double)FUZZ_PICK(0, 1, 100);
    attnkit_layer_norm_args a = {
        .x = fuzz_between(mean - 1, mean + 1, fuzz_float_dtype(), rank, shape),
        .out = fuzz_output(fuzz_float_dtype(), rank, shape),
        .eps = fuzz_scalar(),
        .has_eps = !fuzz_flag(),
        .reserved = {fuzz_rarely()},
    };
    if (fuzz_flag())
        a.weight = FUZZ_INPUT(width);
    if (fuzz_flag())
        a.bias = FUZZ_INPUT(width);
    if (fuzz_flag())
        a.residual = fuzz_input(fuzz_float_dtype(), rank, shape);
    return a;
}

/* After the reference has written its own residual, back to the library's buffers. */
static bool expect(const attnkit_tensor *out, double *expected)
{
    fuzz_swap_buffers();
    fuzz_expect(out, expected);
    return true;
}

bool fuzz_rms_norm(void)
{
    const attnkit_layer_norm_args all = norm_args();
    attnkit_rms_norm_args a = {.x = all.x,
                               .out = all.out,
                               .weight = all.weight,
                               .residual = all.residual,
                               .eps = all.eps,
                               .has_eps = all.has_eps,
                               .reserved = {all.reserved[0]}};
    if (!FUZZ_CALL(rms_norm, a))
        return false;
    double *out = fuzz_doubles_like(&a.out);
    FUZZ_EXPECT_BYTES(ref_rms_norm(&a, out));
    return expect(&a.out, out);
}

bool fuzz_layer_norm(void)
{
    attnkit_layer_norm_args a = norm_args();
    if (!FUZZ_CALL(layer_norm, a))
        return false;
    double *out = fuzz_doubles_like(&a.out);
    FUZZ_EXPECT_BYTES(ref_layer_norm(&a, out));
    return expect(&a.out, out);
}
