"""Runs a few ONNX nodes in ONNX Runtime, with inputs and outputs bound to NumPy arrays."""

from collections.abc import Callable, Mapping, Sequence

import onnx
import onnxruntime  # type: ignore[import-untyped]
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors  # type: ignore[import-untyped]

from bench.peers import isa
from bench.peers.row import Array, UnsupportedError

MICROSOFT = "com.microsoft"
OPSETS = (helper.make_opsetid("", 23), helper.make_opsetid(MICROSOFT, 1))
IR_VERSION = 11
FATAL_ONLY = 4


def _element_type(array: Array) -> int:
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def _describe(arrays: Mapping[str, Array]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, _element_type(array), array.shape)
        for name, array in arrays.items()
    ]


def bind(
    nodes: Sequence[onnx.NodeProto],
    inputs: Mapping[str, Array],
    outputs: Mapping[str, Array],
    threads: int,
    weights: Mapping[str, Array] | None = None,
) -> Callable[[], object]:
    """Returns the function that runs `nodes` and writes to `outputs`.

    Arrays are contiguous and used in place; one may be both an input and an output. `weights` are
    constants, which ONNX Runtime may pack. Raises UnsupportedError if a node has no kernel.
    """
    if isa.HELD_TO_AVX2 and isa.cpu_has("avx512f", "avx_vnni"):
        raise UnsupportedError("it cannot be held to AVX2")
    constants = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "row", _describe(inputs), _describe(outputs), constants)
    model = helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except errors.NotImplemented as error:
        raise UnsupportedError("no kernel for this operator and dtype") from error

    binding = session.io_binding()
    for attach, arrays in (binding.bind_input, inputs), (binding.bind_output, outputs):
        for name, array in arrays.items():
            if not array.flags.c_contiguous:
                raise ValueError(f"{name}: a bound array must be contiguous")
            attach(name, "cpu", 0, _element_type(array), array.shape, array.ctypes.data)
    binding.arrays = inputs, outputs  # it holds bare pointers to them
    return lambda: session.run_with_iobinding(binding)
