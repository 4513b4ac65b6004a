"""Runs one operator in OpenVINO, with inputs and output bound to NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import openvino  # type: ignore[import-untyped]
from openvino import opset13 as ops

from bench.peers.row import Array, UnsupportedError

__all__ = ["bind", "ops"]

TYPES = {"float32": openvino.Type.f32, "float16": openvino.Type.f16, "bfloat16": openvino.Type.bf16}


def _tensor(array: Array) -> openvino.Tensor:
    """Shares the array's memory."""
    bits = array.view(np.uint16) if array.dtype.name == "bfloat16" else array
    return openvino.Tensor(bits, openvino.Shape(array.shape), TYPES[array.dtype.name])


def bind(
    operator: Callable[..., Any], inputs: Sequence[Array], out: Array, threads: int, arithmetic: str
) -> Callable[[], object]:
    """Returns the function that writes operator(*inputs) to `out`. Arrays are contiguous.

    `arithmetic` is "f32", "f16" or "bf16". Raises UnsupportedError if this CPU lacks it.
    """
    core = openvino.Core()
    capability = {"f32": "FP32", "f16": "FP16", "bf16": "BF16"}[arithmetic]
    if capability not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        raise UnsupportedError(f"no {arithmetic} arithmetic on this CPU")
    parameters = [ops.parameter(list(x.shape), TYPES[x.dtype.name]) for x in inputs]
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": arithmetic,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # it would pin the thread that every contender calls from
    }
    model = openvino.Model(operator(*parameters), parameters)
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for index, array in enumerate(inputs):
        request.set_input_tensor(index, _tensor(array))
    request.set_output_tensor(_tensor(out))
    arrays = inputs, out  # the request holds bare pointers to them
    return lambda: (request.infer(share_outputs=True), arrays)
