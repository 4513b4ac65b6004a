"""Builds and runs ggml graphs on NumPy arrays, through the libraries of scripts/build-ggml.

Shapes here are NumPy's, innermost axis last. Only the arguments of `Graph.op` are in ggml's order.
No struct of ggml's but `ggml_init_params` is mirrored, so its layouts may change freely.
"""

import ctypes
import functools
import itertools
import os
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from bench.peers import isa
from bench.peers.arrays import CACHE_LINE, aligned, zeros
from bench.peers.row import Array, UnsupportedError

# Values of `enum ggml_type`, by NumPy's name or by quantised format.
TYPES = {"float32": 0, "float16": 1, "int32": 26, "bfloat16": 30}
TYPES |= {"q8_0": 8, "q4_0": 2, "q5_0": 6, "q4_K": 12, "q5_K": 13, "q6_K": 14}
BLOCK_BYTES = {"q8_0": 34, "q4_0": 18, "q5_0": 22, "q4_K": 144, "q5_K": 176, "q6_K": 210}
BLOCK_VALUES = {name: 256 if name.endswith("_K") else 32 for name in BLOCK_BYTES}
LOG_WARNING = 3  # of `enum ggml_log_level`
CONTEXT_BYTES = 1 << 20  # for tensor headers and the graph: the data lies outside


class Tensor(c_void_p):
    """A `struct ggml_tensor *`."""


class _Handle(c_void_p):
    """Any other pointer. ctypes would turn a plain `c_void_p` result into an int."""


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


def _log_errors(level: int, text: bytes, _: object) -> None:
    if level >= LOG_WARNING:  # below that, ggml reports each tensor that it repacks
        print(text.decode(), end="", file=sys.stderr)


_LOG_ERRORS = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(_log_errors)


@functools.cache
def _library() -> ctypes.CDLL:
    installed = f"{sys.prefix}/ggml-avx2" if isa.HELD_TO_AVX2 else sys.prefix
    prefix = os.environ.get("ATTNKIT_GGML_PREFIX", installed)
    base = ctypes.CDLL(f"{prefix}/lib/libggml-base.so")  # the loader would not look here for it
    base.ggml_log_set(_LOG_ERRORS, None)
    return ctypes.CDLL(f"{prefix}/lib/libggml-cpu.so")


def call(name: str, result: type[Any] | None, *args: object) -> Any:
    """Calls any function of ggml's, given its ctypes result type and arguments."""
    function = _library()[name]
    function.restype = result
    return function(*args)


def version() -> str:
    """ggml's version."""
    return str(call("ggml_version", c_char_p).decode())


