"""Defines what the training loop and the checkpoints need from a task. `Trainer` provides it for translation."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import torch

from regraft.batches.batching import Integers
from regraft.config.shared_schema import LoopConfig
from regraft.models.ranks import Ranks
from regraft.training.layer_stats import LayerStats
from regraft.training.optimizer import AdamW

NOT_FINITE, OVERFLOW = "loss or gradient not finite", "fp16 overflow"
"""These are the reasons for which an update is skipped."""

Data = TypeVar("Data", contravariant=True)
"""This is the type of a task's training set, which the loop only hands back to the task."""


class Update(NamedTuple):
    """Describes a finished update. All ranks get the same values, but `layers` may be missing on all but the first."""

    rows: Integers
    rate: float
    loss: float
    """The loss is the mean over the labels."""
    skipped: str
    """This is the reason why the parameters were left unchanged, or else empty."""
    tokens: int
    padded_tokens: int
    """Both counts include inputs and labels."""
    layers: LayerStats | None


class Updater(Protocol[Data]):
    """Holds a model and its optimizer on one rank, and makes its updates."""

    ranks: Ranks
    parameters: dict[str, torch.nn.Parameter]
    """A checkpoint stores these, so they include every parameter that is trained at any time."""
    optimizer: AdamW
    scaler: torch.amp.GradScaler
    peak_rate: float
    precision: str
    shards_checkpoints: bool
    """If so, each rank saves its own rows. That holds on one rank too, so that any number of ranks can resume."""

    @property
    def cfg(self) -> LoopConfig: ...

    def enter_phase(self, done: int) -> None:
        """Freeze and unfreeze parameters for the update that follows `done` others."""

    def update(self, data: Data, rows: Integers, rate: float, watched: bool, /) -> Callable[[], Update]:
        """Start an update, and return a function that waits for its result. A watched one has layer statistics."""

    def explain_failure(self, data: Data, rows: Integers, /) -> str:
        """Say which of `rows` have a loss that is not finite, and what the user can do about it."""
