"""Records how far a training has come. With the parameters and the optimizer, that is all it needs to resume."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypedDict, cast

from regraft.base.records import Record
from regraft.training.layer_stats import LayerStats
from regraft.training.stats import DevFigures
from regraft.training.updater import NOT_FINITE, Update

Measure = Callable[[int], DevFigures]
"""Measures the model on dev. It is given the number of updates so far, for its messages."""


class LossEntry(TypedDict):
    step: int
    loss: float
    """The loss is the mean over the updates since the last such entry."""
    lr: float
    pairs: int
    tokens: int
    seconds: float


class SkipEntry(TypedDict):
    step: int
    skipped: str


class ValidationEntry(DevFigures):
    step: int


HistoryEntry = LossEntry | SkipEntry | ValidationEntry


class StepLayerStats(LayerStats):
    step: int


@dataclass
class Progress:
    """The names of these fields are the keys of a checkpoint's `progress.json`."""

    step: int = 0
    pairs: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float | None = None
    best_chrf: float | None = None
    validations_since_best: int = 0
    history: list[HistoryEntry] = field(default_factory=list)
    tokens: int = 0
    padded_tokens: int = 0
    skipped_pairs: dict[str, int] = field(default_factory=dict)
    """The keys are the reasons for skipping."""
    skipped_updates: int = 0
    failures_in_a_row: int = 0
    layers: dict[str, StepLayerStats] = field(default_factory=dict)
    """The keys are `first` and `last`, for the first and the latest watched update."""
    loss_scaler: Record = field(default_factory=dict)
    start: DevFigures | None = None
    """The figures before the first update, so that a resume need not measure them. Older checkpoints lack them."""

    def record_update(self, update: Update) -> None:
        pairs = len(update.rows)
        self.step += 1
        self.tokens += update.tokens
        self.padded_tokens += update.padded_tokens
        self.failures_in_a_row = self.failures_in_a_row + 1 if update.skipped == NOT_FINITE else 0
        if update.skipped:
            self.skipped_pairs[update.skipped] = self.skipped_pairs.get(update.skipped, 0) + pairs
            self.skipped_updates += 1
        else:
            self.pairs += pairs
        if update.layers:
            layers: StepLayerStats = {"step": self.step, **update.layers}
            self.layers.setdefault("first", layers)
            self.layers["last"] = layers

    def record_validation(self, figures: DevFigures) -> None:
        self.validations_since_best += 1
        if self.best_loss is None or ranking_key(figures) < ranking_key(self.best):
            self.best_step, self.validations_since_best = self.step, 0
            self.best_loss, self.best_chrf = figures["dev_loss"], figures.get("dev_chrf")

    @property
    def best(self) -> DevFigures:
        """Return the dev figures of the best checkpoint. There must have been a validation."""
        assert self.best_loss is not None
        if self.best_chrf is None:
            return {"dev_loss": self.best_loss}
        return {"dev_loss": self.best_loss, "dev_chrf": self.best_chrf}

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds if self.step else 0.0

    def best_steps(self, count: int, until: float = math.inf) -> list[int]:
        """Return the `count` updates with the best validations up to the update `until`, best first."""
        validations = [cast(ValidationEntry, entry) for entry in self.history if "dev_loss" in entry]
        ranked = sorted((entry for entry in validations if entry["step"] <= until), key=ranking_key)
        return [entry["step"] for entry in ranked[:count]]


def ranking_key(figures: DevFigures) -> tuple[float, float]:
    """Sort better figures first. The loss decides where chrF is equal or not measured."""
    return -figures.get("dev_chrf", 0), figures["dev_loss"]


def describe(figures: DevFigures) -> str:
    chrf = f", chrF {figures['dev_chrf']:.1f}" if "dev_chrf" in figures else ""
    by_set = ", ".join(f"{stem} {loss:.3f}" for stem, loss in figures.get("dev_losses", {}).items())
    return f"dev loss {figures['dev_loss']:.3f}{f' ({by_set})' if by_set else ''}{chrf}"
