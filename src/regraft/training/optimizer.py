"""Builds AdamW with a learning rate for each tensor, and gives the rate's schedule."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim.adamw import adamw as adamw_step

from regraft.config.schema import USUAL_BETA1
from regraft.config.shared_schema import LoopConfig
from regraft.parents.families import family_of
from regraft.parents.family import Model
from regraft.training.shards import local, whole

ADAM: dict[str, Any] = {"beta2": 0.98, "eps": 1e-8, "amsgrad": False, "maximize": False}
MIN_RMS = 1e-3
"""Without this floor, a relative rate could never move a tensor of zeros."""
ADAPTER_FACTOR = 10
"""Adapters need a higher rate than whole layers."""
POOLED_ELEMENTS = 2**26
"""Tensors with different rates share a step until they have this many elements. Its changes take that much memory."""

Group = dict[str, Any]


class AdamW(torch.optim.Optimizer):
    """Runs torch's fused AdamW on this rank's rows. Each group has a `scale` for the rate, and a `weight_decay`."""

    def __init__(self, groups: list[Group], pools_groups: bool, beta1: float) -> None:
        super().__init__(groups, {})
        self.beta1 = beta1
        self.pools_groups = pools_groups
        """If so, many groups share a step. That takes fewer launches, but more passes over the memory."""

    @torch.no_grad()
    def step(self, rate: float, divisor: Tensor | None, failed: Tensor) -> None:  # type: ignore[override]
        """Update by the gradients divided by `divisor`, unless `failed` is 1. The host waits for neither tensor."""
        for groups in self._pools():
            members = [(parameter, group) for group in groups for parameter in _with_gradient(group)]
            parameters = [parameter for parameter, _ in members]
            values = [local(parameter) for parameter in parameters]
            fused_step = partial(self._fused_step, parameters, grad_scale=divisor, found_inf=failed)
            decay = max(group["weight_decay"] for group in groups)  # a group has either the one decay or none
            if len(groups) == 1:
                # The kernel multiplies the decay by the group's rate, so the scale is taken out again.
                fused_step(values, lr=rate * groups[0]["scale"], weight_decay=decay / groups[0]["scale"])
                continue
            # The kernel takes one rate, so it moves zeros, and those changes are then scaled for each tensor.
            changes = list(torch._foreach_mul(values, 0.0))
            fused_step(changes, lr=rate, weight_decay=0.0)
            torch._foreach_mul_(changes, [group["scale"] for _, group in members])
            if decayed := [local(parameter) for parameter, group in members if group["weight_decay"]]:
                torch._foreach_mul_(decayed, 1 - rate * decay * (1 - failed))
            torch._foreach_add_(values, changes)

    def _fused_step(self, parameters: list[Any], moved: list[Tensor], **settings: Any) -> None:
        """Advance the state of the `parameters` by their gradients, and apply the step to the tensors `moved`."""
        for parameter in parameters:
            self.state[parameter] = self.state[parameter] or new_state(parameter)
        gradients = [local(parameter.grad) for parameter in parameters]
        means, squares, steps = (
            [local(self.state[parameter][kind]) for parameter in parameters]
            for kind in ("exp_avg", "exp_avg_sq", "step")
        )
        adamw_step(moved, gradients, means, squares, [], steps, fused=True, beta1=self.beta1, **ADAM, **settings)

    def _pools(self) -> Iterator[list[Group]]:
        """Yield the groups that have gradients, in the lists that make one fused step."""
        pool: list[Group] = []
        elements = 0
        for group in filter(_with_gradient, self.param_groups):
            size = sum(local(parameter).numel() for parameter in group["params"])
            if pool and (not self.pools_groups or elements + size > POOLED_ELEMENTS):
                yield pool
                pool, elements = [], 0
            pool.append(group)
            elements += size
        if pool:
            yield pool


def _with_gradient(group: Group) -> list[Tensor]:
    return [parameter for parameter in group["params"] if parameter.grad is not None]


def new_state(parameter: Tensor) -> dict[str, Tensor]:
    """Return a parameter's state before its first update. The moments are sharded as the parameter is."""
    step = torch.zeros((), dtype=torch.float32, device=parameter.device)
    return {"step": step, "exp_avg": torch.zeros_like(parameter), "exp_avg_sq": torch.zeros_like(parameter)}


def adamw(
    model: torch.nn.Module,
    weight_decay: float,
    relative: bool,
    undecayed: Container[Tensor] = (),
    rate_factors: Mapping[Tensor, float] | None = None,
    beta1: float = USUAL_BETA1,
) -> AdamW:
    """Build the optimizer. A `relative` rate follows each tensor's RMS, for models in which no one rate suits all."""
    groups, parameters = defaultdict(list), dict(model.named_parameters())
    for name, parameter in parameters.items():
        if parameter.requires_grad:
            scale = _rate_scale(name, parameters, relative) * (rate_factors or {}).get(parameter, 1.0)
            decay = weight_decay if parameter.ndim > 1 and parameter not in undecayed else 0.0
            groups[scale, decay].append(parameter)
    settings = [{"params": group, "scale": scale, "weight_decay": decay} for (scale, decay), group in groups.items()]
    # Under relative rates each tensor is a group, and a GPU would mostly wait for the host to launch their steps.
    return AdamW(settings, pools_groups=relative and next(model.parameters()).is_cuda, beta1=beta1)


def _rate_scale(name: str, parameters: dict[str, torch.nn.Parameter], relative: bool) -> float:
    """Return the factor by which one parameter's learning rate differs from the scheduled rate."""
    if not relative:
        return ADAPTER_FACTOR if ".lora_A." in name or ".lora_B." in name else 1.0
    if ".lora_B." in name:  # this matrix starts at zero, so it takes the RMS of the layer that it adapts
        layer = name.partition(".lora_B.")[0]
        return _rms(parameters[f"{layer}.base_layer.weight"]) * ADAPTER_FACTOR
    return _rms(parameters[name])


def _rms(parameter: Tensor) -> float:
    return max(whole(parameter.detach()).double().square().mean().sqrt().float().item(), MIN_RMS)


def default_rate(model: Model, relative: bool) -> float:
    """Return the default peak rate. Under Adam, the best absolute rate falls with a model's width."""
    return (family_of(model).relative_lr or 0.01) if relative else 0.1 / int(model.config.hidden_size)


def clip_and_step(optimizer: AdamW, loss: Tensor, rate: float, clip_norm: float | None) -> Tensor:
    """Clip and update in one pass, and return 0. If the loss or a gradient is not finite, skip both and return 1."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    norm = whole(get_total_norm([parameter.grad for parameter in parameters if parameter.grad is not None]))
    failed = (loss + norm).isfinite().logical_not().float()
    optimizer.step(rate, (norm / clip_norm).clamp(min=1) if clip_norm else None, failed)
    return failed


def schedule(cfg: LoopConfig, done: int, total: int) -> float:
    """Return the share of the peak rate after `done` updates: a linear warm-up, a plateau, and a linear decay."""
    warmup = (done + 1) / max(1, min(cfg.warmup_steps, total // 2))
    decay = (total - done) / max(1, cfg.decay_share * total)
    return min(warmup, 1.0, decay)
