"""The types of a training's statistics. The reports read them, so this module imports no torch."""

from typing import NotRequired, TypedDict

from regraft.base.choices import Choice


class DevFigures(TypedDict):
    dev_loss: float
    """With several dev sets, this is the mean of their losses."""
    dev_chrf: NotRequired[float]
    dev_losses: NotRequired[dict[str, float]]
    """With several dev sets, this has the loss of each by its stem."""


class Selected(DevFigures):
    """Describes the model that a training gives."""

    best_step: int
    """This is 0 for the model without any update."""
    averaged_steps: NotRequired[list[int]]


class TrainingStats(Selected):
    """The loop returns these for any task."""

    start: DevFigures | None
    """The figures before the first update. None where an earlier release did not measure them."""
    steps: int
    skipped_steps: int
    seconds: float
    padding_share: float
    device: str
    ranks: int
    precision: str


class Contest(TypedDict):
    """The scores of the trained model and of the untouched parent, on a sample of dev."""

    sentences: int
    child_chrf: float
    parent_chrf: float
    parent_won: bool
    """If so, the training's result is the parent, with its own vocabulary."""


class TranslationTrainingStats(TrainingStats):
    pairs: int
    pairs_per_epoch: dict[str, int]
    """The keys are the names of the corpora."""
    skipped_pairs: dict[str, int]
    """The keys are the reasons for skipping."""
    stopped_early: bool
    tokens_per_second: float
    peak_memory_bytes: int
    trained_weights: int
    """This many parameters were trained."""
    lr: float
    contest: NotRequired[Contest | None]
    """None where the parent did not compete."""
    choices: NotRequired[dict[str, Choice]]
