/* attnkit.copy, the QKV splits and the head transforms. */
#include <algorithm>
#include <array>

#include "call.h"
#include "families.h"

namespace ak
{
namespace
{

/* C reads a size of 0 from the output's shape. In Python 0 means 0, so the two must agree. */
void check_zero(const char *name, int64_t given, int64_t in_output)
{
    if (given == 0 && in_output != 0)
        fail(PyExc_ValueError, "%s: is 0, but out's shape has %lld", name,
             static_cast<long long>(in_output));
}

/* A size to allocate. One out of range is about to be refused, and must not fail before that. */
int64_t within(int64_t size, int64_t limit) { return std::clamp<int64_t>(size, 0, limit); }

int64_t head_size(int64_t width, int64_t heads) { return heads > 0 ? width / heads : 0; }

std::array<nb::object, 3> three_outputs(nb::handle out)
{
    if (out.is_none())
        return {nb::none(), nb::none(), nb::none()};
    if (!is_list_or_tuple(out))
        fail(PyExc_TypeError, "out: expected a tuple (q, k, v), got %s", type_of(out));
    if (nb::len(out) != 3)
        fail(PyExc_ValueError, "out: has %zu entries; expected (q, k, v)", nb::len(out));
    return {nb::object(out[0]), nb::object(out[1]), nb::object(out[2])};
}

nb::object copy(nb::handle x, nb::object out, nb::handle bias)
{
    Call call;
    attnkit_copy_args args{};
    args.x = call.input("x", x, ELEMENTS);
    args.bias = call.input("bias", bias);
    args.out = call.output("out", out, ELEMENTS);
    call.run(attnkit_copy, args);
    return out;
}

template <typename Args>
void read_packed(Call &call, Args &args, nb::handle packed, nb::handle q_dim, nb::handle k_dim,
                 nb::handle v_dim)
{
    args.packed = call.input("packed", packed, ELEMENTS);
    args.q_dim = to_int("q_dim", q_dim);
    args.k_dim = to_int("k_dim", k_dim);
    args.v_dim = to_int("v_dim", v_dim);
}

nb::object split_qkv(nb::handle packed, nb::handle q_dim, nb::handle k_dim, nb::handle v_dim,
                     nb::handle out)
{
    Call call;
    attnkit_split_qkv_args args{};
    read_packed(call, args, packed, q_dim, k_dim, v_dim);
    auto results = three_outputs(out);
    const auto part = [&](const char *name, nb::object &array, const char *dim_name, int64_t dim) {
        const int64_t *shape = args.packed.shape;
        const attnkit_tensor view = call.result(name, array, args.packed.dtype,
                                                {shape[0], within(dim, shape[1])}, ELEMENTS);
        check_zero(dim_name, dim, view.shape[1]);
        return view;
    };
    args.q = part("q", results[0], "q_dim", args.q_dim);
    args.k = part("k", results[1], "k_dim", args.k_dim);
    args.v = part("v", results[2], "v_dim", args.v_dim);
    call.run(attnkit_split_qkv, args);
    return nb::make_tuple(results[0], results[1], results[2]);
}

nb::object split_qkv_backward(nb::handle dq, nb::handle dk, nb::handle dv, nb::object out)
{
    Call call;
    attnkit_split_qkv_backward_args args{};
    args.dq = call.input("dq", dq, ELEMENTS);
    args.dk = call.input("dk", dk, ELEMENTS);
    args.dv = call.input("dv", dv, ELEMENTS);
    int64_t width = 0;
    for (const attnkit_tensor *part : {&args.dq, &args.dk, &args.dv})
        width += within(part->shape[1], INT64_MAX / 3);
    args.out = call.result("out", out, args.dq.dtype, {args.dq.shape[0], width}, ELEMENTS);
    call.run(attnkit_split_qkv_backward, args);
    return out;
}

nb::object split_qkv_heads(nb::handle packed, nb::handle q_dim, nb::handle k_dim, nb::handle v_dim,
                           nb::handle heads, nb::handle kv_heads, nb::handle per_group,
                           nb::handle out)
{
    Call call;
    attnkit_split_qkv_heads_args args{};
    read_packed(call, args, packed, q_dim, k_dim, v_dim);
    args.heads = to_int("heads", heads);
    args.kv_heads = to_int("kv_heads", kv_heads);
    args.per_group = to_bool("per_group", per_group);
    auto results = three_outputs(out);
    const auto part = [&](const char *name, nb::object &array, const char *dim_name, int64_t dim,
                          int64_t count) {
        const int64_t *shape = args.packed.shape;
        const attnkit_tensor view = call.result(
            name, array, args.packed.dtype,
            {within(count, INT32_MAX), shape[0], head_size(within(dim, shape[1]), count)},
            ELEMENTS);
        check_zero(dim_name, dim, view.shape[0] ? view.shape[2] : 0);
        return view;
    };
    args.q = part("q", results[0], "q_dim", args.q_dim, args.heads);
    args.k = part("k", results[1], "k_dim", args.k_dim, args.kv_heads);
    args.v = part("v", results[2], "v_dim", args.v_dim, args.kv_heads);
    check_zero("heads", args.heads, args.q.shape[0]);
    check_zero("kv_heads", args.kv_heads, args.k.shape[0]);
    call.run(attnkit_split_qkv_heads, args);
    return nb::make_tuple(results[0], results[1], results[2]);
}

nb::object transform_0213(nb::handle x, nb::handle heads, nb::object out)
{
    Call call;
    attnkit_transform_0213_args args{};
    args.x = call.input("x", x, ELEMENTS);
    args.heads = to_int("heads", heads);
    const int64_t *shape = args.x.shape;
    args.out = call.result(
        "out", out, args.x.dtype,
        {shape[0], within(args.heads, INT32_MAX), shape[1], head_size(shape[2], args.heads)},
        ELEMENTS);
    check_zero("heads", args.heads, args.out.shape[1]);
    call.run(attnkit_transform_0213, args);
    return out;
}

nb::object bias_add_transform_20314(nb::handle x, nb::handle bias, nb::object out)
{
    Call call;
    attnkit_bias_add_transform_20314_args args{};
    args.x = call.input("x", x, ELEMENTS);
    args.bias = call.input("bias", bias);
    const int64_t *n = args.x.shape;
    args.out = call.result("out", out, args.x.dtype, {n[2], n[0], n[3], n[1], n[4]}, ELEMENTS);
    call.run(attnkit_bias_add_transform_20314, args);
    return out;
}

nb::object transform4d_0213(nb::handle x, nb::object out)
{
    Call call;
    attnkit_transform4d_0213_args args{};
    args.x = call.input("x", x, ELEMENTS);
    const int64_t *n = args.x.shape;
    args.out = call.result("out", out, args.x.dtype, {n[1], n[3], n[0], n[2], n[4]}, ELEMENTS);
    call.run(attnkit_transform4d_0213, args);
    return out;
}

} // namespace

void bind_layout(nb::module_ &module)
{
    define(module, "copy", copy);
    define(module, "split_qkv", split_qkv);
    define(module, "split_qkv_backward", split_qkv_backward);
    define(module, "split_qkv_heads", split_qkv_heads);
    define(module, "transform_0213", transform_0213);
    define(module, "bias_add_transform_20314", bias_add_transform_20314);
    define(module, "transform4d_0213", transform4d_0213);
}

} // namespace ak
