"""Shows how a training goes, and keeps its history: in `Progress`, as JSON Lines, and for TensorBoard."""

import json
import logging
import time
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from regraft.base.logs import PROGRESS, bar
from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import POSITION
from regraft.base.storage import remove, write_text
from regraft.config.schema import TrainConfig
from regraft.training.progress import Progress
from regraft.training.trainer import NOT_FINITE, Update

JOURNAL: RecordFile[Record] = RecordFile("log.jsonl")

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, progress: Progress, total: int, cfg: TrainConfig, folder: Path | None) -> None:
        """Only the first rank has a `folder`. Its files start again from the history, which a resume has cut back."""
        self.progress, self.total, self.log_steps, self.folder = progress, total, cfg.log_steps, folder
        self.bar = bar("train", total, "updates", progress.step, shown=folder is not None)
        self.first_step, self.first_pairs, self.first_seconds = progress.step, progress.pairs, progress.seconds
        self.started = time.monotonic()
        self.losses: list[float] = []
        self.board: Any = None
        if folder:
            write_text(folder / JOURNAL, "")
            if cfg.tensorboard:
                from torch.utils.tensorboard import SummaryWriter  # an extra

                remove(folder / "tensorboard")
                self.board = SummaryWriter(str(folder / "tensorboard"), flush_secs=10)
            self._write(progress.history)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()
        if self.board:
            self.board.close()

    def updated(self, update: Update) -> None:
        progress, elapsed = self.progress, self._elapsed()
        self.bar.update()
        if update.skipped:
            log.log(
                logging.INFO if update.skipped == NOT_FINITE else PROGRESS,
                "update %d skipped: %s",
                progress.step,
                update.skipped,
            )
            self._record(skipped=update.skipped)
            return
        self.losses.append(update.loss)
        status = f"loss {fmean(self.losses):.3f}, {(progress.pairs - self.first_pairs) / elapsed:.1f} pairs/s"
        self.bar.set_postfix_str(status, refresh=False)
        if progress.step % self.log_steps == 0 or progress.step == self.total:
            left = timedelta(seconds=round(elapsed * (self.total - progress.step) / (progress.step - self.first_step)))
            log.log(PROGRESS, "update %d/%d, %s, %s left", progress.step, self.total, status, left)
            self._record(
                loss=fmean(self.losses),
                lr=update.rate,
                pairs=progress.pairs,
                tokens=progress.tokens,
                seconds=round(progress.seconds, 2),
            )
            self.losses.clear()

    def validated(self, figures: Record) -> None:
        self._elapsed()
        self._record(**figures)
        chrf = f", chrF {figures['dev_chrf']:.1f}" if "dev_chrf" in figures else ""
        best = " (best)" if self.progress.best_step == self.progress.step else ""
        log.info("update %d/%d, dev loss %.3f%s%s", self.progress.step, self.total, figures["dev_loss"], chrf, best)

    def _record(self, **values: Any) -> None:
        self.progress.history.append(entry := {"step": self.progress.step} | values)
        self._write([entry])

    def _write(self, entries: list[Record]) -> None:
        if not self.folder:
            return
        POSITION.write(self.folder, {"done": self.progress.step, "total": self.total})
        with (self.folder / JOURNAL).open("a") as file:
            file.writelines(json.dumps(JOURNAL.stamped(entry)) + "\n" for entry in entries)
        for entry in entries if self.board else ():
            for name in entry.keys() & {"loss", "dev_loss", "dev_chrf", "lr"}:
                self.board.add_scalar(name, entry[name], entry["step"])

    def _elapsed(self) -> float:
        elapsed = time.monotonic() - self.started
        self.progress.seconds = self.first_seconds + elapsed
        return elapsed
