"""Several sequences packed into one row, whose bounds are in `cu_seq_lens_q` and `cu_seq_lens_k`.

transformers leaves these bounds to the attention function: its mask does not show them.
"""

import threading
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch

Span = tuple[slice, slice, slice]  # one sequence, as an index of [B,H,L,...]
Bounds = tuple[torch.Tensor | None, torch.Tensor | None]  # of the queries, and of the keys


class _Running(threading.local):
    """The model that this thread is running with bounds."""

    model: Any = None
    bounds: Bounds = (None, None)


_running = _Running()


def note_bounds(model: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
    """A forward pre-hook. StableLM and others take the bounds, but drop them on the way."""
    bounds = kwargs.get("cu_seq_lens_q"), kwargs.get("cu_seq_lens_k")
    if bounds[0] is not None or bounds[1] is not None:
        _running.model, _running.bounds = model, bounds
    else:
        forget_bounds(model)  # a KeyboardInterrupt skips the forward hook


def forget_bounds(model: torch.nn.Module, *unused: Any) -> None:
    """The forward hook that ends `note_bounds`."""
    if _running.model is model:
        _running.model, _running.bounds = None, (None, None)


def noted_bounds(layer: torch.nn.Module) -> Bounds:
    """The running model's bounds, for its text layers: they do not count an image's patches."""
    model = _running.model
    if model is not None and getattr(layer, "config", None) is model.config.get_text_config():
        return _running.bounds
    return None, None


def _spans(name: str, bounds: list[int], batch: int, length: int) -> list[Span]:
    """The bounds count tokens through all rows, as flash attention's do."""
    spans = []
    fits = bounds[:1] == [0] and bounds[-1] == batch * length
    for start, end in pairwise(bounds):
        row, first = divmod(start, max(length, 1))
        fits &= first <= first + end - start <= length
        spans.append((slice(row, row + 1), slice(None), slice(first, first + end - start)))
    if not fits:
        raise ValueError(
            f"{name}: attnkit needs bounds that rise from 0 to all {batch} x {length} tokens, with "
            "each sequence inside one row; pack without padding, and start from an empty cache"
        )
    return spans


def _options_for(
    options: dict[str, Any], queries: Span, keys: Span, sizes: tuple[int, int, int]
) -> dict[str, Any]:
    own = dict(options)
    row, _, q_range = queries
    k_range = keys[2]
    key_count = k_range.stop - k_range.start
    if "q_offset" in options:
        own["q_offset"] = key_count - (q_range.stop - q_range.start)
    if "kv_lens" in options:
        own["kv_lens"] = (options["kv_lens"][row] - k_range.start).clamp(0, key_count)
    if "mask" in options:
        batch, q_length, kv_length = sizes
        mask = options["mask"]
        mask = mask.expand(batch, mask.shape[-3] if mask.ndim > 2 else 1, q_length, kv_length)
        own["mask"] = mask[row, :, q_range, k_range]
    return own


def packed_sequences(
    q_bounds: torch.Tensor | None,
    k_bounds: torch.Tensor | None,
    options: dict[str, Any],
    sizes: tuple[int, int, int],
) -> Iterator[tuple[Span, Span, dict[str, Any]]]:
    """Each sequence's queries and keys, with its share of the whole call's `options`."""
    if q_bounds is None or k_bounds is None:
        raise ValueError("cu_seq_lens_q: attnkit needs both it and cu_seq_lens_k, or neither")
    batch, q_length, kv_length = sizes
    q_list, k_list = (torch.as_tensor(bounds).tolist() for bounds in (q_bounds, k_bounds))
    if q_list == k_list and options.get("causal") and options["q_offset"] == 0:
        kv_length = min(kv_length, q_length)  # the rest is the unused end of a static cache
    queries = _spans("cu_seq_lens_q", q_list, batch, q_length)
    keys = _spans("cu_seq_lens_k", k_list, batch, kv_length)
    if [span[0] for span in queries] != [span[0] for span in keys]:
        raise ValueError("cu_seq_lens_k: attnkit needs the same sequences as in cu_seq_lens_q")
    for q_span, k_span in zip(queries, keys, strict=True):
        if q_span[2].start < q_span[2].stop:
            yield q_span, k_span, _options_for(options, q_span, k_span, sizes)
