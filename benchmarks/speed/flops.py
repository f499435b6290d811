"""Counts the FLOPs that a training needs, and measures how many the machine can do."""

import time
from collections import Counter
from itertools import chain
from typing import Any

import torch
from numpy.typing import NDArray

from regraft.models.hardware import DTYPES, require_device
from regraft.models.io import Model
from regraft.training.fast.anatomy import Attention, read_stacks

FLOPS_PER_PRODUCT = 6
"""A multiply-add is two FLOPs, and the backward pass has two for each of the forward's."""


class UsefulFlops:
    """Counts the FLOPs of a model's matrix products, forward and backward, for the tokens that are not padding."""

    def __init__(self, model: Model) -> None:
        self.per_token = Counter({"target": model.get_output_embeddings().weight.numel()})
        self.per_query_and_key = Counter[tuple[str, str]]()
        for side, stack in zip(("source", "target"), read_stacks(model), strict=True):
            for _, sublayer in chain(*stack.layers):
                if not isinstance(sublayer, Attention):
                    self.per_token[side] += _weights(sublayer.up, sublayer.gate, sublayer.down)
                    continue
                key_side = "source" if sublayer.is_cross else side
                self.per_token[side] += _weights(sublayer.query, sublayer.out)
                self.per_token[key_side] += _weights(sublayer.key, sublayer.value)
                # A score and a weighted value for each key, of which a causal mask hides half.
                self.per_query_and_key[side, key_side] += sublayer.query.out_features * (
                    1 if key_side == "target" else 2
                )

    def __call__(self, lengths: NDArray[Any]) -> float:
        """`lengths` is [pairs, 2], with the source's length first."""
        tokens = dict(zip(("source", "target"), lengths.astype(float).T, strict=True))
        linear = sum(count * tokens[side].sum() for side, count in self.per_token.items())
        attention = sum(count * tokens[query] @ tokens[key] for (query, key), count in self.per_query_and_key.items())
        return float(FLOPS_PER_PRODUCT * (linear + attention))


class DecoderOnlyFlops:
    """Counts the same for a Llama. No way of training needs to compute the first token for each pair, or the last."""

    def __init__(self, model: Model) -> None:
        self.per_label = model.get_output_embeddings().weight.numel()
        self.per_token = sum(weight.numel() for weight in model.model.layers.parameters() if weight.ndim == 2)
        self.per_query_and_key = sum(layer.self_attn.q_proj.out_features for layer in model.model.layers)

    def __call__(self, lengths: NDArray[Any]) -> float:
        tokens, labels = lengths.sum(axis=1).astype(float) - 2, lengths[:, 1].sum(dtype=float)
        linear = self.per_token * tokens.sum() + self.per_label * labels
        return float(FLOPS_PER_PRODUCT * (linear + self.per_query_and_key * tokens @ tokens))


def _weights(*layers: Any) -> int:
    return sum(layer.weight.numel() for layer in layers if layer)


def matmul_flops(precision: str) -> float:
    """Measure for a second how many FLOP/s one device reaches on products of large square matrices."""
    device = require_device()
    size, wait = 8192 if device.type == "cuda" else 2048, torch.get_device_module(device).synchronize
    left, right, out = torch.randn(3, size, size, device=device).to(DTYPES.get(precision, torch.float32))
    torch.mm(left, right, out=out)
    wait()
    count, started = 0, time.perf_counter()
    while time.perf_counter() - started < 1:
        torch.mm(left, right, out=out)
        wait()
        count += 1
    return 2 * count * size**3 / (time.perf_counter() - started)
