"""Lets a contender train only during its turns. This needs only torch, so that Eole's environment can import it."""

import json
import os
import resource
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch


class Task(NamedTuple):
    folder: str
    """The folder has `model/`, and the ids of the pairs in `train.source` and `train.target`, a line for each."""
    batch_tokens: int
    pairs_per_update: int
    precision: str
    dropout: float
    updates: int
    """A turn has this many updates."""
    devices: int


class Turns:
    """A line on stdin starts a turn. Its figures go to the file that the second argument names."""

    def __init__(self) -> None:
        self.task = Task(*json.loads(sys.argv[1]))
        self.answer = Path(sys.argv[2])
        self.lengths: list[tuple[int, int]] = []
        self.done, self.started = 0, time.perf_counter()

    def updated(self, lengths: list[tuple[int, int]]) -> None:
        """Count an update, given the unpadded lengths of this rank's pairs. At the end of a turn, wait for the next."""
        self.lengths += lengths
        self.done += 1
        if self.done % self.task.updates:
            return
        on_gpu = torch.cuda.is_available()
        if on_gpu:
            torch.cuda.synchronize()
        peak = (
            torch.cuda.max_memory_allocated() if on_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        )
        figures: dict[str, Any] = {"seconds": time.perf_counter() - self.started, "lengths": self.lengths, "peak": peak}
        self._wait(figures)
        self.lengths, self.started = [], time.perf_counter()

    def _wait(self, figures: dict[str, Any]) -> None:
        dist, by_rank = torch.distributed, [figures]
        if dist.is_initialized():
            by_rank *= dist.get_world_size()
            dist.all_gather_object(by_rank, figures)
        if not dist.is_initialized() or dist.get_rank() == 0:
            draft = self.answer.with_suffix(".draft")
            draft.write_text(json.dumps(figures | {"lengths": [pair for rank in by_rank for pair in rank["lengths"]]}))
            draft.rename(self.answer)
            if not sys.stdin.readline():
                os._exit(0)
        if dist.is_initialized():
            dist.barrier()


def read_ids(folder: str, side: str) -> list[list[int]]:
    return [list(map(int, line.split())) for line in Path(folder, f"train.{side}").read_text().splitlines()]
