"""Builds AdamW with a learning rate for each tensor, and gives the rate's schedule."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

import torch
from torch.nn.utils import get_total_norm

from regraft.config.schema import TrainConfig

MIN_RMS = 1e-3
"""Without this floor, a relative rate could never move a tensor of zeros."""
ADAPTER_FACTOR = 10
"""Adapters need a higher rate than whole layers."""


def adamw(
    model: torch.nn.Module, weight_decay: float, relative: bool, undecayed: Container[torch.Tensor] = ()
) -> torch.optim.Optimizer:
    """Build the optimizer. A `relative` rate follows each tensor's RMS, for models in which no one rate suits all."""
    groups, parameters = defaultdict(list), dict(model.named_parameters())
    for name, parameter in parameters.items():
        if parameter.requires_grad:
            scale = _rate_scale(name, parameters, relative)
            # AdamW multiplies the decay by the group's rate, so the scale is taken out again.
            decay = weight_decay / scale if parameter.ndim > 1 and parameter not in undecayed else 0.0
            groups[scale, decay].append(parameter)
    settings = [{"params": group, "scale": scale, "weight_decay": decay} for (scale, decay), group in groups.items()]
    return torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)


def _rate_scale(name: str, parameters: dict[str, torch.nn.Parameter], relative: bool) -> float:
    """Return the factor by which one parameter's learning rate differs from the scheduled rate."""
    if not relative:
        return ADAPTER_FACTOR if ".lora_A." in name or ".lora_B." in name else 1.0
    if ".lora_B." in name:  # this matrix starts at zero, so it takes the RMS of the layer that it adapts
        layer = name.partition(".lora_B.")[0]
        return _rms(parameters[f"{layer}.base_layer.weight"]) * ADAPTER_FACTOR
    return _rms(parameters[name])


def _rms(parameter: torch.Tensor) -> float:
    return max(parameter.detach().double().square().mean().sqrt().float().item(), MIN_RMS)


def default_rate(relative: bool, width: int) -> float:
    """Return the default peak rate. Under Adam, the best absolute rate falls with a model's width."""
    return 0.01 if relative else 0.1 / width


def clip_and_step(optimizer: Any, loss: torch.Tensor, rate: float, clip_norm: float | None) -> torch.Tensor:
    """Clip and update in one pass, and return 0. If the loss or a gradient is not finite, skip both and return 1."""
    for group in optimizer.param_groups:
        group["lr"] = rate * group["scale"]
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    norm = get_total_norm([parameter.grad for parameter in parameters if parameter.grad is not None])
    failed = (loss + norm).isfinite().logical_not().float()
    # The fused kernel reads these two attributes, which a GradScaler would otherwise set.
    optimizer.found_inf = failed
    optimizer.grad_scale = (norm / clip_norm).clamp(min=1) if clip_norm else None
    optimizer.step()
    return failed


def schedule(cfg: TrainConfig, done: int, total: int) -> float:
    """Return the share of the peak rate after `done` updates: a linear warm-up, a plateau, and a linear decay."""
    warmup = (done + 1) / max(1, min(cfg.warmup_steps, total // 2))
    decay = (total - done) / max(1, cfg.decay_share * total)
    return min(warmup, 1.0, decay)
