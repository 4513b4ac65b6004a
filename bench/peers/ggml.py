"""Builds and runs ggml graphs on NumPy arrays, through the libraries of scripts/build-ggml.

Shapes here are NumPy's, innermost axis last. Only the arguments of `Graph.op` are in ggml's order.
No struct of ggml's but `ggml_init_params` is mirrored, so its layouts may change freely.
"""

import ctypes
import functools
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from bench.peers.arrays import CACHE_LINE, aligned, zeros
from bench.peers.row import Array

# Values of `enum ggml_type`, by NumPy's name or by quantised format.
TYPES = {"float32": 0, "float16": 1, "q4_0": 2, "q8_0": 8, "int32": 26, "bfloat16": 30}
BLOCK = 32
BLOCK_BYTES = {"q4_0": 18, "q8_0": 34}
CONTEXT_BYTES = 1 << 20  # for tensor headers and the graph: the data lies outside


class Tensor(c_void_p):
    """A `struct ggml_tensor *`."""


class _Handle(c_void_p):
    """Any other pointer. ctypes would turn a plain `c_void_p` result into an int."""


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


@functools.cache
def _library() -> ctypes.CDLL:
    prefix = os.environ.get("ATTNKIT_GGML_PREFIX", sys.prefix)
    ctypes.CDLL(f"{prefix}/lib/libggml-base.so")  # the loader would not look here for it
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


def quantise(values: Array, kv_format: str) -> Array:
    """The uint8 blocks that ggml's reference encoder makes of the last axis."""
    source = np.ascontiguousarray(values, np.float32)
    row_bytes = values.shape[-1] // BLOCK * BLOCK_BYTES[kv_format]
    blocks = zeros((*values.shape[:-1], row_bytes), np.uint8)
    arguments = _pointer(source), _pointer(blocks), c_int64(source.size)
    call(f"quantize_row_{kv_format}_ref", None, *arguments)
    return blocks


def dequantise(blocks: Array, kv_format: str) -> Array:
    """The f32 values of uint8 blocks."""
    source = np.ascontiguousarray(blocks)
    values = zeros((*blocks.shape[:-1], blocks.shape[-1] // BLOCK_BYTES[kv_format] * BLOCK))
    arguments = _pointer(source), _pointer(values), c_int64(values.size)
    call(f"dequantize_row_{kv_format}", None, *arguments)
    return values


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

    def tensor(self, array: Array, kv_format: str | None = None) -> Tensor:
        """An input of rank up to 4, on the array's own memory if that is contiguous and aligned.

        With `kv_format`, the array holds uint8 blocks.
        """
        if not array.flags.c_contiguous or array.ctypes.data % CACHE_LINE:
            array = aligned(array)
        self._arrays.append(array)
        sizes = [*reversed(array.shape), 1, 1, 1][:4]
        if kv_format:
            sizes[0] = sizes[0] // BLOCK_BYTES[kv_format] * BLOCK
        tensor = self.op("new_tensor_4d", TYPES[kv_format or array.dtype.name], *sizes)
        memory = _pointer(array), c_size_t(array.nbytes)
        buffer = self._own("ggml_backend_buffer_free", "ggml_backend_cpu_buffer_from_ptr", *memory)
        call("ggml_backend_tensor_alloc", c_int, buffer, tensor, _pointer(array))
        return tensor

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
