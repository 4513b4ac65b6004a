/* attnkit.kv_append, attnkit.rope and attnkit.merge_attention. */
#include <algorithm>
#include <string>

#include "call.h"
#include "families.h"

namespace ak
{
namespace
{

void kv_append(nb::handle k_cache, nb::handle v_cache, nb::handle k, nb::handle v, nb::handle slots,
               nb::handle kv_format)
{
    Call call;
    attnkit_kv_append_args args{};
    const KvFormats formats = to_kv_formats(kv_format);
    args.k_cache = call.output("k_cache", k_cache, formats.k);
    args.v_cache = call.output("v_cache", v_cache, formats.v);
    args.k = call.input("k", k);
    args.v = call.input("v", v);
    args.slots = call.indices("slots", slots);
    call.run(attnkit_kv_append, args);
}

nb::object rope(nb::handle x, nb::handle cos, nb::handle sin, nb::handle positions,
                nb::handle interleaved, nb::object out)
{
    Call call;
    attnkit_rope_args args{};
    args.x = call.input("x", x);
    args.cos = call.input("cos", cos);
    args.sin = call.input("sin", sin);
    args.positions = call.indices("positions", positions);
    args.interleaved = to_bool("interleaved", interleaved);
    args.out = call.result("out", out, args.x.dtype, args.x.rank, args.x.shape);
    call.run(attnkit_rope, args);
    return out;
}

/* The table [T,D/2] of one sequence, from [B,T,D] in which each row holds its values twice. */
attnkit_tensor half_table(const attnkit_tensor &whole, int64_t sequence)
{
    attnkit_tensor half = whole;
    half.data = static_cast<char *>(whole.data) + sequence * whole.strides[0];
    half.rank = 2;
    std::copy_n(whole.shape + 1, 2, half.shape);
    std::copy_n(whole.strides + 1, 2, half.strides);
    half.shape[1] /= 2;
    return half;
}

/* Whether `table` is [1 or B,T,D] for x [B,H,T,D], with the same two halves in every row. */
bool repeats_halves(const attnkit_tensor &table, const attnkit_tensor &x)
{
    const int64_t bytes = attnkit_dtype_bytes(static_cast<attnkit_dtype>(table.dtype), 1);
    if (table.rank != 3 || x.rank != 4 || !table.data || table.strides[2] != bytes ||
        (table.shape[0] != 1 && table.shape[0] != x.shape[0]) || table.shape[1] != x.shape[2] ||
        table.shape[2] != x.shape[3] || x.shape[3] % 2 != 0)
        return false;
    const int64_t half = table.shape[2] / 2 * bytes;
    for (int64_t sequence = 0; sequence < table.shape[0]; sequence++) {
        const auto *row = static_cast<const char *>(half_table(table, sequence).data);
        for (int64_t token = 0; token < table.shape[1]; token++, row += table.strides[1])
            if (!std::equal(row, row + half, row + half))
                return false;
    }
    return true;
}

attnkit_status rope_each_sequence(const attnkit_rope_args &whole)
{
    const int64_t tables = whole.cos.shape[0];
    attnkit_status status = ATTNKIT_OK;
    for (int64_t sequence = 0; sequence < tables && status == ATTNKIT_OK; sequence++) {
        attnkit_rope_args args = whole;
        args.struct_size = sizeof args;
        args.cos = half_table(whole.cos, sequence);
        args.sin = half_table(whole.sin, sequence);
        for (attnkit_tensor *view : {&args.x, &args.out}) {
            view->data = static_cast<char *>(view->data) + sequence * view->strides[0];
            view->shape[0] /= tables;
        }
        status = attnkit_rope(nullptr, &args);
    }
    return status;
}

/* For attnkit.torch: rope on q and k, with tables in the form that transformers' models have. */
void rope_halves(nb::handle q, nb::handle k, nb::handle cos, nb::handle sin, nb::handle q_out,
                 nb::handle k_out)
{
    Call call;
    attnkit_rope_args for_q{};
    for_q.cos = call.input("cos", cos);
    for_q.sin = call.input("sin", sin);
    attnkit_rope_args for_k = for_q;
    for_q.x = call.input("q", q);
    for_k.x = call.input("k", k);
    for_q.out = call.output("q_out", q_out);
    for_k.out = call.output("k_out", k_out);
    if (!repeats_halves(for_q.cos, for_q.x) || !repeats_halves(for_q.sin, for_k.x) ||
        !std::equal(for_q.cos.shape, for_q.cos.shape + 3, for_q.sin.shape))
        fail(PyExc_ValueError, "%s: expected [B,T,D] with equal halves", "cos and sin");
    call.run([&] {
        const attnkit_status status = rope_each_sequence(for_q);
        return status == ATTNKIT_OK ? rope_each_sequence(for_k) : status;
    });
}

/* A tuple of its own, which keeps the parts alive whatever other threads do to the caller's list.
 * A stacked array gives its slices. */
nb::tuple parts_of(const char *name, nb::handle parts)
{
    if (!nb::hasattr(parts, "__iter__"))
        fail(PyExc_TypeError, "%s: expected a sequence of arrays, got %s", name, type_of(parts));
    return nb::tuple(parts);
}

std::vector<attnkit_tensor> views_of(Call &call, const std::string &name, const nb::tuple &parts)
{
    std::vector<attnkit_tensor> views;
    views.reserve(parts.size());
    for (const nb::handle part : parts)
        views.push_back(
            call.input((name + "[" + std::to_string(views.size()) + "]").c_str(), part));
    return views;
}

nb::object merge_attention(nb::handle outs, nb::handle lses)
{
    Call call;
    const nb::tuple out_parts = parts_of("outs", outs);
    const nb::tuple lse_parts = parts_of("lses", lses);
    if (out_parts.size() != lse_parts.size())
        fail(PyExc_ValueError, "lses: has %zu parts, but outs has %zu", lse_parts.size(),
             out_parts.size());
    if (out_parts.empty())
        fail(PyExc_ValueError, "%s: is empty, so the result has no shape", "outs");

    const std::vector<attnkit_tensor> out_views = views_of(call, "outs", out_parts);
    const std::vector<attnkit_tensor> lse_views = views_of(call, "lses", lse_parts);
    const attnkit_tensor &first = out_views[0];
    attnkit_merge_attention_args args{};
    args.outs = out_views.data();
    args.lses = lse_views.data();
    args.count = static_cast<int64_t>(out_views.size());
    nb::object out = nb::none();
    nb::object lse = nb::none();
    args.out = call.result("out", out, first.dtype, first.rank, first.shape);
    args.lse = call.result("lse", lse, ATTNKIT_F32, std::max(first.rank - 1, 0), first.shape);
    call.run(attnkit_merge_attention, args);
    return nb::make_tuple(out, lse);
}

} // namespace

void bind_serving(nb::module_ &module)
{
    define(module, "kv_append", kv_append);
    define(module, "rope", rope);
    define(module, "rope_halves", rope_halves);
    define(module, "merge_attention", merge_attention);
}

} // namespace ak
