"""Chooses the settings of a training that the user left unset, from the model that it starts with."""

from pathlib import Path

from regraft.base.choices import Choices
from regraft.base.step_folder import STATS
from regraft.config.schema import COMPETENT_LOSS, USUAL_BETA1, TrainConfig
from regraft.parents.families import FAMILIES, read_config

NEW_ROWS_OF_A_GRAFT = 0.25
"""A model with this share of new rows has much to learn in its embeddings."""
SHORT_TRAINING = 500
"""Faster embeddings have helped in trainings of up to so many updates. See docs/measurements.md."""
GRAFT_EMBEDDING_FACTOR, GRAFT_BETA1 = 8.0, 0.7


def choose_settings(cfg: TrainConfig, remap: Path, probe: Path | None, updates: int, choices: Choices) -> TrainConfig:
    """Settle all but the learning rate, which may need the dev loss."""
    new_rows = _share_of_new_rows(remap)
    if new_rows < NEW_ROWS_OF_A_GRAFT:
        is_faster, reason = False, "the usual value, as the embeddings have no more to learn than the layers"
    elif not FAMILIES[read_config(remap / "model")["model_type"]].relative_lr:
        is_faster, reason = False, "the usual value, as others are measured only for T5"
    elif updates > SHORT_TRAINING:
        is_faster, reason = False, f"the usual value, as {updates:,} updates give the new pieces time enough"
    else:
        is_faster, reason = True, f"{new_rows:.0%} of the pieces are new, and have only {updates:,} updates to learn"
    cfg = choices.fill(cfg, "train.embedding_factor", GRAFT_EMBEDDING_FACTOR if is_faster else 1.0, reason)
    cfg = choices.fill(cfg, "train.adam_beta1", GRAFT_BETA1 if is_faster else USUAL_BETA1, reason)
    if probe and _adapts(remap, probe) and not cfg.shard:
        return choices.fill(cfg, "train.best_by", "chrf", "a checkpoint must translate better than the parent does")
    return choices.fill(cfg, "train.best_by", "loss", "it is quick to measure")


def adjusted_rate(rate: float, cfg: TrainConfig, remap: Path, probe: Path | None, loss: float) -> tuple[float, str]:
    """Fit the family's usual `rate` to a model whose dev loss starts at `loss`, and give the reason.

    The loss decides only where the parent was not tried, as for a script that is run by hand.
    """
    if cfg.adapting_factor != 1 and (_adapts(remap, probe) if probe else loss < COMPETENT_LOSS):
        return rate * cfg.adapting_factor, "the parent translates this pair already, and is changed gently"
    return rate, "the usual rate for this kind of model"


def _adapts(remap: Path, probe: Path) -> bool:
    return STATS.read(probe)["skill"] == "translates" and _share_of_new_rows(remap) < NEW_ROWS_OF_A_GRAFT


def _share_of_new_rows(remap: Path) -> float:
    """A new network has no tables to count, and neither has a model that no remap step made."""
    tables = STATS.read(remap)["tables"].values() if (remap / STATS).exists() else ()
    return float(max((table["added"] / (table["added"] + table["kept"]) for table in tables), default=0))
