"""Chooses the settings of a training that the user left unset, from its corpus and the model that it starts with."""

from pathlib import Path
from typing import NamedTuple

from regraft.base.choices import Choices
from regraft.base.step_folder import STATS
from regraft.config.schema import COMPETENT_LOSS, USUAL_BETA1, TrainConfig
from regraft.config.shared_schema import USUAL_DROPOUT
from regraft.corpus.scarcity import find_scarcity
from regraft.parents.families import FAMILIES, read_config
from regraft.training.data import TrainingData

NEW_ROWS_OF_A_GRAFT = 0.25
"""A model with this share of new rows has much to learn in its embeddings."""
SHORT_TRAINING = 500
"""Faster embeddings have helped in trainings of up to so many updates."""
GRAFT_EMBEDDING_FACTOR, GRAFT_BETA1 = 8.0, 0.7
FEW_PASSES, MANY_PASSES = 2, 4
STRONG_DROPOUT, STRONG_SMOOTHING = 0.1, 0.1
DENOISING_SHARE = 0.25


class Situation(NamedTuple):
    """What a training's settings are chosen by."""

    new_rows: float
    """The share of the embeddings' rows that the parent lacks."""
    is_t5: bool
    adapts: bool | None
    """Whether the model translates the pair already. None where the parent was not tried."""
    scarcity: str
    """Why the pairs are too few for a model that has to learn the pair, or "" if they are not."""
    is_decoder_only: bool = False

    def needs_priming(self, cfg: TrainConfig) -> bool:
        """Priming changes every row of the output layer, so all must be free to learn."""
        is_restricted = cfg.lora_rank or cfg.freeze or cfg.new_rows_steps
        return self.is_decoder_only and self.new_rows >= NEW_ROWS_OF_A_GRAFT and not is_restricted

    @property
    def is_t5_graft(self) -> bool:
        return self.is_t5 and self.new_rows >= NEW_ROWS_OF_A_GRAFT


def situation_of(remap: Path, probe: Path | None, corpus: Path | None) -> Situation:
    new_rows = _share_of_new_rows(remap)
    adapts = (STATS.read(probe)["skill"] == "translates" and new_rows < NEW_ROWS_OF_A_GRAFT) if probe else None
    scarcity = find_scarcity(corpus) if corpus and not adapts else None
    family = FAMILIES[read_config(remap / "model")["model_type"]]
    reason = scarcity.reason if scarcity else ""
    return Situation(new_rows, family.anatomy == "t5", adapts, reason, family.is_decoder_only)


def choose_denoising(cfg: TrainConfig, situation: Situation, choices: Choices) -> TrainConfig:
    if situation.scarcity:
        return choices.fill(cfg, "train.denoising", DENOISING_SHARE, situation.scarcity)
    return choices.fill(cfg, "train.denoising", 0.0, "monolingual text is worth its time only beside scarce pairs")


def choose_settings(cfg: TrainConfig, situation: Situation, data: TrainingData, choices: Choices) -> TrainConfig:
    """Settle all but the length, which `data` has, and the learning rate, which may need the dev loss."""
    cfg = _choose_pace(cfg, situation, data.total, choices)
    passes = round(data.most_repeats * data.total / data.updates.in_epoch(0), 1)
    cfg = _choose_regularization(cfg, situation, passes, choices)
    if situation.adapts and not cfg.shard:
        return choices.fill(cfg, "train.best_by", "chrf", "a checkpoint must translate better than the parent does")
    if situation.scarcity and not cfg.shard:
        return choices.fill(cfg, "train.best_by", "chrf", "on so few pairs, the loss rises while translations improve")
    return choices.fill(cfg, "train.best_by", "loss", "it is quick to measure")


def adjusted_rate(rate: float, cfg: TrainConfig, situation: Situation, loss: float) -> tuple[float, str]:
    """Fit the family's usual `rate` to a model whose dev loss starts at `loss`, and give the reason.

    The loss decides only where the parent was not tried, as for a script that is run by hand.
    """
    if cfg.adapting_factor != 1 and (loss < COMPETENT_LOSS if situation.adapts is None else situation.adapts):
        return rate * cfg.adapting_factor, "the parent translates this pair already, and is changed gently"
    return rate, "the usual rate for this kind of model"


def _choose_pace(cfg: TrainConfig, situation: Situation, updates: int, choices: Choices) -> TrainConfig:
    is_faster = situation.is_t5_graft and updates <= SHORT_TRAINING
    if is_faster:
        reason = f"{situation.new_rows:.0%} of the pieces are new, and have only {updates:,} updates to learn"
    elif situation.new_rows < NEW_ROWS_OF_A_GRAFT:
        reason = "the usual value, as the embeddings have no more to learn than the layers"
    elif situation.is_t5:
        reason = f"the usual value, as {updates:,} updates give the new pieces time enough"
    else:
        reason = "the usual value, as others are measured only for T5"
    cfg = choices.fill(cfg, "train.embedding_factor", GRAFT_EMBEDDING_FACTOR if is_faster else 1.0, reason)
    return choices.fill(cfg, "train.adam_beta1", GRAFT_BETA1 if is_faster else USUAL_BETA1, reason)


def _choose_regularization(cfg: TrainConfig, situation: Situation, passes: float, choices: Choices) -> TrainConfig:
    if situation.adapts or FEW_PASSES < passes < MANY_PASSES:
        dropout, smoothing, reason = USUAL_DROPOUT, 0.0, "the usual value for a training of this kind"
    elif passes <= FEW_PASSES:
        dropout, smoothing, reason = 0.0, 0.0, "no pair is seen often enough to be learnt by heart"
    else:
        dropout, smoothing = STRONG_DROPOUT, STRONG_SMOOTHING
        reason = f"in {passes:g} passes, the model could learn the pairs by heart"
    cfg = choices.fill(cfg, "train.dropout", dropout, reason)
    return choices.fill(cfg, "train.label_smoothing", smoothing, reason)


def _share_of_new_rows(remap: Path) -> float:
    """A new network has no tables to count, and neither has a model that no remap step made."""
    tables = STATS.read(remap)["tables"].values() if (remap / STATS).exists() else ()
    return float(max((table["added"] / (table["added"] + table["kept"]) for table in tables), default=0))
