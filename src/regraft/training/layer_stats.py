"""Collects statistics of each layer's parameters, activations and gradients in one update."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, TypedDict

import torch

from regraft.models.ranks import Ranks
from regraft.training.shards import local


class TensorStats(TypedDict):
    """All three are None for a tensor that is not finite."""

    mean: float | None
    std: float | None
    largest: float | None
    """This is the largest absolute value."""


class LayerStats(TypedDict):
    weights: dict[str, TensorStats]
    gradients: dict[str, TensorStats]
    activations: dict[str, TensorStats]


class _Sums(NamedTuple):
    elements: int
    total: float
    squares: float
    largest: float


class LayerRecorder:
    """Records the activations of this rank's shard from its creation until `close`."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.model = model
        self.activations: dict[str, list[_Sums]] = defaultdict(list)
        self.hooks = [
            module.register_forward_hook(partial(self._record, name))
            for name, module in model.named_modules()
            if list(module.parameters(recurse=False))
        ]

    def close(self, sharded_over: Ranks | None = None) -> LayerStats:
        """Remove the hooks and return the statistics. Call this before the gradients are cleared.

        If the parameters are sharded, every rank must call this.
        """
        for hook in self.hooks:
            hook.remove()
        parameters = dict(self.model.named_parameters())
        gradients = {name: parameter.grad for name, parameter in parameters.items() if parameter.grad is not None}
        return {
            "weights": _describe_each(parameters, sharded_over),
            "gradients": _describe_each(gradients, sharded_over),
            "activations": {name: _describe(sums) for name, sums in self.activations.items()},
        }

    def _record(self, name: str, module: Any, inputs: Any, output: torch.Tensor) -> None:
        self.activations[name].append(_sums(output))


def run_forward_hooks(module: torch.nn.Module, output: torch.Tensor) -> torch.Tensor:
    """Pass an output that was computed without calling `module` to the module's hooks, and return it."""
    for hook in module._forward_hooks.values():
        hook(module, (), output)
    return output


def _describe_each(tensors: Mapping[str, torch.Tensor], sharded_over: Ranks | None) -> dict[str, TensorStats]:
    sums = {name: _sums(rows) for name, tensor in tensors.items() if (rows := local(tensor)).numel()}
    by_rank = sharded_over.gather(sums) if sharded_over else [sums]
    return {name: _describe([part[name] for part in by_rank if name in part]) for name in tensors}


@torch.no_grad()
def _sums(values: torch.Tensor) -> _Sums:
    norms = [torch.linalg.vector_norm(values, order, dtype=torch.float32) for order in (2, math.inf)]
    total, norm, largest = torch.stack([values.sum(dtype=torch.float32), *norms]).tolist()
    return _Sums(values.numel(), total, norm * norm, largest)


def _describe(parts: list[_Sums]) -> TensorStats:
    if not all(math.isfinite(part.largest) for part in parts):
        return {"mean": None, "std": None, "largest": None}
    elements = sum(part.elements for part in parts)
    mean = sum(part.total for part in parts) / elements
    variance = max(0.0, sum(part.squares for part in parts) / elements - mean**2)
    largest = max(part.largest for part in parts)
    return {"mean": _five_digits(mean), "std": _five_digits(math.sqrt(variance)), "largest": _five_digits(largest)}


def _five_digits(value: float) -> float:
    return float(f"{value:.5g}")
