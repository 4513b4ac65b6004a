"""Attention in float64, one query at a time, and ggml's block formats."""

import numpy as np

from arrays import wide


def pick(array, index, count, mapping):
    """The entry of the first axis that output `index` of `count` reads."""
    return array[index % len(array) if mapping == "tiled" else index // (count // len(array))]


def reference(q, k, v, *, mask=None, kv_lens=None, q_offset=None, head_mapping="grouped", **rest):
    """(out, lse) for the options of attnkit.attention, without the serving forms."""
    q, k, v = wide(q), wide(k), wide(v)
    batch, heads = (max(x.shape[axis] for x in (q, k, v)) for axis in (0, 1))
    q_len = q.shape[2]
    added = np.zeros(()) if mask is None else wide(mask)
    if mask is not None and "bool" in str(mask.dtype):
        added = np.where(added, 0, -np.inf)
    added = added.reshape((1,) * (4 - added.ndim) + added.shape)

    out = np.zeros((batch, heads, q_len, v.shape[3]))
    lse = np.zeros(out.shape[:3])
    for b, h, i in np.ndindex(lse.shape):
        length = k.shape[2] if kv_lens is None else int(kv_lens[b])
        offset = length - q_len if q_offset is None else np.broadcast_to(q_offset, batch)[b]
        rows = [pick(x[b % len(x)], h, heads, head_mapping) for x in (q, k, v)]
        mask_row = added[b % added.shape[0], h % added.shape[1], i % added.shape[2]]
        mask_row = np.broadcast_to(mask_row, k.shape[2])[:length]
        out[b, h, i], lse[b, h, i] = one_query(
            rows[0][i], rows[1][:length], rows[2][:length], mask_row, offset + i, h, **rest
        )
    return out, lse


def one_query(
    q,
    k,
    v,
    added,
    position,
    head,
    *,
    causal=False,
    scale=None,
    invert_scale=False,
    window=None,
    window_ahead=None,
    softcap=None,
    alibi_slopes=None,
    sinks=None,
):
    factor = len(q) ** -0.5 if scale is None else 1 / scale if invert_scale else scale
    scores = factor * (k @ q)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    behind = position - np.arange(len(k))
    scores = scores + added
    if alibi_slopes is not None:
        scores -= float(alibi_slopes[head]) * np.abs(behind)

    visible = added != -np.inf
    if causal:
        visible &= behind >= 0
    if window is not None:
        visible &= behind < window
    if window_ahead is not None:
        visible &= -behind < window_ahead
    sink = -np.inf if sinks is None else float(sinks[head])
    lse = np.logaddexp.reduce(scores[visible], initial=sink)
    return np.exp(scores[visible] - lse) @ v[visible], lse


def random_blocks(rng, shape, kv_format):
    """Random quantised rows of `shape` values: (their bytes, the values that they stand for)."""
    blocks = (*shape[:-1], shape[-1] // 32)
    if kv_format == "q8_0":
        numbers = rng.integers(-127, 128, (*blocks, 32), dtype=np.int8)
        payload, largest = numbers.view(np.uint8), 127
    else:
        payload, largest = rng.integers(0, 256, (*blocks, 16), dtype=np.uint8), 8
        numbers = np.concatenate([payload & 15, payload >> 4], axis=-1).astype(np.int8) - 8
    d = (rng.uniform(-2, 2, (*blocks, 1)) / largest).astype(np.float16)
    stored = np.concatenate([d.view(np.uint8), payload], axis=-1)
    return stored.reshape(*shape[:-1], -1), (wide(d) * numbers).reshape(shape)
