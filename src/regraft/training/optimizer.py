"""AdamW with a learning rate for each tensor, and the schedule."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

import torch
from torch.nn.utils import get_total_norm

from regraft.config.schema import TrainConfig

SMALLEST_SCALE = 1e-3
"""Lets a tensor of zeros move."""
ADAPTER_FACTOR = 10
"""Adapters want a higher rate than whole layers."""


def adamw(
    model: torch.nn.Module, weight_decay: float, relative: bool, undecayed: Container[torch.Tensor] = ()
) -> torch.optim.AdamW:
    """A `relative` rate follows each tensor's size, for models in which no single rate suits them all."""
    groups, weights = defaultdict(list), dict(model.named_parameters())
    for name, weight in weights.items():
        if not weight.requires_grad:
            continue
        # The second half of an adapter starts at zero, so it goes by the layer that it adapts.
        layer, adapts, _ = name.partition(".lora_B.")
        scale = _size(weights[f"{layer}.base_layer.weight"] if adapts else weight) if relative else 1.0
        scale *= ADAPTER_FACTOR if adapts or (".lora_A." in name and not relative) else 1
        # AdamW multiplies the decay by the group's rate, so the scale is taken out again.
        groups[scale, weight_decay / scale if weight.ndim > 1 and weight not in undecayed else 0.0].append(weight)
    settings = [{"params": own, "scale": scale, "weight_decay": decay} for (scale, decay), own in groups.items()]
    return torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)


def _size(weight: torch.Tensor) -> float:
    return max(weight.detach().double().square().mean().sqrt().float().item(), SMALLEST_SCALE)


def default_rate(relative: bool, width: int) -> float:
    """Under Adam, the best absolute rate falls with a model's width."""
    return 0.01 if relative else 0.1 / width


def step(optimizer: Any, loss: torch.Tensor, rate: float, clip_norm: float | None) -> torch.Tensor:
    """Clip and update in one pass. Returns 1 where it did neither, as the loss or a gradient was not finite."""
    for group in optimizer.param_groups:
        group["lr"] = rate * group["scale"]
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    norm = get_total_norm([weight.grad for weight in weights if weight.grad is not None])
    # The fused kernel takes both from these attributes, as it does from a GradScaler.
    optimizer.found_inf = failed = (loss + norm).isfinite().logical_not().float()
    optimizer.grad_scale = (norm / clip_norm).clamp(min=1) if clip_norm else None
    optimizer.step()
    return failed


def schedule(cfg: TrainConfig, done: int, total: int) -> float:
    """The share of the peak rate for the update after `done` others: a linear rise, a plateau, and a linear fall."""
    rise = (done + 1) / max(1, min(cfg.warmup_steps, total // 2))
    fall = (total - done) / max(1, cfg.decay_share * total)
    return min(rise, 1.0, fall)
