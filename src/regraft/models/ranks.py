"""The processes that share a step. A single process is one rank, and needs no other code."""

import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from regraft.base.errors import InputError
from regraft.models.hardware import choose_device

Value = TypeVar("Value")

PATIENCE = timedelta(hours=12)
"""A rank may wait long for another that saves or decodes. One that fails is noticed by other means."""


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1
    group: Any = None
    """Carries all but the gradients, on the CPU."""

    @property
    def is_first(self) -> bool:
        """This rank writes the files."""
        return self.rank == 0

    @property
    def share(self) -> slice:
        """Of any sequence, of which each item goes to exactly one rank."""
        return slice(self.rank, None, self.count)

    def sum(self, *values: float) -> list[float]:
        totals = torch.tensor(values, dtype=torch.float64)
        if self.count > 1:
            dist.all_reduce(totals, group=self.group)
        return totals.tolist()

    def sum_on_device(self, values: torch.Tensor) -> torch.Tensor:
        """In place, and without waiting for a GPU."""
        if self.count > 1:
            dist.all_reduce(values)
        return values

    def gather(self, value: Value) -> list[Value]:
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, group=self.group)
        return values


def join() -> Ranks:
    """The ranks that torchrun has started for regraft, or else this process alone."""
    device = choose_device()
    if not os.environ.get("REGRAFT_RANKS"):
        return Ranks(device)
    if (count := int(os.environ["WORLD_SIZE"])) != int(os.environ["REGRAFT_RANKS"]):
        raise InputError(f"{count} ranks were started for {os.environ['REGRAFT_RANKS']}. Check the job's resources.")
    if device.type == "cuda":
        if (wanted := int(os.environ["LOCAL_WORLD_SIZE"])) > (found := torch.cuda.device_count()):
            raise InputError(f"train.devices={wanted}, but this node gives the job {found} GPUs. Lower it.")
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    return Ranks(device, dist.get_rank(), count, dist.new_group(backend="gloo", timeout=PATIENCE))
