"""Saves and restores a training. A checkpoint appears whole or not at all, and holds no pickles."""

import json
import logging
import threading
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from regraft.base.errors import InputError, in_plain_words
from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import checkpoint_folder, saved_updates
from regraft.base.storage import move, remove, scratch
from regraft.training.progress import Progress
from regraft.training.updater import Updater

PROGRESS: RecordFile[Record] = RecordFile("progress.json")
CHECKSUMS: RecordFile[dict[str, int]] = RecordFile("crc32.json")
CPU_CHECKPOINT_STEPS = 200
"""A checkpoint takes as long as two updates in bf16, so this many keep its cost at 1%."""

log = logging.getLogger(__name__)


class Checkpoints:
    """Every rank calls these methods. The first writes in a background thread, which `close` joins."""

    PARAMETERS, OPTIMIZER = "weights.safetensors", "optimizer.safetensors"

    def __init__(self, folder: Path, trainer: Updater[Any]) -> None:
        self.folder, self.trainer, self.cfg, self.ranks = folder, trainer, trainer.cfg, trainer.ranks
        # A GPU makes that many updates in seconds, so there only the clock counts.
        self.interval = self.cfg.checkpoint_steps or (CPU_CHECKPOINT_STEPS if self.ranks.device.type == "cpu" else None)
        self._last_saved = time.monotonic()
        self._writer = ThreadPoolExecutor(1)
        self._pending_save: Future[None] | None = None
        self._tensors_written = threading.Event()
        trainer.optimizer.register_step_pre_hook(self._before_optimizer_step)

    def close(self) -> None:
        self._writer.shutdown()
        self.wait()

    def is_due(self, step: int) -> bool:
        """Tell the first rank whether the count of updates or the clock calls for a checkpoint."""
        is_late = time.monotonic() - self._last_saved > 60 * self.cfg.checkpoint_minutes
        return self.ranks.is_first and (is_late or (self.interval is not None and step % self.interval == 0))

    def save(self, progress: Progress) -> None:
        """Start writing a checkpoint, once the previous one is on the disk."""
        if not self.ranks.is_first:
            return
        self.wait()
        progress.loss_scaler = self.trainer.scaler.state_dict()
        files = {self.PARAMETERS: _on_cpu(self.trainer.parameters), self.OPTIMIZER: _on_cpu(self._optimizer_state())}
        copied = torch.get_device_module(self.ranks.device).Event()
        copied.record()
        self._tensors_written.clear()
        self._pending_save = self._writer.submit(self._write, files, copied, deepcopy(progress))
        self._last_saved = time.monotonic()

    def wait(self) -> None:
        """Wait until the last save is on the disk, and raise its error if it failed."""
        pending, self._pending_save = self._pending_save, None
        if pending:
            pending.result()

    def newest_progress(self) -> Progress:
        """Return the progress of the newest checkpoint that is whole, or else that of a new training."""
        return self.ranks.broadcast(self._read_newest_progress() if self.ranks.is_first else Progress())

    def restore(self, progress: Progress) -> None:
        """Give the trainer the state that was saved with `progress`."""
        self.load_parameters(progress.step)
        self._load_optimizer(progress.step)
        if progress.loss_scaler:
            self.trainer.scaler.load_state_dict(progress.loss_scaler)

    @torch.no_grad()
    def load_parameters(self, *steps: int) -> None:
        """Load the parameters of one checkpoint, or the mean of several."""
        files = [safe_open(self._path(step) / self.PARAMETERS, "pt") for step in steps]
        for name, parameter in self.trainer.parameters.items():
            # In fp64, the mean of equal values is that value, so frozen rows stay as they are.
            parameter.copy_(torch.stack([file.get_tensor(name) for file in files]).mean(dim=0, dtype=torch.float64))

    def has_parameters(self, step: int) -> bool:
        return not self._damaged_file(step, self.PARAMETERS)

    def _optimizer_state(self) -> dict[str, torch.Tensor]:
        return {
            f"{name}/{kind}": tensor
            for name, parameter in self.trainer.parameters.items()
            for kind, tensor in self.trainer.optimizer.state.get(parameter, {}).items()
        }

    def _before_optimizer_step(self, *_: object) -> None:
        if not self._pending_save:
            return
        if self.ranks.device.type == "cpu":  # the writer reads the live tensors, which the step would change
            self._tensors_written.wait()
        if self._pending_save.done():
            self.wait()

    def _write(self, files: dict[str, dict[str, torch.Tensor]], copied: torch.Event, progress: Progress) -> None:
        try:
            copied.synchronize()
            with self._explaining_failure(), scratch(self.folder) as draft:
                for file, tensors in files.items():
                    save_file(tensors, draft / file)
                self._tensors_written.set()
                PROGRESS.write(draft, asdict(progress))
                CHECKSUMS.write(draft, {name: checksum(draft / name) for name in (*files, PROGRESS.name)})
                move(draft, self._path(progress.step))
        finally:
            self._tensors_written.set()
        self._prune(progress)

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError) as error:
            start = f"update {self._steps()[-1]}" if self._steps() else "its start"
            reason = in_plain_words(error) or error
            raise InputError(
                f"No checkpoint was saved in {self.folder}. {reason} The run goes on from {start}."
            ) from None

    def _load_optimizer(self, step: int) -> None:
        for key, tensor in load_file(self._path(step) / self.OPTIMIZER).items():
            name, kind = key.split("/")
            parameter = self.trainer.parameters[name]
            # The tensor is copied because its file may be pruned while the training runs.
            self.trainer.optimizer.state[parameter][kind] = tensor.to(parameter.device, copy=True)

    def _read_newest_progress(self) -> Progress:
        """Read the progress of the newest whole checkpoint, and delete the damaged ones after it."""
        for step in reversed(self._steps()):
            if damaged := self._damaged_file(step, self.PARAMETERS, self.OPTIMIZER, PROGRESS.name):
                log.warning("%s is missing or damaged, so the run goes on from before update %d.", damaged, step)
                remove(self._path(step))
                continue
            progress = Progress(**PROGRESS.read(self._path(step)))
            best = progress.best_step
            if best not in (0, step) and (damaged := self._damaged_file(best, self.PARAMETERS)):
                log.warning("%s is missing or damaged, so the best model is chosen from update %d on.", damaged, step)
                progress.best_step, progress.best_loss, progress.validations_since_best = 0, None, 0
            return progress
        return Progress()

    def _damaged_file(self, step: int, *parts: str) -> Path | None:
        """Return the first file of these parts that is not as it was saved. A part is a file, or a folder of them."""
        folder = self._path(step)
        try:
            checksums: dict[str, int] = json.loads((folder / CHECKSUMS).read_bytes())
        except (FileNotFoundError, ValueError):
            return folder / CHECKSUMS
        for name, expected in checksums.items():
            path = folder / name
            if name.partition("/")[0] in parts and (not path.exists() or checksum(path) != expected):
                return path
        return None

    def _prune(self, progress: Progress) -> None:
        """Keep the newest checkpoints, and those that were best when they were saved, which a resume would need."""
        newest = self._steps()[-self.cfg.keep_checkpoints :]
        kept = {*newest, progress.best_step}
        for step in newest:
            kept.update(progress.best_steps(self.cfg.average_best, until=step))
        for step in set(self._steps()) - kept:
            remove(self._path(step))

    def _steps(self) -> list[int]:
        return saved_updates(self.folder)

    def _path(self, step: int) -> Path:
        return checkpoint_folder(self.folder, step)


def _on_cpu(tensors: dict[str, Any]) -> dict[str, torch.Tensor]:
    """From a GPU, this only queues copies into pinned memory. They come before any later update's changes."""
    return {name: tensor.detach().to("cpu", non_blocking=True) for name, tensor in tensors.items()}


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            crc = zlib.crc32(chunk, crc)
    return crc
