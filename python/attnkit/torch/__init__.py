"""attnkit in PyTorch. Importing this registers every operator under `torch.ops.attnkit`."""

from attnkit.torch import _attention_operators, _layer_operators, _layout_operators  # noqa: F401
from attnkit.torch._accelerate import accelerate as accelerate
from attnkit.torch._report import report as report
from attnkit.torch._sdpa import scaled_dot_product_attention as scaled_dot_product_attention
