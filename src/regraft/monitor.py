"""Shows how a training goes, and keeps its counts and its history."""

import logging
import time
from datetime import timedelta
from statistics import fmean
from typing import Self

from regraft.checkpoints import Progress
from regraft.logs import PROGRESS, bar

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, progress: Progress, total: int, log_steps: int) -> None:
        self.progress, self.total, self.log_steps = progress, total, log_steps
        self.bar = bar("train", total, "updates", progress.step)
        self.first_step, self.first_pairs, self.first_seconds = progress.step, progress.pairs, progress.seconds
        self.started = time.monotonic()
        self.losses: list[float] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def updated(self, loss: float, rate: float) -> None:
        progress, elapsed = self.progress, self._elapsed()
        self.losses.append(loss)
        status = f"loss {fmean(self.losses):.3f}, {(progress.pairs - self.first_pairs) / elapsed:.1f} pairs/s"
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update()
        if progress.step % self.log_steps == 0 or progress.step == self.total:
            left = timedelta(seconds=round(elapsed * (self.total - progress.step) / (progress.step - self.first_step)))
            log.log(PROGRESS, "update %d/%d, %s, %s left", progress.step, self.total, status, left)
            progress.history.append({"step": progress.step, "loss": fmean(self.losses), "lr": rate})
            self.losses.clear()

    def validated(self, loss: float) -> None:
        self._elapsed()
        best = " (best)" if self.progress.best_step == self.progress.step else ""
        log.info("update %d/%d, dev loss %.3f%s", self.progress.step, self.total, loss, best)

    def _elapsed(self) -> float:
        elapsed = time.monotonic() - self.started
        self.progress.seconds = self.first_seconds + elapsed
        return elapsed
