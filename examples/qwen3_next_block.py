"""Runs one gated-delta block of Qwen3-Next on attnkit, and checks it against transformers.

The projections, the convolution, the QKV split and the recurrence are attnkit's; the gated norm
stays in PyTorch. A prompt goes through as a prefill, and then the rest token by token.

    python examples/qwen3_next_block.py
"""

import sys
from typing import Any

import torch
from transformers.models.qwen3_next.configuration_qwen3_next import Qwen3NextConfig
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextGatedDeltaNet

import attnkit

BATCH, PROMPT, STEPS = 2, 45, 6
TOLERANCE = 3e-5


class GatedDeltaBlock:
    """A `Qwen3NextGatedDeltaNet`'s weights, and the states of a batch of sequences."""

    def __init__(self, layer: Any, batch: int) -> None:
        self.layer = layer
        heads, groups = layer.num_v_heads, layer.num_k_heads
        # The checkpoint orders its rows by key head. Sorting them by role once leaves each
        # projection's result ready to use.
        sizes = [layer.head_k_dim] * 2 + [layer.value_dim // groups] * 2
        q, k, v, z = layer.in_proj_qkvz.weight.unflatten(0, (groups, -1)).split(sizes, dim=1)
        b, a = layer.in_proj_ba.weight.unflatten(0, (groups, -1)).chunk(2, dim=1)

        def pack(*parts: torch.Tensor) -> Any:
            rows = torch.cat([part.flatten(0, -2) for part in parts])
            return attnkit.pack_weights(rows, transpose_b=True)

        self.qkv_weight, self.z_weight = pack(q, k, v), pack(z)
        self.beta_weight, self.decay_weight = pack(b), pack(a)
        self.out_weight = pack(layer.out_proj.weight)
        self.decay_rate = -layer.A_log.exp()
        self.conv_state = torch.zeros(batch, layer.conv_kernel_size - 1, layer.conv_dim)
        self.state = torch.zeros(batch, heads, layer.head_k_dim, layer.head_v_dim)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        """Takes the next tokens [B,T,hidden], and updates both states in place."""
        layer = self.layer
        batch, tokens, _ = x.shape
        beta = attnkit.gemm(x, self.beta_weight, epilogue=["sigmoid"])
        log_decay = attnkit.gemm(
            x,
            self.decay_weight,
            bias=layer.dt_bias,
            epilogue=["softplus", ("mul", self.decay_rate)],
        )
        mixed, _ = attnkit.causal_conv(
            attnkit.gemm(x, self.qkv_weight),
            layer.conv1d.weight[:, 0],
            activation="silu",
            state=self.conv_state,
            state_out=self.conv_state,
        )
        q, k, v = attnkit.split_qkv(
            mixed.flatten(0, 1), layer.key_dim, layer.key_dim, layer.value_dim
        )

        def by_head(rows: torch.Tensor, size: int) -> torch.Tensor:
            return rows.view(batch, tokens, -1, size).transpose(1, 2)

        out = torch.empty_like(v)
        attnkit.linear_attention(
            by_head(q, layer.head_k_dim),
            by_head(k, layer.head_k_dim),
            by_head(v, layer.head_v_dim),
            log_decay=by_head(log_decay, 1),
            beta=beta.transpose(1, 2),
            normalize_qk=True,
            state=self.state,
            state_out=self.state,
            out=by_head(out, layer.head_v_dim),
        )
        z = attnkit.gemm(x, self.z_weight)
        normed = layer.norm(out.view(-1, layer.head_v_dim), z.view(-1, layer.head_v_dim))
        result: torch.Tensor = attnkit.gemm(normed.view(batch, tokens, -1), self.out_weight)
        return result


def small_random_layer() -> Any:
    """A layer whose gates range from nearly keeping the state to nearly dropping it."""
    config = Qwen3NextConfig(
        hidden_size=96,
        num_hidden_layers=1,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        linear_key_head_dim=32,
        linear_value_head_dim=24,
    )
    layer: Any = Qwen3NextGatedDeltaNet(config, layer_idx=0)
    layer.A_log.copy_(torch.linspace(-5, 1, layer.num_v_heads))
    layer.norm.weight.uniform_(0.5, 1.5)
    return layer


def main() -> int:
    """Returns 1 if the block differs from transformers' layer."""
    torch.manual_seed(0)
    with torch.no_grad():
        layer = small_random_layer()
        x = torch.randn(BATCH, PROMPT + STEPS, layer.hidden_size)
        expected = layer(x)
        block = GatedDeltaBlock(layer, BATCH)
        parts = torch.split(x, [PROMPT] + [1] * STEPS, dim=1)
        ours = torch.cat([block(part) for part in parts], dim=1)

    errors = (ours - expected).abs() / expected.abs().max()
    print(f"prefill of {PROMPT} tokens: error {errors[:, :PROMPT].max():.1e}")
    print(f"{STEPS} single steps: error {errors[:, PROMPT:].max():.1e}")
    return 0 if errors.max() <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
