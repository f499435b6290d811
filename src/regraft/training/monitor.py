"""Shows how a training goes, and keeps its history: in `Progress`, as JSON Lines, and for TensorBoard."""

import json
import logging
import time
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any

from regraft.base.logs import PROGRESS, bar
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

log = logging.getLogger(__name__)


class Monitor:
    def __init__(
        self, progress: Progress, total: int, cfg: LoopConfig, start: DevFigures, folder: Path | None, unit: str
    ) -> None:
        """Rewrite the logs in `folder` from the history, which ends at the checkpoint. Only the first rank has one."""
        self.progress, self.total, self.log_steps, self.folder = progress, total, cfg.log_steps, folder
        self.start, self.unit = start, unit
        if total and not progress.step:
            log.info("before the first update, %s", describe(start))
        self.bar = bar("train", total, "updates", progress.step, shown=folder is not None)
        self.first_step, self.first_pairs, self.first_seconds = progress.step, progress.pairs, progress.seconds
        self.started = time.monotonic()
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
        progress, elapsed = self.progress, self._update_clock()
        self.bar.update()
        if update.skipped:
            level = logging.INFO if update.skipped == NOT_FINITE else PROGRESS
            log.log(level, "update %d skipped: %s", progress.step, update.skipped)
            self._record(SkipEntry(step=progress.step, skipped=update.skipped))
            return
        self.unlogged_losses.append(update.loss)
        loss = fmean(self.unlogged_losses)
        status = f"loss {loss:.3f}, {(progress.pairs - self.first_pairs) / elapsed:.1f} {self.unit}/s"
        self.bar.set_postfix_str(status, refresh=False)
        if progress.step % self.log_steps == 0 or progress.step == self.total:
            left = timedelta(seconds=round(elapsed * (self.total - progress.step) / (progress.step - self.first_step)))
            log.log(PROGRESS, "update %d/%d, %s, %s left", progress.step, self.total, status, left)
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
        self._update_clock()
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
        """Bring `progress.seconds` up to date, and return the seconds since this process began to train."""
        elapsed = time.monotonic() - self.started
        self.progress.seconds = self.first_seconds + elapsed
        return elapsed
