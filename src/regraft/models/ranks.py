"""Lets the processes of a step communicate. A single process is one rank, and runs the same code."""

import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from regraft.base.errors import InputError
from regraft.models.hardware import CPU, gpus_in_sight, require_device

Value = TypeVar("Value")

TIMEOUT = timedelta(hours=12)
"""A rank may wait long for another that saves or decodes. A failed rank is noticed by torchrun, not by this."""


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1
    group: Any = None
    """This process group runs on the CPU, and carries whatever is not a tensor on the device."""

    @property
    def is_first(self) -> bool:
        """Tell whether this is rank 0, which writes the files."""
        return self.rank == 0

    @property
    def shard(self) -> slice:
        """Return this rank's slice of any sequence. Each item belongs to exactly one rank."""
        return slice(self.rank, None, self.count)

    def sum(self, *values: float) -> list[float]:
        """Sum each of the values over all ranks."""
        totals = torch.tensor(values, dtype=torch.float64)
        if self.count > 1:
            dist.all_reduce(totals, group=self.group)
        return totals.tolist()

    def sum_on_device(self, values: torch.Tensor) -> torch.Tensor:
        """All-reduce a tensor in place, without waiting for a GPU."""
        if self.count > 1:
            dist.all_reduce(values)
        return values

    def gather(self, value: Value) -> list[Value]:
        """Return every rank's value, in the order of the ranks."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, group=self.group)
        return values

    def broadcast(self, value: Value) -> Value:
        """Return the first rank's value."""
        return self.gather(value)[0]

    def barrier(self) -> None:
        """Wait until every rank has come here."""
        self.sum(0)


def join_ranks(on_cpu: bool = False) -> Ranks:
    """Join the ranks that torchrun has started for regraft, or else return this process as the only rank."""
    if not os.environ.get("REGRAFT_RANKS"):
        return Ranks(CPU if on_cpu else require_device())
    if (count := int(os.environ["WORLD_SIZE"])) != int(os.environ["REGRAFT_RANKS"]):
        raise InputError(f"{count} ranks were started for {os.environ['REGRAFT_RANKS']}. Check the job's resources.")
    if not on_cpu and 0 < (available := gpus_in_sight()) < (wanted := int(os.environ["LOCAL_WORLD_SIZE"])):
        raise InputError(f"train.devices={wanted}, but this node gives the job {available} GPUs. Lower it.")
    device = CPU if on_cpu else require_device(int(os.environ["LOCAL_RANK"]))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not dist.is_initialized():  # a step may train several models
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=TIMEOUT)
    return _joined(device)


def wait_for_all_ranks() -> None:
    """Wait until every rank has come here, and its GPU has done its work. Only then may any rank exit.

    NCCL only queues a collective. A rank that ends before it has run leaves the others without its part.
    """
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    if dist.is_initialized():
        _joined(CPU).barrier()


def _joined(device: torch.device) -> Ranks:
    return Ranks(device, dist.get_rank(), dist.get_world_size(), dist.new_group(backend="gloo", timeout=TIMEOUT))
