/* attnkit.rms_norm and attnkit.layer_norm. */
#include "call.h"
#include "families.h"

namespace ak
{
namespace
{

/* The fields that both operators have. */
template <typename Args>
Args norm_args(Call &call, nb::handle x, nb::handle weight, nb::handle eps, nb::handle residual,
               nb::object &out)
{
    Args args{};
    args.x = call.input("x", x);
    args.weight = call.input("weight", weight);
    args.residual = call.output("residual", residual);
    args.eps = to_float("eps", eps);
    args.has_eps = true;
    args.out = call.result("out", out, args.x.dtype, args.x.rank, args.x.shape);
    return args;
}

nb::object rms_norm(nb::handle x, nb::handle weight, nb::handle eps, nb::handle residual,
                    nb::object out)
{
    Call call;
    auto args = norm_args<attnkit_rms_norm_args>(call, x, weight, eps, residual, out);
    call.run(attnkit_rms_norm, args);
    return out;
}

nb::object layer_norm(nb::handle x, nb::handle weight, nb::handle bias, nb::handle eps,
                      nb::handle residual, nb::object out)
{
    Call call;
    auto args = norm_args<attnkit_layer_norm_args>(call, x, weight, eps, residual, out);
    args.bias = call.input("bias", bias);
    call.run(attnkit_layer_norm, args);
    return out;
}

} // namespace

void bind_norm(nb::module_ &module)
{
    define(module, "rms_norm", rms_norm);
    define(module, "layer_norm", layer_norm);
}

} // namespace ak
