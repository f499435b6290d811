"""How far a training has come. With the weights and the optimizer, it is all that is needed to go on."""

import math
from dataclasses import dataclass, field

from regraft.base.records import Record
from regraft.training.trainer import NOT_FINITE, Update


@dataclass
class Progress:
    step: int = 0
    pairs: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float | None = None
    best_chrf: float | None = None
    validations_since_best: int = 0
    history: list[Record] = field(default_factory=list)
    tokens: int = 0
    padded_tokens: int = 0
    skipped_pairs: dict[str, int] = field(default_factory=dict)
    """By reason."""
    skipped_updates: int = 0
    failures_in_a_row: int = 0
    layers: Record = field(default_factory=dict)
    loss_scaler: Record = field(default_factory=dict)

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
            self.layers["last"] = {"step": self.step} | update.layers
            self.layers = {"first": self.layers["last"]} | self.layers

    @property
    def best(self) -> Record:
        """The best checkpoint's figures on dev."""
        return {"dev_loss": self.best_loss} | ({} if self.best_chrf is None else {"dev_chrf": self.best_chrf})

    def record_validation(self, figures: Record) -> None:
        self.validations_since_best += 1
        if self.best_loss is None or standing(figures) < standing(self.best):
            self.best_step, self.validations_since_best = self.step, 0
            self.best_loss, self.best_chrf = figures["dev_loss"], figures.get("dev_chrf")

    def leaders(self, count: int, until: float = math.inf) -> list[int]:
        """The updates with the best validations, best first."""
        entries = [entry for entry in self.history if "dev_loss" in entry and entry["step"] <= until]
        return [entry["step"] for entry in sorted(entries, key=standing)[:count]]


def standing(figures: Record) -> tuple[float, float]:
    """Lower is better. The loss decides where chrF is not measured, or is equal."""
    return -figures.get("dev_chrf", 0), figures["dev_loss"]