def _pointer(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


def _row_values(blocks: Array, block_format: str) -> int:
    return int(blocks.shape[-1]) // BLOCK_BYTES[block_format] * BLOCK_VALUES[block_format]


def quantise(values: Array, block_format: str) -> Array:
    """The uint8 blocks that ggml's reference encoder makes of the last axis."""
    source = np.ascontiguousarray(values, np.float32)
    row_bytes = values.shape[-1] // BLOCK_VALUES[block_format] * BLOCK_BYTES[block_format]
    blocks = zeros((*values.shape[:-1], row_bytes), np.uint8)
    arguments = _pointer(source), _pointer(blocks), c_int64(source.size)
    call(f"quantize_row_{block_format}_ref", None, *arguments)
    return blocks


def dequantise(blocks: Array, block_format: str) -> Array:
    """The f32 values of uint8 blocks."""
    source = np.ascontiguousarray(blocks)
    values = zeros((*blocks.shape[:-1], _row_values(blocks, block_format)))
    arguments = _pointer(source), _pointer(values), c_int64(values.size)
    call(f"dequantize_row_{block_format}", None, *arguments)
    return values


def _extra_buffer_types(device: _Handle) -> Iterator[_Handle]:
    registry = call("ggml_backend_dev_backend_reg", _Handle, device)
    name = b"ggml_backend_dev_get_extra_bufts"
    address = call("ggml_backend_reg_get_proc_address", c_void_p, registry, name)
    listed = ctypes.CFUNCTYPE(ctypes.POINTER(_Handle), _Handle)(address)(device)
    return itertools.takewhile(bool, listed)


def _release(handles: list[tuple[str, _Handle]]) -> None:
    for destructor, handle in reversed(handles):
        call(destructor, None, handle)


class Graph:
    """One graph on ggml's CPU backend. ggml aborts the process if an operator's shapes are wrong.

    graph = Graph(threads)
    product = graph.op("mul_mat", graph.tensor(weight), graph.tensor(x))
    call = Call(graph.compile(product), lambda _: [graph.read(product, (m, n))])
    """

    def __init__(self, threads: int) -> None:
        self._arrays: list[Array] = []
        self._handles: list[tuple[str, _Handle]] = []
        weakref.finalize(self, _release, self._handles)
        parameters = _InitParams(CONTEXT_BYTES, None, True)
        self._context = self._own("ggml_free", "ggml_init", parameters)
        self._backend = self._own("ggml_backend_free", "ggml_backend_cpu_init")
        call("ggml_backend_cpu_set_n_threads", None, self._backend, c_int(threads))

    def _own(self, destructor: str, constructor: str, *args: object) -> _Handle:
        handle: _Handle = call(constructor, _Handle, *args)
        self._handles.append((destructor, handle))
        return handle

    def _tensor_like(self, array: Array, block_format: str | None) -> Tensor:
        sizes = [*reversed(array.shape), 1, 1, 1][:4]
        if block_format:
            sizes[0] = _row_values(array, block_format)
        return self.op("new_tensor_4d", TYPES[block_format or array.dtype.name], *sizes)

    def tensor(self, array: Array, block_format: str | None = None) -> Tensor:
        """An input of rank up to 4, on the array's own memory if that is contiguous and aligned.

        With `block_format`, the array holds uint8 blocks.
        """
        if not array.flags.c_contiguous or array.ctypes.data % CACHE_LINE:
            array = aligned(array)
        self._arrays.append(array)
        tensor = self._tensor_like(array, block_format)
        memory = _pointer(array), c_size_t(array.nbytes)
        buffer = self._own("ggml_backend_buffer_free", "ggml_backend_cpu_buffer_from_ptr", *memory)
        call("ggml_backend_tensor_alloc", c_int, buffer, tensor, _pointer(array))
        return tensor

    def repacked(self, weight: Array, block_format: str | None, op: str, *args: Tensor) -> Tensor:
        """A copy of contiguous weights, in the layout that llama.cpp loads them into.

        That is the first of the CPU's extra buffer types, such as CPU_REPACK, to take `op` on them
        and `args`. Raises UnsupportedError if none does.
        """
        device = call("ggml_backend_get_device", _Handle, self._backend)
        for buffer_type in _extra_buffer_types(device):
            tensor = self._tensor_like(weight, block_format)
            size = c_size_t(call("ggml_backend_buft_get_alloc_size", c_size_t, buffer_type, tensor))
            allocate = "ggml_backend_buft_alloc_buffer"
            buffer = self._own("ggml_backend_buffer_free", allocate, buffer_type, size)
            start = call("ggml_backend_buffer_get_base", _Handle, buffer)
            call("ggml_backend_tensor_alloc", c_int, buffer, tensor, start)
            if call("ggml_backend_dev_supports_op", c_bool, device, self.op(op, tensor, *args)):
                source = _pointer(weight), c_size_t(0), c_size_t(weight.nbytes)
                call("ggml_backend_tensor_set", None, tensor, *source)
                return tensor
        raise UnsupportedError("it repacks no such weights on this CPU")

    def op(self, name: str, *args: Tensor | float | None) -> Tensor:
        """Calls `ggml_<name>(context, *args)`. Pass a Python float exactly where C has a float."""
        converted = (
            c_float(arg)
            if isinstance(arg, float)
            else c_int64(arg)
            if isinstance(arg, int)
            else arg
            for arg in args
        )
        tensor: Tensor = call(f"ggml_{name}", Tensor, self._context, *converted)
        return tensor

    def compile(self, *outputs: Tensor) -> Callable[[], object]:
        """Allocates every result, and returns the function that computes `outputs`."""
        graph = call("ggml_new_graph", _Handle, self._context)
        for output in outputs:
            call("ggml_build_forward_expand", None, graph, output)
        allocate = "ggml_backend_alloc_ctx_tensors"
        self._own("ggml_backend_buffer_free", allocate, self._context, self._backend)
        compute = _library().ggml_backend_graph_compute
        return lambda: compute(self._backend, graph)

    def read(self, tensor: Tensor, shape: Sequence[int]) -> Array:
        """A copy of a contiguous f32 result. A shape of (-1,) takes it flat."""
        values = np.empty(call("ggml_nelements", c_int64, tensor), np.float32)
        size = c_size_t(values.nbytes)
        call("ggml_backend_tensor_get", None, tensor, _pointer(values), c_size_t(0), size)
        return values.reshape(shape)
