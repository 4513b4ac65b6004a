"""The frozen Python interface. It may gain names and keyword-only arguments, and nothing else."""

import inspect

import attnkit

SIGNATURES = {
    "attention": "(q, k, v, *, mask=None, causal=False, scale=None, invert_scale=False, "
    "q_offset=None, kv_lens=None, window=None, window_ahead=None, softcap=None, alibi_slopes=None, "
    "sinks=None, head_mapping='grouped', return_lse=False, out=None, q_starts=None, "
    "kv_starts=None, page_table=None, kv_format=None, precision=None)",
    "kv_append": "(k_cache, v_cache, k, v, slots, *, kv_format=None)",
    "rope": "(x, cos, sin, *, positions=None, interleaved=False, out=None)",
    "merge_attention": "(outs, lses)",
    "linear_attention": "(q, k, v, *, decay=None, log_decay=None, beta=None, state=None, "
    "scale=None, normalize_qk=False, head_mapping='grouped', q_starts=None, state_slots=None, "
    "save_slots=None, out=None, state_out=None)",
    "causal_conv": "(x, weight, *, bias=None, state=None, activation=None, q_starts=None, "
    "state_slots=None, save_slots=None, out=None, state_out=None)",
    "gemm": "(a, b, *, bias=None, alpha=1.0, beta=1.0, transpose_a=False, transpose_b=False, "
    "epilogue=(), out=None, b_format=None, precision=None, b_index=None)",
    "pack_weights": "(b, *, transpose_b=False, b_format=None, precision=None)",
    "unpack_weights": "(packed, *, out=None)",
    "rms_norm": "(x, weight=None, *, eps=1e-06, residual=None, out=None)",
    "layer_norm": "(x, weight=None, bias=None, *, eps=1e-05, residual=None, out=None)",
    "copy": "(x, out, *, bias=None)",
    "dequantize": "(blocks, format, *, out=None)",
    "quantize": "(x, format, *, out=None)",
    "split_qkv": "(packed, q_dim, k_dim, v_dim, *, out=None)",
    "split_qkv_backward": "(dq, dk, dv, *, out=None)",
    "split_qkv_heads": "(packed, q_dim, k_dim, v_dim, heads, kv_heads, *, per_group=False, "
    "out=None)",
    "transform_0213": "(x, heads, *, out=None)",
    "bias_add_transform_20314": "(x, bias, *, out=None)",
    "transform4d_0213": "(x, *, out=None)",
    "isa": "()",
    "cpu_features": "()",
    "last_kernel": "()",
    "get_num_threads": "()",
    "set_num_threads": "(n)",
}


def without_types(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def test_every_function_has_its_recorded_signature():
    functions = inspect.getmembers(attnkit, inspect.isfunction)
    assert {name: without_types(function) for name, function in functions} == SIGNATURES
