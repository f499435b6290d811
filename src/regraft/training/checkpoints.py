"""Saves and restores a training. A checkpoint appears whole or not at all, and holds no pickles."""

import json
import logging
import threading
import time
import zlib
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from regraft.base.errors import InputError, in_plain_words
from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import checkpoint_folder, saved_updates
from regraft.base.storage import move, remove, scratch
from regraft.training.progress import Progress
from regraft.training.trainer import Learner

WEIGHTS, MOMENTS = "weights.safetensors", "optimizer.safetensors"
PROGRESS: RecordFile[Record] = RecordFile("progress.json")
CHECKSUMS: RecordFile[Record] = RecordFile("crc32.json")

log = logging.getLogger(__name__)


class Checkpoints:
    """Every rank calls these methods. The first one writes, beside the training, and has finished once this is left."""

    def __init__(self, folder: Path, learner: Learner) -> None:
        self.folder, self.learner, self.cfg = folder, learner, learner.cfg
        self._last_saved = time.monotonic()
        self._writer = ThreadPoolExecutor(1)
        self._jobs: list[Future[None]] = []
        self._tensors_written = threading.Event()
        learner.optimizer.register_step_pre_hook(self._before_update)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self._writer.shutdown()
        self.wait()

    def is_due(self, step: int) -> bool:
        is_late = time.monotonic() - self._last_saved > 60 * self.cfg.checkpoint_minutes
        return self.learner.ranks.is_first and (is_late or step % self.cfg.checkpoint_steps == 0)

    def save(self, progress: Progress) -> None:
        if not self.learner.ranks.is_first:
            return
        self.wait()
        progress.loss_scaler = self.learner.scaler.state_dict()
        weights, state = self.learner.weights, self.learner.optimizer.state
        moments = {
            f"{name}/{kind}": value for name, own in weights.items() for kind, value in state.get(own, {}).items()
        }
        files = {WEIGHTS: weights, MOMENTS: moments}
        files = {file: {name: own.detach().cpu() for name, own in tensors.items()} for file, tensors in files.items()}
        self._tensors_written.clear()
        self._jobs.append(self._writer.submit(self._write, files, deepcopy(progress)))
        self._last_saved = time.monotonic()

    def wait(self) -> None:
        """Until the last save is on the disk. Raises its error."""
        if self._jobs:
            self._jobs.pop().result()

    def _before_update(self, *_: object) -> None:
        if self._jobs and self.learner.device.type == "cpu":  # the writer has the tensors themselves, and no copy
            self._tensors_written.wait()
        if self._jobs and self._jobs[0].done():
            self.wait()

    def _write(self, files: dict[str, dict[str, torch.Tensor]], progress: Progress) -> None:
        try:
            with scratch(self.folder) as draft:
                for file, tensors in files.items():
                    save_file(tensors, draft / file)
                self._tensors_written.set()
                PROGRESS.write(draft, asdict(progress))
                CHECKSUMS.write(draft, {name: _checksum(draft / name) for name in (*files, PROGRESS.name)})
                move(draft, self._path(progress.step))
        except (OSError, SafetensorError) as error:
            start = f"update {self._steps()[-1]}" if self._steps() else "its start"
            reason = in_plain_words(error) or error
            raise InputError(
                f"No checkpoint was saved in {self.folder}. {reason} The run goes on from {start}."
            ) from None
        finally:
            self._tensors_written.set()
        self._prune(progress)

    def resume(self) -> Progress:
        """Restore the newest checkpoint that is whole, if there is one."""
        ranks = self.learner.ranks
        progress = ranks.gather(self._newest() if ranks.is_first else Progress())[0]
        if not progress.step:
            return progress
        self.load_weights(progress.step)
        ordered = [weight for group in self.learner.optimizer.param_groups for weight in group["params"]]
        positions = {weight: position for position, weight in enumerate(ordered)}
        state: dict[int, Record] = defaultdict(dict)
        for label, value in load_file(self._path(progress.step) / MOMENTS).items():
            name, kind = label.split("/")
            # A copy, as the file may be pruned while the training runs.
            state[positions[self.learner.weights[name]]][kind] = value.clone()
        self.learner.optimizer.load_state_dict(self.learner.optimizer.state_dict() | {"state": state})
        if progress.loss_scaler:
            self.learner.scaler.load_state_dict(progress.loss_scaler)
        return progress

    @torch.no_grad()
    def load_weights(self, *steps: int) -> None:
        """Of one checkpoint, or the mean of several."""
        files = [safe_open(self._path(step) / WEIGHTS, "pt") for step in steps]
        for name, weight in self.learner.weights.items():
            # In fp64, the mean of equal values is that value, so frozen rows stay as they are.
            weight.copy_(torch.stack([file.get_tensor(name) for file in files]).mean(dim=0, dtype=torch.float64))

    def has_weights(self, step: int) -> bool:
        return not self._fault(step, WEIGHTS)

    def _newest(self) -> Progress:
        for step in reversed(self._steps()):
            if fault := self._fault(step, WEIGHTS, MOMENTS, PROGRESS.name):
                log.warning("%s is missing or damaged, so the run goes on from before update %d.", fault, step)
                remove(self._path(step))
                continue
            progress = Progress(**PROGRESS.read(self._path(step)))
            if progress.best_step not in (0, step) and (fault := self._fault(progress.best_step, WEIGHTS)):
                log.warning("%s is missing or damaged, so the best model is chosen from update %d on.", fault, step)
                progress.best_step, progress.best_loss, progress.validations_since_best = 0, None, 0
            return progress
        return Progress()

    def _fault(self, step: int, *names: str) -> Path | None:
        """The first of the files that is not as it was saved. Older checkpoints have no checksums."""
        path = self._path(step) / CHECKSUMS
        try:
            checksums = json.loads(path.read_bytes()) if path.exists() else {}
            for name in names:
                path = self._path(step) / name
                json.loads(path.read_bytes()) if name == PROGRESS.name else safe_open(path, "pt")
                if checksums and checksums[name] != _checksum(path):
                    return path
        except (FileNotFoundError, SafetensorError, ValueError, KeyError):
            return path
        return None

    def _prune(self, progress: Progress) -> None:
        """Each checkpoint that is kept needs those that were the best at its time."""
        kept = self._steps()[-self.cfg.keep_checkpoints :]
        best = {own for step in kept for own in progress.leaders(self.cfg.average_best, until=step)}
        for step in set(self._steps()) - {*kept, *best, progress.best_step}:
            remove(self._path(step))

    def _steps(self) -> list[int]:
        return saved_updates(self.folder)

    def _path(self, step: int) -> Path:
        return checkpoint_folder(self.folder, step)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
