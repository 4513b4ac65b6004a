/* attnkit.linear_attention and attnkit.causal_conv. */
#include <algorithm>

#include "call.h"
#include "families.h"

namespace ak
{
namespace
{

constexpr Alias STATE = {"state_in", "state"};

int64_t count_sequences(const attnkit_tensor &q_starts, int64_t batch)
{
    return q_starts.dtype == ATTNKIT_NONE ? batch : std::max<int64_t>(q_starts.shape[0] - 1, 0);
}

/* A pool is never made up: without one, the library refuses slots. */
attnkit_tensor final_state(Call &call, nb::object &state_out, bool is_pool,
                           std::initializer_list<int64_t> shape)
{
    return state_out.is_none() && !is_pool ? call.result("state_out", state_out, ATTNKIT_F32, shape)
                                           : call.output("state_out", state_out, FLOAT32);
}

nb::object linear_attention(nb::handle q, nb::handle k, nb::handle v, nb::handle decay,
                            nb::handle log_decay, nb::handle beta, nb::handle state,
                            nb::handle scale, nb::handle normalize_qk, nb::handle head_mapping,
                            nb::handle q_starts, nb::handle state_slots, nb::handle save_slots,
                            nb::object out, nb::object state_out)
{
    Call call(STATE);
    attnkit_linear_attention_args args{};
    args.q = call.input("q", q);
    args.k = call.input("k", k);
    args.v = call.input("v", v);
    args.decay = call.input("decay", decay);
    args.log_decay = call.input("log_decay", log_decay);
    args.beta = call.input("beta", beta);
    args.state_in = call.input("state", state, FLOAT32);
    args.q_starts = call.indices("q_starts", q_starts);
    args.state_slots = call.indices("state_slots", state_slots);
    args.save_slots = call.indices("save_slots", save_slots);
    args.has_scale = !scale.is_none();
    args.scale = args.has_scale ? to_float("scale", scale) : 0;
    args.normalize_qk = to_bool("normalize_qk", normalize_qk);
    args.head_mapping = to_head_mapping(head_mapping);

    const int64_t *q_shape = args.q.shape;
    const int64_t *v_shape = args.v.shape;
    args.out = call.result("out", out, args.q.dtype,
                           {q_shape[0], std::max(q_shape[1], v_shape[1]), q_shape[2], v_shape[3]});
    args.state_out = final_state(
        call, state_out, !state_slots.is_none() || !save_slots.is_none(),
        {count_sequences(args.q_starts, q_shape[0]), v_shape[1], q_shape[3], v_shape[3]});
    call.run(attnkit_linear_attention, args);
    return nb::make_tuple(out, state_out);
}

nb::object causal_conv(nb::handle x, nb::handle weight, nb::handle bias, nb::handle state,
                       nb::handle activation, nb::handle q_starts, nb::handle state_slots,
                       nb::handle save_slots, nb::object out, nb::object state_out)
{
    Call call(STATE);
    attnkit_causal_conv_args args{};
    args.x = call.input("x", x);
    args.weight = call.input("weight", weight);
    args.bias = call.input("bias", bias);
    args.state_in = call.input("state", state, FLOAT32);
    args.q_starts = call.indices("q_starts", q_starts);
    args.state_slots = call.indices("state_slots", state_slots);
    args.save_slots = call.indices("save_slots", save_slots);
    if (!activation.is_none())
        args.activation = to_choice("activation", activation, {{"silu", ATTNKIT_CONV_SILU}});

    const int64_t history = std::max<int64_t>(args.weight.shape[1] - 1, 0);
    args.out = call.result("out", out, args.x.dtype, 3, args.x.shape);
    args.state_out =
        final_state(call, state_out, !state_slots.is_none() || !save_slots.is_none(),
                    {count_sequences(args.q_starts, args.x.shape[0]), history, args.x.shape[2]});
    call.run(attnkit_causal_conv, args);
    return nb::make_tuple(out, state_out);
}

} // namespace

void bind_linear(nb::module_ &module)
{
    define(module, "linear_attention", linear_attention);
    define(module, "causal_conv", causal_conv);
}

} // namespace ak
