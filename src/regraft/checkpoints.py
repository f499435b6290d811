"""Saves and restores a training. A checkpoint appears whole or not at all, and holds no pickles."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from regraft.errors import InputError
from regraft.learner import Learner
from regraft.storage import Record, move, read_record, remove, scratch, write_record


@dataclass
class Progress:
    """With the weights and the optimizer, all that a training needs to go on."""

    step: int = 0
    pairs: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float | None = None
    validations_since_best: int = 0
    history: list[Record] = field(default_factory=list)

    def record_validation(self, loss: float) -> None:
        self.history.append({"step": self.step, "dev_loss": loss})
        if self.best_loss is None or loss < self.best_loss:
            self.best_step, self.best_loss, self.validations_since_best = self.step, loss, 0
        else:
            self.validations_since_best += 1


class Checkpoints:
    def __init__(self, folder: Path, learner: Learner, keep: int) -> None:
        self.folder, self.learner, self.keep = folder, learner, keep

    def save(self, progress: Progress) -> None:
        weights = self.learner.weights
        state = self.learner.optimizer.state
        moments = {f"{name}/{kind}": value for name, weight in weights.items() for kind, value in state[weight].items()}
        with scratch(self.folder) as draft:
            save_file(weights, draft / "weights.safetensors")
            save_file(moments, draft / "optimizer.safetensors")
            write_record(draft / "progress.json", asdict(progress))
            move(draft, self._path(progress.step))
        for old in self._saved()[: -self.keep]:
            if old != self._path(progress.best_step):
                remove(old)

    def resume(self) -> Progress:
        """Restore the newest checkpoint, if there is one."""
        if not (saved := self._saved()):
            return Progress()
        progress = Progress(**read_record(saved[-1] / "progress.json"))
        self.load_weights(progress.step)
        positions = {name: position for position, name in enumerate(self.learner.weights)}
        state: dict[int, Record] = defaultdict(dict)
        for label, value in self._read(saved[-1] / "optimizer.safetensors").items():
            name, kind = label.split("/")
            state[positions[name]][kind] = value.clone()  # the file may be pruned while the training runs
        self.learner.optimizer.load_state_dict(self.learner.optimizer.state_dict() | {"state": state})
        return progress

    @torch.no_grad()
    def load_weights(self, step: int) -> None:
        weights = self._read(self._path(step) / "weights.safetensors")
        for name, weight in self.learner.weights.items():
            weight.copy_(weights[name])

    def _read(self, path: Path) -> dict[str, torch.Tensor]:
        try:
            return load_file(path)
        except (SafetensorError, FileNotFoundError):
            raise InputError(f"{path} is missing or damaged. Delete its checkpoint and all later ones.") from None

    def _saved(self) -> list[Path]:
        return sorted(self.folder.glob("step-*"))

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:09}"
