"""Chooses the number of epochs, from the corpus, what the model has to learn, and the kind of device."""

from pathlib import Path

from regraft.base.choices import Choice, Choices
from regraft.base.records import RecordFile
from regraft.base.step_folder import CHECKPOINTS
from regraft.config.schema import TrainConfig
from regraft.models.ranks import join_ranks
from regraft.training.choices import SHORT_TRAINING, Situation
from regraft.training.data import TrainingData, update_count

ADAPTING_EPOCHS, QUICK_EPOCHS, LONG_EPOCHS, SCARCE_EPOCHS = 3, 2, 5, 12
FEWEST_UPDATES = 100
"""A model that has to learn the pair gets so many, as far as `SCARCE_EPOCHS` allow."""
ADAPTING_TOKENS, LEARNING_TOKENS, MOST_TOKENS = 512_000, 3_072_000, 20_480_000
"""On a CPU, pairs are repeated only up to the first two, and even the first pass ends at the last."""
GPU_FACTOR = 20

EPOCHS: RecordFile[Choice] = RecordFile("epochs.json")
"""It lies among the checkpoints, so that a training keeps its length when it resumes on another kind of device."""


def choose_epochs(
    cfg: TrainConfig, situation: Situation, data: TrainingData, folder: Path, choices: Choices
) -> TrainingData:
    """Return `data` with the chosen length, unless the user has set one. Every rank calls this."""
    if cfg.epochs or cfg.minutes or cfg.max_steps is not None:
        return data
    ranks, folder = join_ranks(), folder / CHECKPOINTS
    if ranks.is_first and not (folder / EPOCHS).exists():
        epochs, reason = epochs_for(situation, data.updates.in_epoch(0), cfg.batch_tokens, ranks.device.type != "cpu")
        EPOCHS.write(folder, {"value": epochs, "reason": reason})
    chosen = ranks.broadcast(EPOCHS.read(folder) if ranks.is_first else None)
    assert chosen
    cfg = choices.fill(cfg, "train.epochs", chosen["value"], chosen["reason"])
    return data._replace(total=update_count(cfg, data.updates))


def epochs_for(situation: Situation, updates_per_epoch: int, batch_tokens: int, on_gpu: bool) -> tuple[float, str]:
    """Return the number of epochs, and the reason for it."""
    wanted, reason = _wanted_epochs(situation, updates_per_epoch)
    epochs_per_token = (GPU_FACTOR if on_gpu else 1) / (updates_per_epoch * batch_tokens)
    repeating = (ADAPTING_TOKENS if situation.adapts else LEARNING_TOKENS) * epochs_per_token
    affordable = float(f"{min(max(1, repeating), MOST_TOKENS * epochs_per_token):.2g}")
    if wanted <= affordable:
        return wanted, reason
    device = "GPU" if on_gpu else "CPU"
    if affordable < 1:
        return (
            affordable,
            f"a whole pass would take very long on a {device}, so {1 - affordable:.1%} of it is left out",
        )
    return affordable, f"{reason}, but {wanted:g} passes over so much text would take long on a {device}"


def _wanted_epochs(situation: Situation, updates_per_epoch: int) -> tuple[float, str]:
    if situation.adapts:
        return ADAPTING_EPOCHS, "the parent has only a new kind of text to learn"
    if situation.scarcity:
        return SCARCE_EPOCHS, situation.scarcity
    if situation.is_t5_graft and QUICK_EPOCHS * updates_per_epoch <= SHORT_TRAINING:
        epochs, reason = QUICK_EPOCHS, "short sentences of common words are soon learnt"
    else:
        epochs, reason = LONG_EPOCHS, "the model has to learn this pair"
    if epochs * updates_per_epoch < FEWEST_UPDATES:
        return min(SCARCE_EPOCHS, round(FEWEST_UPDATES / updates_per_epoch)), "a pass over so few pairs is soon over"
    return epochs, reason
