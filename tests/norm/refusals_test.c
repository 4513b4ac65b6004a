/* What the norms refuse, with the output and the residual untouched. */
#include "norm/cases.h"

#define F32(...) test_tensor(ATTNKIT_F32, SHAPE(__VA_ARGS__))

/* The valid call, after `change`, is refused. */
#define CHECK_CHANGE(change, status, text)                                                         \
    (args = valid, change, CHECK_REFUSED(run_norm(kind, NULL, args), ATTNKIT_ERROR_##status, text))

TEST(norm, refusals)
{
    const attnkit_layer_norm_args valid = {.x = F32(3, 8),
                                           .out = F32(3, 8),
                                           .weight = F32(8),
                                           .bias = F32(8),
                                           .residual = F32(3, 8),
                                           .has_eps = true};
    test_fill(&valid.x, 1);
    const attnkit_tensor both = F32(4, 8);
    const attnkit_tensor upper = attnkit_tensor_slice(both, 0, 0, 3);
    const attnkit_tensor lower = attnkit_tensor_slice(both, 0, 1, 4);
    for (norm_kind kind = RMS; kind < NORM_KINDS; kind++) {
        attnkit_layer_norm_args args;
        CHECK_CHANGE(args.weight = F32(7), SHAPE,
                     "weight: shape is [7]; expected [8], the size of x's last axis");
        CHECK_CHANGE(args.weight = F32(1), SHAPE, "weight: shape is [1]");
        CHECK_CHANGE(args.weight = F32(8, 8), SHAPE, "weight: shape is [8,8]");
        CHECK_CHANGE(args.residual = F32(8), SHAPE, "residual: shape is [8]; expected [3,8]");
        CHECK_CHANGE(args.out = F32(8, 3), SHAPE, "out: shape is [8,3]; expected [3,8]");
        CHECK_CHANGE(args.x.rank = 0, SHAPE, "x: rank is 0");
        CHECK_CHANGE(args.x.dtype = ATTNKIT_I32, DTYPE, "x: dtype is i32");
        CHECK_CHANGE(args.residual.dtype = ATTNKIT_I32, DTYPE, "residual: dtype is i32");
        CHECK_CHANGE(args.out.dtype = ATTNKIT_NONE, ARGUMENT, "out: is required");
        CHECK_CHANGE(args.weight.data = NULL, ARGUMENT, "weight: data is null");
        CHECK_CHANGE(args.eps = -1e-6F, ARGUMENT, "eps: is -1e-06; it must be 0 or positive");
        CHECK_CHANGE(args.eps = NAN, ARGUMENT, "it must be finite");
        CHECK_CHANGE(args.eps = INFINITY, ARGUMENT, "it must be finite");
        CHECK_CHANGE(args.eps = 1e-40F, ARGUMENT, "eps: is subnormal");
        CHECK_CHANGE((args.eps = 1e-5F, args.has_eps = false), ARGUMENT, "set has_eps too");
        CHECK_CHANGE(args.reserved[0] = 1, UNSUPPORTED, "reserved");
        CHECK_CHANGE(args.out = args.residual, OVERLAP, "out: overlaps residual");
        CHECK_CHANGE(args.x = args.residual, OVERLAP, "residual: overlaps x");
        CHECK_CHANGE((args.x = upper, args.out = lower), OVERLAP, "out: overlaps x");
        CHECK_CHANGE(args.weight = attnkit_tensor_select(args.out, 0, 2), OVERLAP,
                     "out: overlaps weight");
        CHECK_CHANGE(args.residual.strides[0] = 0, OVERLAP, "residual: elements overlap");
        if (kind == LAYER)
            CHECK_CHANGE(args.bias = F32(9), SHAPE, "bias: shape is [9]; expected [8]");
    }
    CHECK_UNTOUCHED(&valid.out);
    CHECK_UNTOUCHED(&valid.residual);
    CHECK_UNTOUCHED(&both);
}
