"""AdamW with a learning rate for each tensor in proportion to its size, and the schedule."""

import torch

from regraft.schema import TrainConfig

SMALLEST_SCALE = 1e-3
"""Lets a tensor of zeros move."""


def scaled_adamw(model: torch.nn.Module, cfg: TrainConfig) -> torch.optim.AdamW:
    """T5's tensors differ in size by orders of magnitude, so that no single rate suits them all."""
    groups = []
    for weight in model.parameters():
        scale = max(weight.detach().double().square().mean().sqrt().float().item(), SMALLEST_SCALE)
        # AdamW multiplies the decay by the group's rate, so the scale is taken out again.
        decay = cfg.weight_decay / scale if weight.ndim > 1 else 0.0
        groups.append({"params": [weight], "scale": scale, "weight_decay": decay})
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


def set_learning_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate * group["scale"]


def learning_rate(cfg: TrainConfig, done: int, total: int) -> float:
    """For the update after `done` others: a linear rise, a plateau, and a linear fall."""
    rise = (done + 1) / max(1, min(cfg.warmup_steps, total // 2))
    fall = (total - done) / max(1, cfg.decay_share * total)
    return cfg.lr * min(rise, 1, fall)
