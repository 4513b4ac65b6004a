"""Speculative decoding on a gated-delta block: drafts, rejects, resumes, and equals plain decoding.

A recurrent state cannot be cut short as a KV cache can. So the call that verifies a draft saves the
state after each token, and decoding resumes from the slot of the last one that was accepted.
The model is one block with random weights, and the drafter is the same with noise added.

    python examples/speculative_decoding.py
"""

import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import attnkit

Floats = NDArray[np.float32]

VOCABULARY, HEADS, HEAD_SIZE, TAPS = 64, 4, 16, 4
WIDTH = HEADS * HEAD_SIZE
PROMPT, NEW_TOKENS, DRAFT = 20, 60, 4
TEMPERATURE = 0.05
SLOTS = DRAFT + 1  # for the token that is already certain, and for each drafted one


class Model:
    """An embedding, a gated-delta block and a head, with a pool of each kind of state."""

    def __init__(self, noise: float = 0) -> None:
        values, errors = np.random.default_rng(0), np.random.default_rng(1)

        def random(*shape: int) -> Floats:
            exact = values.standard_normal(shape, np.float32)
            return exact + np.float32(noise) * errors.standard_normal(shape, np.float32)

        def layer(outputs: int) -> attnkit.PackedWeights:
            # Packed weights give a token the same bits in a batch of any size.
            return attnkit.pack_weights(random(WIDTH, outputs) * np.float32(WIDTH**-0.5))

        self.embedding, self.taps = random(VOCABULARY, WIDTH), random(3 * WIDTH, TAPS)
        self.qkv, self.beta, self.decay = layer(3 * WIDTH), layer(HEADS), layer(HEADS)
        self.head = layer(VOCABULARY)
        self.windows = np.zeros((SLOTS, TAPS - 1, 3 * WIDTH), np.float32)
        self.states = np.zeros((SLOTS, HEADS, HEAD_SIZE, HEAD_SIZE), np.float32)

    def logits(self, tokens: Sequence[int], start: int, saves: Sequence[int] | None) -> Floats:
        """Continues from slot `start`, which is updated in place unless `saves` names others."""
        x = self.embedding[np.array([tokens])]
        save_slots = None if saves is None else [saves]
        mixed, _ = attnkit.causal_conv(
            attnkit.gemm(x, self.qkv),
            self.taps,
            activation="silu",
            state=self.windows,
            state_out=self.windows,
            state_slots=[start],
            save_slots=save_slots,
        )
        q, k, v = mixed.reshape(1, -1, 3, HEADS, HEAD_SIZE).transpose(2, 0, 3, 1, 4)
        log_decay = attnkit.gemm(x, self.decay, epilogue=["softplus", ("mul", -0.1)])
        out, _ = attnkit.linear_attention(
            q,
            k,
            v,
            log_decay=log_decay.swapaxes(1, 2)[..., None],
            beta=attnkit.gemm(x, self.beta, epilogue=["sigmoid"]).swapaxes(1, 2),
            normalize_qk=True,
            state=self.states,
            state_out=self.states,
            state_slots=[start],
            save_slots=save_slots,
        )
        logits: Floats = attnkit.gemm(out.swapaxes(1, 2).reshape(-1, WIDTH), self.head)
        return logits


def sample(logits: Floats, position: int) -> int:
    """Draws a token. The noise depends on the position alone, so the drafter can share it."""
    noise = np.random.default_rng(position).gumbel(size=VOCABULARY)
    return int((logits + TEMPERATURE * noise).argmax())


def decode_plainly(prompt: list[int]) -> Floats:
    """Returns the logits that chose each new token."""
    model = Model()
    logits = [model.logits(prompt, 0, None)[-1]]
    while len(logits) < NEW_TOKENS:
        logits.append(model.logits([sample(logits[-1], len(logits))], 0, None)[0])
    return np.array(logits)


def decode_with_drafts(prompt: list[int]) -> tuple[Floats, list[int]]:
    """Returns the same logits, and how many tokens of each draft were accepted."""
    model, drafter = Model(), Model(noise=0.1)
    last_only = [-1] * (len(prompt) - 1) + [0]
    drafter.logits(prompt, -1, last_only)
    logits = [model.logits(prompt, -1, last_only)[-1]]
    slot, accepted = 0, []
    while len(logits) < NEW_TOKENS:
        # The first token is certain, so its state may replace the one that it starts from.
        saves = [(slot + i) % SLOTS for i in range(SLOTS)]
        position = len(logits)
        tokens = [sample(logits[-1], position)]
        for start, save in zip([slot, *saves[:-1]], saves, strict=True):
            guess = drafter.logits(tokens[-1:], start, [save])[0]
            tokens.append(sample(guess, position + len(tokens)))

        verified = model.logits(tokens[:SLOTS], slot, saves)
        kept = 0
        while kept < DRAFT and sample(verified[kept], position + kept + 1) == tokens[kept + 1]:
            kept += 1
        logits.extend(verified[: kept + 1])
        accepted.append(kept)
        slot = saves[kept]  # all that rolling both models back takes
    return np.array(logits[:NEW_TOKENS]), accepted


def main() -> int:
    """Returns 1 if a logit differs in any bit, or if no draft was both begun and cut short."""
    prompt = np.random.default_rng(2).integers(VOCABULARY, size=PROMPT).tolist()
    logits, accepted = decode_with_drafts(prompt)
    is_same = np.array_equal(logits, decode_plainly(prompt))
    print(f"{NEW_TOKENS} tokens in {len(accepted)} rounds; accepted of {DRAFT}: {accepted}")
    print("the logits", "equal" if is_same else "DIFFER from", "those of plain decoding")
    return 0 if is_same and any(0 < kept < DRAFT for kept in accepted) else 1


if __name__ == "__main__":
    sys.exit(main())
