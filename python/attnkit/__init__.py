"""Attention kernels for CPUs.

Operators take NumPy arrays or CPU torch tensors, with any strides and without a copy, and return
the kind of their first argument. A refused call raises ValueError or TypeError and writes nothing.
"""

from attnkit import _core
from attnkit._attention import attention as attention
from attnkit._blocks import dequantize as dequantize
from attnkit._blocks import quantize as quantize
from attnkit._core import PackedWeights as PackedWeights
from attnkit._gemm import gemm as gemm
from attnkit._gemm import pack_weights as pack_weights
from attnkit._gemm import unpack_weights as unpack_weights
from attnkit._layout import bias_add_transform_20314 as bias_add_transform_20314
from attnkit._layout import copy as copy
from attnkit._layout import split_qkv as split_qkv
from attnkit._layout import split_qkv_backward as split_qkv_backward
from attnkit._layout import split_qkv_heads as split_qkv_heads
from attnkit._layout import transform4d_0213 as transform4d_0213
from attnkit._layout import transform_0213 as transform_0213
from attnkit._linear import causal_conv as causal_conv
from attnkit._linear import linear_attention as linear_attention
from attnkit._norm import layer_norm as layer_norm
from attnkit._norm import rms_norm as rms_norm
from attnkit._runtime import cpu_features as cpu_features
from attnkit._runtime import get_num_threads as get_num_threads
from attnkit._runtime import isa as isa
from attnkit._runtime import last_kernel as last_kernel
from attnkit._runtime import set_num_threads as set_num_threads
from attnkit._serving import kv_append as kv_append
from attnkit._serving import merge_attention as merge_attention
from attnkit._serving import rope as rope

__version__: str = _core.version()
