"""Saves and restores a training. A checkpoint appears whole or not at all, and holds no pickles."""

import json
import logging
import time
import zlib
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from regraft.errors import InputError, in_plain_words
from regraft.learner import Learner
from regraft.progress import Progress
from regraft.storage import Record, move, read_record, remove, scratch, write_record

WEIGHTS, MOMENTS, PROGRESS, CHECKSUMS = "weights.safetensors", "optimizer.safetensors", "progress.json", "crc32.json"

log = logging.getLogger(__name__)


class Checkpoints:
    """Every rank calls these methods. The first one writes."""

    def __init__(self, folder: Path, learner: Learner, keep: int) -> None:
        self.folder, self.learner, self.keep = folder, learner, keep
        self.last_saved = time.monotonic()

    def save(self, progress: Progress) -> None:
        if not self.learner.ranks.is_first:
            return
        progress.loss_scaler = self.learner.scaler.state_dict()
        weights, state = self.learner.weights, self.learner.optimizer.state
        moments = {
            f"{name}/{kind}": value for name, own in weights.items() for kind, value in state.get(own, {}).items()
        }
        try:
            with scratch(self.folder) as draft:
                save_file(weights, draft / WEIGHTS)
                save_file(moments, draft / MOMENTS)
                write_record(draft / PROGRESS, asdict(progress))
                write_record(
                    draft / CHECKSUMS, {name: _checksum(draft / name) for name in (WEIGHTS, MOMENTS, PROGRESS)}
                )
                move(draft, self._path(progress.step))
        except (OSError, SafetensorError) as error:
            start = f"update {self._steps()[-1]}" if self._steps() else "its start"
            reason = in_plain_words(error) or error
            raise InputError(
                f"No checkpoint was saved in {self.folder}. {reason} The run goes on from {start}."
            ) from None
        self._prune(progress)
        self.last_saved = time.monotonic()

    def resume(self) -> Progress:
        """Restore the newest checkpoint that is whole, if there is one."""
        ranks = self.learner.ranks
        progress = ranks.gather(self._newest() if ranks.is_first else Progress())[0]
        if not progress.step:
            return progress
        self.load_weights(progress.step)
        positions = {name: position for position, name in enumerate(self.learner.weights)}
        state: dict[int, Record] = defaultdict(dict)
        for label, value in load_file(self._path(progress.step) / MOMENTS).items():
            name, kind = label.split("/")
            state[positions[name]][kind] = value.clone()  # the file may be pruned while the training runs
        self.learner.optimizer.load_state_dict(self.learner.optimizer.state_dict() | {"state": state})
        if progress.loss_scaler:
            self.learner.scaler.load_state_dict(progress.loss_scaler)
        return progress

    @torch.no_grad()
    def load_weights(self, step: int) -> None:
        weights = load_file(self._path(step) / WEIGHTS)
        for name, weight in self.learner.weights.items():
            weight.copy_(weights[name])

    def _newest(self) -> Progress:
        for step in reversed(self._steps()):
            if fault := self._fault(step, WEIGHTS, MOMENTS, PROGRESS):
                log.warning("%s is missing or damaged, so the run goes on from before update %d.", fault, step)
                remove(self._path(step))
                continue
            progress = Progress(**read_record(self._path(step) / PROGRESS))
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
                json.loads(path.read_bytes()) if name == PROGRESS else safe_open(path, "pt")
                if checksums and checksums[name] != _checksum(path):
                    return path
        except (FileNotFoundError, SafetensorError, ValueError, KeyError):
            return path
        return None

    def _prune(self, progress: Progress) -> None:
        """Each checkpoint that is kept needs the one that was the best at its time."""
        kept = self._steps()[-self.keep :]
        losses = [(entry["dev_loss"], entry["step"]) for entry in progress.history if "dev_loss" in entry]
        best = {min((own for own in losses if own[1] <= step), default=(0, 0))[1] for step in kept}
        for step in set(self._steps()) - {*kept, *best, progress.best_step}:
            remove(self._path(step))

    def _steps(self) -> list[int]:
        return sorted(int(path.name.removeprefix("step-")) for path in self.folder.glob("step-" + "[0-9]" * 9))

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:09}"


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
