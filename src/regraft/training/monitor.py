"""Shows how a training goes, and keeps its history: in `Progress`, as JSON Lines, and for TensorBoard."""

import json
import logging
import math
import time
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any

from regraft.base.logs import PROGRESS, bar, in_words
from regraft.base.records import RecordFile
from regraft.base.step_folder import POSITION
from regraft.base.storage import remove, write_text
from regraft.config.shared_schema import LoopConfig
from regraft.training.progress import (
    HistoryEntry,
    LossEntry,
    Progress,
    SkipEntry,
    ValidationEntry,
    describe,
    ranking_key,
)
from regraft.training.stats import DevFigures
from regraft.training.updater import NOT_FINITE, Update

JOURNAL: RecordFile[HistoryEntry] = RecordFile("log.jsonl")
PLOTTED = ("loss", "dev_loss", "dev_chrf", "lr")
FORECAST_SECONDS = 20
"""After training for so long, or for a tenth of its updates, a run says when it will end."""

log = logging.getLogger(__name__)


class Forecast:
    """Estimates the time that is left, from this process's updates and its latest validation."""

    def __init__(self, total: int, validate_steps: int, validation_seconds: float, length_keys: str) -> None:
        """The user changes the training's length with `length_keys`."""
        self.total, self.validate_steps, self.validation_seconds = total, validate_steps, validation_seconds
        self.length_keys, self.is_told = length_keys, False
        self.updates, self.update_seconds = 0, 0.0

    def updated(self, step: int, seconds: float) -> float:
        """Return the seconds that are left after update `step`, which took `seconds`."""
        self.updates += 1
        # The first update is slower than the others, and counts only until there is a second.
        self.update_seconds = seconds + (self.update_seconds if self.updates > 2 else 0)
        validations = math.ceil(self.total / self.validate_steps) - (step - 1) // self.validate_steps
        left = (self.total - step) * self.update_seconds / max(1, self.updates - 1)
        left += validations * self.validation_seconds
        is_known = 10 * self.updates >= self.total or (self.updates > 3 and self.update_seconds >= FORECAST_SECONDS)
        if is_known and not self.is_told and self.updates >= min(2, self.total):
            self.is_told = True
            log.info("the training will end in about %s. For more or less, set %s.", in_words(left), self.length_keys)
        return left


class Monitor:
    def __init__(
        self, progress: Progress, forecast: Forecast, cfg: LoopConfig, start: DevFigures, folder: Path | None, unit: str
    ) -> None:
        """Rewrite the logs in `folder` from the history, which ends at the checkpoint. Only the first rank has one."""
        self.progress, self.total, self.log_steps, self.folder = progress, forecast.total, cfg.log_steps, folder
        self.forecast, self.start, self.unit = forecast, start, unit
        if self.total and not progress.step:
            log.info("before the first update, %s", describe(start))
        self.bar = bar("train", self.total, "updates", progress.step, shown=folder is not None, estimates=False)
        self.first_pairs, self.first_seconds, self.last_read = progress.pairs, progress.seconds, time.monotonic()
        self.unlogged_losses: list[float] = []
        self.tensorboard: Any = None
        if folder:
            write_text(folder / JOURNAL, "")
            if cfg.tensorboard:
                from torch.utils.tensorboard import SummaryWriter  # an optional dependency

                remove(folder / "tensorboard")
                self.tensorboard = SummaryWriter(str(folder / "tensorboard"), flush_secs=10)
            self._write(progress.history)

    def close(self) -> None:
        self.bar.close()
        if self.tensorboard:
            self.tensorboard.close()

    def updated(self, update: Update) -> None:
        progress = self.progress
        left = timedelta(seconds=round(self.forecast.updated(progress.step, self._update_clock())))
        if update.skipped:
            self.bar.update()
            level = logging.INFO if update.skipped == NOT_FINITE else PROGRESS
            log.log(level, "update %d skipped: %s", progress.step, update.skipped)
            self._record(SkipEntry(step=progress.step, skipped=update.skipped))
            return
        self.unlogged_losses.append(update.loss)
        loss = fmean(self.unlogged_losses)
        speed = (progress.pairs - self.first_pairs) / (progress.seconds - self.first_seconds)
        status = f"loss {loss:.3f}, {speed:.1f} {self.unit}/s, {left} left"
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update()
        if progress.step % self.log_steps == 0 or progress.step == self.total:
            log.log(PROGRESS, "update %d/%d, %s", progress.step, self.total, status)
            entry = LossEntry(
                step=progress.step,
                loss=loss,
                lr=update.rate,
                pairs=progress.pairs,
                tokens=progress.tokens,
                seconds=round(progress.seconds, 2),
            )
            self._record(entry)
            self.unlogged_losses.clear()

    def validated(self, figures: DevFigures) -> None:
        self.forecast.validation_seconds = self._update_clock()
        entry: ValidationEntry = {"step": self.progress.step, **figures}
        self._record(entry)
        is_best = self.progress.best_step == self.progress.step and ranking_key(figures) < ranking_key(self.start)
        log.info("update %d/%d, %s%s", self.progress.step, self.total, describe(figures), " (best)" if is_best else "")

    def _record(self, entry: HistoryEntry) -> None:
        self.progress.history.append(entry)
        self._write([entry])

    def _write(self, entries: list[HistoryEntry]) -> None:
        if not self.folder:
            return
        POSITION.write(self.folder, {"done": self.progress.step, "total": self.total})
        with (self.folder / JOURNAL).open("a") as file:
            file.writelines(json.dumps(JOURNAL.stamped(entry)) + "\n" for entry in entries)
        if self.tensorboard:
            for entry in entries:
                for name, value in entry.items():
                    if name in PLOTTED:
                        self.tensorboard.add_scalar(name, value, entry["step"])

    def _update_clock(self) -> float:
        """Bring `progress.seconds` up to date, and return the seconds since the last call."""
        before, self.last_read = self.last_read, time.monotonic()
        self.progress.seconds += self.last_read - before
        return self.last_read - before
