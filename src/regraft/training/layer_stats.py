"""Statistics of each layer's weights, activations and gradients in one update."""

import math
from collections import defaultdict
from functools import partial
from typing import Any

import torch

from regraft.base.records import Record
from regraft.models.io import Model


class LayerWatch:
    """Sees the activations of this rank's share from its start until `close`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.moments: dict[str, list[torch.Tensor]] = defaultdict(list)
        self.hooks = [
            module.register_forward_hook(partial(self._saw, name))
            for name, module in model.named_modules()
            if list(module.parameters(recurse=False))
        ]

    def close(self) -> Record:
        """Call it while the gradients are there."""
        for hook in self.hooks:
            hook.remove()
        weights = dict(self.model.named_parameters())
        return {
            "weights": {name: _described([_moments(weight)]) for name, weight in weights.items()},
            "gradients": {
                name: _described([_moments(own.grad)]) for name, own in weights.items() if own.grad is not None
            },
            "activations": {name: _described(moments) for name, moments in self.moments.items()},
        }

    def _saw(self, name: str, _: Any, __: Any, output: torch.Tensor) -> None:
        self.moments[name].append(_moments(output))


def show(module: torch.nn.Module, output: torch.Tensor) -> torch.Tensor:
    """Let a watch see what was computed in place of calling `module`."""
    for hook in module._forward_hooks.values():
        hook(module, (), output)
    return output


@torch.no_grad()
def _moments(values: torch.Tensor) -> torch.Tensor:
    """The count, the sum, the sum of squares and the largest size."""
    norms = [torch.linalg.vector_norm(values, order, dtype=torch.float32) for order in (2, math.inf)]
    found = torch.stack([values.sum(dtype=torch.float32), *norms]).double().cpu()
    return torch.tensor([values.numel(), found[0], found[1] ** 2, found[2]], dtype=torch.float64)


def _described(moments: list[torch.Tensor]) -> Record:
    count, total, squares, _ = torch.stack(moments).sum(dim=0).tolist()
    mean, largest = total / count, torch.stack(moments)[:, 3].max().item()
    found = {"mean": mean, "std": math.sqrt(max(0.0, squares / count - mean**2)), "largest": largest}
    return {name: float(f"{value:.5g}") if math.isfinite(largest) else None for name, value in found.items()}
