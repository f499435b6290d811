"""Tunes a peer's rate and batch in short trials, and then runs it for the whole time."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from heat import DEV_LOSS, SNAPSHOTS, Heat
from stopwatch import run_timed

from regraft.base.storage import remove

RATE_RATIO, BATCH_RATIO = 3, 2
RATE_EXPONENT, BATCH_EXPONENT = -0.32, 0.4
"""The best rate and batch follow these powers of a training's length (Bjorck et al., 2024; Bergsma et al., 2025)."""


class Setting(NamedTuple):
    rate: float
    batch: int

    def for_longer(self, times: float) -> "Setting":
        """A trial favours a rate too high and a batch too small for a training that is so many `times` as long."""
        return Setting(self.rate * times**RATE_EXPONENT, round(self.batch * times**BATCH_EXPONENT))


class Peer(NamedTuple):
    python: str
    script: str
    precision: str
    first: Setting
    """The tuning starts here."""
    parent: str = ""
    prefix: str = ""
    largest_batch: int | None = None
    """A larger one would not fit into the memory."""

    def fitting(self, setting: Setting) -> Setting:
        return setting._replace(batch=min(setting.batch, self.largest_batch or setting.batch))

    def run(self, setting: Setting, texts: Path, folder: Path, seconds: float, marks: list[float]) -> float:
        """Train into `folder`, unless that has been done, and return the dev loss at the end."""
        if not (folder / DEV_LOSS).exists():
            remove(folder)
            (folder / SNAPSHOTS).mkdir(parents=True)
            heat = Heat(folder, texts, self.parent, self.prefix, self.precision, *setting, seconds, marks)
            run_timed([self.python, str(Path(__file__).with_name(self.script)), json.dumps(heat, default=str)], folder)
        loss = float((folder / DEV_LOSS).read_text())
        return math.inf if math.isnan(loss) else loss

    def tune(self, texts: Path, folder: Path, seconds: float) -> dict[Setting, float]:
        """Return the dev loss of each trial. The best rate is found first, and then the best batch for it."""
        losses: dict[Setting, float] = {}

        def loss(setting: Setting) -> float:
            setting = self.fitting(setting)
            if setting not in losses:
                trial = folder / f"trial-{setting.rate:.2g}-{setting.batch}"
                losses[setting] = self.run(setting, texts, trial, seconds, [])
                print(f"rate {setting.rate:.2g}, batch {setting.batch}: dev loss {losses[setting]:.3f}", flush=True)
            return losses[setting]

        rate, batch = self.first
        rate *= RATE_RATIO ** _descend(lambda rung: loss(Setting(rate * RATE_RATIO**rung, batch)))
        _descend(lambda rung: loss(Setting(rate, math.ceil(batch * BATCH_RATIO**rung))))
        return losses


def _descend(loss: Callable[[int], float]) -> int:
    """Go up or down from rung 0, and return the first rung whose loss is no higher than that of both neighbours."""
    rung = 0
    for step in (1, -1):
        while loss(rung) > loss(rung + step):
            rung += step
    return rung
