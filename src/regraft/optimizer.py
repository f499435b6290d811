"""AdamW with a learning rate for each tensor, and the schedule."""

from collections.abc import Iterable

import torch

from regraft.schema import TrainConfig

SMALLEST_SCALE = 1e-3
"""Lets a tensor of zeros move."""


def adamw(weights: Iterable[torch.Tensor], weight_decay: float, relative: bool) -> torch.optim.AdamW:
    """A `relative` rate follows each tensor's size, for models in which no single rate suits them all."""
    groups = []
    for weight in weights:
        scale = max(weight.detach().double().square().mean().sqrt().float().item(), SMALLEST_SCALE) if relative else 1.0
        # AdamW multiplies the decay by the group's rate, so the scale is taken out again.
        decay = weight_decay / scale if weight.ndim > 1 else 0.0
        groups.append({"params": [weight], "scale": scale, "weight_decay": decay})
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


def default_rate(relative: bool, width: int) -> float:
    """Under Adam, the best absolute rate falls with a model's width."""
    return 0.01 if relative else 0.1 / width


def set_learning_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate * group["scale"]


def schedule(cfg: TrainConfig, done: int, total: int) -> float:
    """The share of the peak rate for the update after `done` others: a linear rise, a plateau, and a linear fall."""
    rise = (done + 1) / max(1, min(cfg.warmup_steps, total // 2))
    fall = (total - done) / max(1, cfg.decay_share * total)
    return min(rise, 1.0, fall)
