"""The training loop. It knows a task only as an `Updater` and a function that measures the model on dev."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Generic, cast

import numpy as np
import torch

from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.records import RecordFile
from regraft.base.step_folder import CHECKPOINTS
from regraft.batches.batching import Integers, Updates
from regraft.models.ranks import Ranks
from regraft.training.checkpoints import Checkpoints
from regraft.training.data import validation_interval
from regraft.training.monitor import JOURNAL, Forecast, Monitor
from regraft.training.optimizer import schedule
from regraft.training.progress import Measure, StepLayerStats, describe, ranking_key
from regraft.training.selection import load_best
from regraft.training.stats import Selected, TrainingStats
from regraft.training.updater import Data, Update, Updater

MAX_FAILURES_IN_A_ROW = 5
LAYERS: RecordFile[dict[str, StepLayerStats]] = RecordFile("layers.json")

log = logging.getLogger(__name__)


class Loop(Generic[Data]):
    """Trains for `total` updates on every rank, continuing from the newest checkpoint in `folder`."""

    def __init__(
        self,
        trainer: Updater[Data],
        data: Data,
        updates: Updates,
        total: int,
        measure: Measure,
        folder: Path,
        unit: str = "pairs",
        length_keys: str = "train.epochs",
    ) -> None:
        """`unit` says in the log what a row of the data is, and `length_keys` how to ask for another `total`."""
        self.trainer, self.data, self.updates, self.total, self.measure = trainer, data, updates, total, measure
        self.cfg, self.ranks, self.folder = trainer.cfg, trainer.ranks, folder
        self.validate_steps = validation_interval(self.cfg, updates, total)
        self.checkpoints = open_checkpoints(folder / CHECKPOINTS, trainer)
        self.progress = self.checkpoints.newest_progress()
        began = time.monotonic()
        self.start = self.progress.start = self.progress.start or measure(0)
        """The dev figures before any update."""
        if self.cfg.max_steps is not None or total == self.cfg.step_limit:
            length_keys = "train.step_limit" if self.cfg.max_steps is None else "train.max_steps"
        forecast = Forecast(total, self.validate_steps, time.monotonic() - began, length_keys)
        if self.progress.step:
            self.checkpoints.restore(self.progress)
            log.info("resuming after update %d", self.progress.step)
        self.monitor = Monitor(
            self.progress, forecast, self.cfg, self.start, folder if self.ranks.is_first else None, unit
        )
        self._unread: deque[Callable[[], Update]] = deque()

    def run(self, remedies: str) -> TrainingStats:
        """Train to the end, and leave the model with the trained parameters that were best on dev.

        If the start was better still, `best_step` is 0, and the caller must use that model instead. The user is then
        advised a lower rate, and the task's own `remedies`.
        """
        self._train()
        progress, selected = self.progress, load_best(self.trainer, self.checkpoints, self.measure, self.progress)
        if ranking_key(self.start) < ranking_key(selected):
            log.warning(
                "Training made the model worse (%s at the start, and at best %s after it), so the result is the model "
                "without any update. Try %s.",
                describe(self.start),
                describe(selected),
                f"train.lr={self.trainer.peak_rate / 10:.2g}, {remedies}",
            )
            selected = cast(Selected, {**self.start, "best_step": 0})
        return {
            **selected,
            "start": self.start,
            "steps": progress.step,
            "skipped_steps": progress.skipped_updates,
            "seconds": round(progress.seconds, 1),
            "padding_share": round(1 - progress.tokens / progress.padded_tokens, 4) if progress.padded_tokens else 0.0,
            "device": self.ranks.device.type,
            "ranks": self.ranks.count,
            "precision": self.trainer.precision,
        }

    def save_logs(self, out: Path) -> None:
        """Write the log and the layers' statistics among a step's outputs. Only the first rank may call this."""
        LAYERS.write(out, self.progress.layers)
        shutil.copyfile(self.folder / JOURNAL, out / JOURNAL)

    def _train(self) -> None:
        step, batches = self.progress.step, self.updates.after(self.progress.step)
        with closing(self.monitor), signals.deferred(), closing(self.checkpoints):
            while not self._is_over():
                step += 1
                validates = step % self.validate_steps == 0 or step == self.total
                watched = validates or step == 1  # any validated update may turn out to be the last
                self._start_update(step, next(batches), watched)
                stops, save_is_due = self.ranks.sum(len(signals.received), self.checkpoints.is_due(step))
                # A result is read one update late, so that a GPU always has work, unless it is needed now.
                self._record_updates(leave_unread=0 if watched or stops or save_is_due else 1)
                if validates:
                    self._validate()
                if save_is_due or stops or self._is_over() or (validates and self._is_among_best(step)):
                    self.checkpoints.save(self.progress)
                if stops and not self._is_over():
                    self._stop()
            if self.progress.best_loss is None:  # there were no updates, or the best checkpoint was lost
                self._validate()

    def _start_update(self, step: int, rows: Integers, watched: bool) -> None:
        done = step - 1
        self.trainer.enter_phase(done)
        _seed_dropout(self.updates.seed, done, self.ranks)
        rate = self.trainer.peak_rate * schedule(self.cfg, done, self.total)
        self._unread.append(self.trainer.update(self.data, rows, rate, watched))

    def _record_updates(self, leave_unread: int) -> None:
        while len(self._unread) > leave_unread:
            update = self._unread.popleft()()
            self.progress.record_update(update)
            self.monitor.updated(update)
            if self.progress.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise InputError(
                    f"The loss or its gradient was not finite in {MAX_FAILURES_IN_A_ROW} updates in a row. In update "
                    f"{self.progress.step} that holds for {self.trainer.explain_failure(self.data, update.rows)}"
                )

    def _validate(self) -> None:
        figures = self.measure(self.progress.step) if self.progress.step else self.start
        self.progress.record_validation(figures)
        self.monitor.validated(figures)

    def _stop(self) -> None:
        self.checkpoints.wait()
        self.ranks.barrier()  # no rank may exit before the first has saved
        raise signals.Stopped(f"saved and stopped after update {self.progress.step} of {self.total}")

    def _is_over(self) -> bool:
        return self.progress.step == self.total or self.progress.validations_since_best == self.cfg.patience

    def _is_among_best(self, step: int) -> bool:
        return step == self.progress.best_step or step in self.progress.best_steps(self.cfg.average_best)


def open_checkpoints(folder: Path, trainer: Updater[Data]) -> Checkpoints:
    if not trainer.shards_checkpoints:
        return Checkpoints(folder, trainer)
    from regraft.training.sharded_checkpoints import ShardedCheckpoints  # its part of torch is slow to import

    return ShardedCheckpoints(folder, trainer)


def _seed_dropout(seed: int, done: int, ranks: Ranks) -> None:
    """Seed torch anew for each update and rank, so that a checkpoint needs no generator's state."""
    rank_seed = int(np.random.SeedSequence([seed, done]).generate_state(ranks.rank + 1)[ranks.rank])
    # `torch.manual_seed` would also format a stack trace for each kind of accelerator that is not in use.
    torch.default_generator.manual_seed(rank_seed)
    if ranks.device.type == "cuda":
        torch.cuda.manual_seed(rank_seed)
