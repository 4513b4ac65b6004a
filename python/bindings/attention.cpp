/* attnkit.attention. */
#include <algorithm>

#include "call.h"
#include "families.h"

namespace ak
{
namespace
{

/* C spells "no window" as 0. Here that is None, and 0 would hide every key. */
int64_t to_window(const char *name, nb::handle value)
{
    if (value.is_none())
        return 0;
    const int64_t window = to_int(name, value);
    if (window < 1)
        fail(PyExc_ValueError, "%s: is %S; expected at least 1, or None for no window", name,
             value.ptr());
    return window;
}

void set_q_offset(Call &call, attnkit_attention_args &args, nb::handle q_offset)
{
    if (q_offset.is_none())
        return;
    if (!PyLong_Check(q_offset.ptr())) {
        const attnkit_tensor offsets = call.indices("q_offset", q_offset);
        if (offsets.rank > 0) {
            args.q_offsets = offsets;
            return;
        }
    }
    args.q_offset = to_int("q_offset", q_offset);
    args.has_q_offset = true;
}

/* An axis of size 1 takes the other's size, even 0. */
int64_t broadcast(int64_t a, int64_t b) { return a == 1 ? b : b == 1 ? a : std::max(a, b); }

int64_t output_batch(const attnkit_attention_args &args)
{
    // The first axis of a pool counts pages.
    if (args.page_table.dtype != ATTNKIT_NONE || args.q_starts.dtype != ATTNKIT_NONE ||
        args.kv_starts.dtype != ATTNKIT_NONE)
        return args.q.shape[0];
    return broadcast(args.q.shape[0], broadcast(args.k.shape[0], args.v.shape[0]));
}

int64_t output_heads(const attnkit_attention_args &args)
{
    if (args.head_mapping == ATTNKIT_HEADS_GROUPED || args.q.shape[1] == 0)
        return args.q.shape[1];
    return broadcast(args.q.shape[1], broadcast(args.k.shape[1], args.v.shape[1]));
}

/* Sizes past a limit must be refused by name, and not by a failure to allocate their output. */
void check_shapes(Call &call, attnkit_attention_args args, const int64_t *shape)
{
    args.struct_size = sizeof args;
    args.out = attnkit_tensor{};
    args.out.dtype = ATTNKIT_F32;
    args.out.rank = 4;
    std::copy_n(shape, 4, args.out.shape);
    call.run([&] { return attnkit_attention_supported(nullptr, &args); });
}

nb::object attention(nb::handle q, nb::handle k, nb::handle v, nb::handle mask, nb::handle causal,
                     nb::handle scale, nb::handle invert_scale, nb::handle q_offset,
                     nb::handle kv_lens, nb::handle window, nb::handle window_ahead,
                     nb::handle softcap, nb::handle alibi_slopes, nb::handle sinks,
                     nb::handle head_mapping, nb::handle return_lse, nb::object out,
                     nb::handle q_starts, nb::handle kv_starts, nb::handle page_table,
                     nb::handle kv_format, nb::handle precision)
{
    Call call({"q_offsets", "q_offset"});
    attnkit_attention_args args{};
    const KvFormats formats = to_kv_formats(kv_format);
    args.q = call.input("q", q);
    args.k = call.input("k", k, formats.k);
    args.v = call.input("v", v, formats.v);
    args.mask = call.input("mask", mask, MASK);
    args.kv_lens = call.indices("kv_lens", kv_lens);
    args.alibi_slopes = call.floats("alibi_slopes", alibi_slopes);
    args.sinks = call.floats("sinks", sinks);
    args.q_starts = call.indices("q_starts", q_starts);
    args.kv_starts = call.indices("kv_starts", kv_starts);
    args.page_table = call.indices("page_table", page_table);

    set_q_offset(call, args, q_offset);
    args.window = to_window("window", window);
    args.window_ahead = to_window("window_ahead", window_ahead);
    args.has_scale = !scale.is_none();
    args.scale = args.has_scale ? to_float("scale", scale) : 0;
    args.softcap = softcap.is_none() ? 0 : to_float("softcap", softcap);
    args.head_mapping = to_head_mapping(head_mapping);
    args.precision = to_precision(precision);
    args.causal = to_bool("causal", causal);
    args.invert_scale = to_bool("invert_scale", invert_scale);

    const int64_t shape[] = {output_batch(args), output_heads(args), args.q.shape[2],
                             args.v.shape[3]};
    if (out.is_none())
        check_shapes(call, args, shape);
    args.out = call.result("out", out, args.q.dtype, 4, shape);
    nb::object lse = nb::none();
    if (to_bool("return_lse", return_lse))
        args.lse = call.result("lse", lse, ATTNKIT_F32, 3, shape);

    call.run(attnkit_attention, args);
    return lse.is_none() ? out : nb::make_tuple(out, lse);
}

} // namespace

void bind_attention(nb::module_ &module) { define(module, "attention", attention); }

} // namespace ak
