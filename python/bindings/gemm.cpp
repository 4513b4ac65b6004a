/* attnkit.gemm and attnkit.pack_weights. */
#include <algorithm>
#include <string>

#include "call.h"
#include "families.h"

namespace ak
{
namespace
{

struct PackedWeights {
    nb::object memory; /* a NumPy array, since NumPy asks for huge pages */
    size_t size;
    const attnkit_packed_weights *packed;
    attnkit_tensor form; /* the dtype, and the shape [...,K,N] */
};

attnkit_tensor transposed_if(bool condition, const attnkit_tensor &view)
{
    return condition && view.rank >= 2
               ? attnkit_tensor_transpose(view, view.rank - 2, view.rank - 1)
               : view;
}

PackedWeights pack_weights(nb::handle b, nb::handle transpose_b)
{
    Call call;
    attnkit_pack_weights_args args{};
    args.struct_size = sizeof args;
    args.b = call.input("b", b);
    args.transpose_b = to_bool("transpose_b", transpose_b);

    PackedWeights weights{};
    check(attnkit_pack_weights_size(nullptr, &args, &weights.size));
    weights.form = transposed_if(args.transpose_b, args.b);
    weights.memory = nb::module_::import_("numpy").attr("empty")(weights.size, "uint8");
    void *memory = numpy_framework(weights.memory)->describe("memory", weights.memory).view.data;
    call.run([&] {
        return attnkit_pack_weights(nullptr, &args, memory, weights.size, &weights.packed);
    });
    return weights;
}

int32_t to_step_op(const char *name, nb::handle value)
{
    if (!PyUnicode_Check(value.ptr()))
        fail(PyExc_TypeError, "%s: expected a step's name or a (name, operand) pair, got %s", name,
             type_of(value));
    const nb::object lower = value.attr("lower")();
    std::string known;
    for (int32_t op = ATTNKIT_STEP_ADD; op <= ATTNKIT_STEP_STORE; op++)
        if (PyUnicode_CompareWithASCIIString(
                lower.ptr(), attnkit_step_name(static_cast<attnkit_step_op>(op))) == 0)
            return op;
    for (int32_t op = ATTNKIT_STEP_ADD; op <= ATTNKIT_STEP_STORE; op++)
        known.append(known.empty() ? "" : ", ")
            .append(attnkit_step_name(static_cast<attnkit_step_op>(op)));
    fail(PyExc_ValueError, "%s: unknown step %R; expected one of %s", name, value.ptr(),
         known.c_str());
}

/* `parts` is a step's name, then its operand if it has one. */
attnkit_epilogue_step to_step(Call &call, const char *name, const nb::tuple &parts)
{
    if (parts.empty())
        fail(PyExc_ValueError, "%s: is empty; expected a step's name", name);
    attnkit_epilogue_step step{};
    step.op = to_step_op(name, parts[0]);
    const size_t operands = step.op <= ATTNKIT_STEP_POW || step.op == ATTNKIT_STEP_STORE ? 1 : 0;
    if (parts.size() != 1 + operands)
        fail(PyExc_ValueError, "%s: %s takes %s operand, but has %zu", name,
             attnkit_step_name(static_cast<attnkit_step_op>(step.op)), operands ? "one" : "no",
             parts.size() - 1);
    if (operands == 0)
        return step;
    const nb::handle operand = parts[1];
    if (step.op == ATTNKIT_STEP_STORE)
        step.tensor = call.output(name, operand);
    else if (is_array(operand))
        step.tensor = call.input(name, operand);
    else
        step.scalar = to_float(name, operand);
    return step;
}

/* Holds each step's parts in a tuple of its own, so that another thread that changes the caller's
 * lists cannot free an operand during the call. */
struct Epilogue {
    std::vector<nb::tuple> parts;
    std::vector<attnkit_epilogue_step> steps;
};

Epilogue to_epilogue(Call &call, nb::handle given)
{
    Epilogue epilogue;
    if (given.is_none())
        return epilogue;
    if (!is_list_or_tuple(given))
        fail(PyExc_TypeError, "epilogue: expected a list or tuple of steps, got %s",
             type_of(given));
    const nb::tuple steps(given);
    if (steps.size() == 2 && PyUnicode_Check(steps[0].ptr()) && !PyUnicode_Check(steps[1].ptr()) &&
        !is_list_or_tuple(steps[1]))
        fail(PyExc_TypeError,
             "epilogue: expected a list of steps, as in [(%R, operand)], got a name and %s",
             steps[0].ptr(), type_of(steps[1]));
    for (const nb::handle step : steps) {
        const std::string name = "epilogue[" + std::to_string(epilogue.steps.size()) + "]";
        epilogue.parts.push_back(is_list_or_tuple(step) ? nb::tuple(step) : nb::make_tuple(step));
        epilogue.steps.push_back(to_step(call, name.c_str(), epilogue.parts.back()));
    }
    return epilogue;
}

/* Counting from the last axis, which is 1. A missing axis has size 1. */
int64_t size_from_end(const attnkit_tensor &view, int32_t place)
{
    return place <= view.rank ? view.shape[view.rank - place] : 1;
}

attnkit_tensor product_result(Call &call, nb::object &out, const attnkit_tensor &a,
                              const attnkit_tensor &b)
{
    const int32_t rank = std::max({a.rank, b.rank, 2});
    int64_t shape[ATTNKIT_MAX_RANK] = {};
    // For a call that the library is about to refuse, an empty result is enough.
    bool fits = a.rank >= 2 && b.rank >= 2 && size_from_end(a, 1) == size_from_end(b, 2);
    for (int32_t place = 3; place <= rank; place++) {
        const int64_t of_a = size_from_end(a, place);
        const int64_t of_b = size_from_end(b, place);
        fits = fits && (of_a == of_b || of_a == 1 || of_b == 1);
        shape[rank - place] = of_a == 1 ? of_b : of_a;
    }
    shape[rank - 2] = fits ? size_from_end(a, 2) : 0;
    shape[rank - 1] = size_from_end(b, 1);
    return call.result("out", out, a.dtype, rank, shape);
}

nb::object gemm(nb::handle a, nb::handle b, nb::handle bias, nb::handle alpha, nb::handle beta,
                nb::handle transpose_a, nb::handle transpose_b, nb::handle steps, nb::object out)
{
    Call call;
    attnkit_gemm_args args{};
    args.a = call.input("a", a);
    args.transpose_a = to_bool("transpose_a", transpose_a);
    args.transpose_b = to_bool("transpose_b", transpose_b);
    const PackedWeights *weights =
        nb::isinstance<PackedWeights>(b) ? nb::cast<const PackedWeights *>(b) : nullptr;
    if (weights)
        args.packed_b = weights->packed;
    else
        args.b = call.input("b", b);
    args.bias = is_array(bias) ? call.input("bias", bias) : call.floats("bias", bias);
    args.alpha = to_float("alpha", alpha);
    args.beta = to_float("beta", beta);
    args.has_alpha = args.has_beta = true;

    const Epilogue epilogue = to_epilogue(call, steps);
    args.epilogue = epilogue.steps.data();
    args.epilogue_count = static_cast<int32_t>(std::min<size_t>(epilogue.steps.size(), INT32_MAX));
    args.epilogue_step_size = sizeof(attnkit_epilogue_step);
    args.out = product_result(call, out, transposed_if(args.transpose_a, args.a),
                              weights ? weights->form : transposed_if(args.transpose_b, args.b));
    call.run(attnkit_gemm, args);
    return out;
}

nb::tuple shape_of(const PackedWeights &weights)
{
    nb::list shape;
    for (int32_t axis = 0; axis < weights.form.rank; axis++)
        shape.append(weights.form.shape[axis]);
    return nb::tuple(shape);
}

} // namespace

void bind_gemm(nb::module_ &module)
{
    nb::class_<PackedWeights>(module, "PackedWeights", nb::is_final(),
                              "What `pack_weights` returns: a read-only stand-in for gemm's `b`.")
        .def_prop_ro("shape", shape_of, "[...,K,N], with any transpose applied.")
        .def_ro("nbytes", &PackedWeights::size, "The memory that the weights hold.")
        // They never change, so a copy of a model can share them.
        .def("__copy__", [](nb::object self) { return self; })
        .def("__deepcopy__", [](nb::object self, nb::handle /*memo*/) { return self; });
    define(module, "pack_weights", pack_weights);
    define(module, "gemm", gemm);
}

} // namespace ak
