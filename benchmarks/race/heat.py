"""Tells a peer what to train and how much time is left. It needs no library, so Eole's environment can import it."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

CLOCK, SNAPSHOTS, DEV_LOSS = "clock", "snapshots", "dev_loss"
"""In a heat's folder: the seconds since its start, a model for some of those, and the last model's loss."""
WARM_UP_SHARE = 0.05
PAIRS_FOR_LOSS = 300


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


class Heat(NamedTuple):
    """One timed training."""

    folder: Path
    texts: Path
    """This folder has `train.source`, `train.target`, `dev.source` and `dev.target`, with a sentence on each line."""
    parent: str
    prefix: str
    precision: str
    rate: float
    batch: int
    seconds: float
    marks: list[float]
    """A snapshot is due at each of these seconds."""

    @classmethod
    def from_command_line(cls) -> "Heat":
        folder, texts, *rest = json.loads(sys.argv[1])
        return cls(Path(folder), Path(texts), *rest)


class Pace:
    """Schedules a training by the clock, so that the rate reaches zero when the time is up."""

    def __init__(self, heat: Heat) -> None:
        self.heat, self._marks = heat, list(heat.marks)
        self._first_update = self.now()

    def now(self) -> float:
        return float((self.heat.folder / CLOCK).read_text())

    def is_over(self) -> bool:
        return self.now() >= self.heat.seconds

    def share_of_rate(self, _: int) -> float:
        done = (self.now() - self._first_update) / (self.heat.seconds - self._first_update)
        return max(0.0, min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE)))

    def due_snapshot(self) -> Path | None:
        """Return where to save the model, if a mark has passed since the last call."""
        now, before = self.now(), len(self._marks)
        self._marks = [mark for mark in self._marks if mark > now]
        return self.heat.folder / SNAPSHOTS / f"{now:.0f}" if len(self._marks) < before else None
