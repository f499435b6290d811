"""Chooses the number of epochs and the size of an update, from the corpus, what there is to learn, and the device."""

import math
from pathlib import Path

from regraft.base.choices import Choice, Choices
from regraft.base.records import RecordFile
from regraft.base.step_folder import CHECKPOINTS
from regraft.batches.batching import Updates
from regraft.config.schema import USUAL_BATCH_TOKENS, TrainConfig
from regraft.models.ranks import join_ranks
from regraft.training.choices import SHORT_TRAINING, Situation
from regraft.training.data import TrainingData, update_count

ADAPTING_EPOCHS, QUICK_EPOCHS, LONG_EPOCHS, SCARCE_EPOCHS = 3, 2, 5, 12
FEWEST_UPDATES = 100
"""A model that has to learn the pair gets so many, as far as `SCARCE_EPOCHS` allow."""
ADAPTING_TOKENS, LEARNING_TOKENS, MOST_TOKENS = 512_000, 3_072_000, 20_480_000
"""On a CPU, pairs are repeated only up to the first two, and even the first pass ends at the last."""
GPU_FACTOR = 20
FULL_GPU_TOKENS = 16384
"""On an H100, a small model's update takes hardly longer with so many tokens: the GPU waits for the host's launches."""
ENOUGH_UPDATES, WARMUPS_IN_A_TRAINING = 1000, 5
"""Updates grow only as long as the training keeps so many, and outlasts its warm-up so many times."""

EPOCHS: RecordFile[Choice] = RecordFile("epochs.json")
BATCH_TOKENS: RecordFile[Choice] = RecordFile("batch_tokens.json")
"""Both lie among the checkpoints, so that a training keeps them when it resumes on other devices."""


def choose_updates(
    cfg: TrainConfig, situation: Situation, data: TrainingData, folder: Path, choices: Choices
) -> tuple[TrainConfig, TrainingData]:
    """Settle the updates' size and number, as far as the user has not. Every rank calls this."""
    ranks, usual = join_ranks(), data.updates
    gpus = 0 if ranks.device.type == "cpu" else ranks.count
    epochs, reason = epochs_for(situation, usual.in_epoch(0), usual.max_tokens, bool(gpus))
    if cfg.batch_tokens is None:
        updates = round((cfg.epochs or epochs) * usual.in_epoch(0))
        size = _stored(BATCH_TOKENS, folder, *batch_tokens_for(updates, cfg.warmup_steps, gpus))
        cfg = choices.fill(cfg, "train.batch_tokens", size["value"], size["reason"])
        if size["value"] != usual.max_tokens:
            data = data._replace(updates=Updates(usual.widths, size["value"], usual.seed, usual.epoch_rows))
    of_length = cfg
    if not (cfg.epochs or cfg.minutes or cfg.max_steps is not None):
        length = _stored(EPOCHS, folder, epochs, reason)
        of_length = choices.fill(cfg, "train.epochs", length["value"], length["reason"])
    return cfg, data._replace(total=update_count(of_length, data.updates))


def _stored(file: RecordFile[Choice], folder: Path, value: float, reason: str) -> Choice:
    """Return what an earlier attempt has chosen, or else store this choice."""
    ranks, folder = join_ranks(), folder / CHECKPOINTS
    if ranks.is_first and not (folder / file).exists():
        file.write(folder, {"value": value, "reason": reason})
    chosen = ranks.broadcast(file.read(folder) if ranks.is_first else None)
    assert chosen
    return chosen


def batch_tokens_for(usual_updates: int, warmup_steps: int, gpus: int) -> tuple[int, str]:
    """Return the size of an update for a training that would have so many of the usual size, and the reason."""
    if not gpus:
        return USUAL_BATCH_TOKENS, "a CPU gains nothing from larger updates"
    fewest = max(ENOUGH_UPDATES, WARMUPS_IN_A_TRAINING * warmup_steps)
    tokens = USUAL_BATCH_TOKENS * 2 ** int(math.log2(max(1, usual_updates / fewest)))
    if tokens >= gpus * FULL_GPU_TOKENS:
        return gpus * FULL_GPU_TOKENS, "that fills " + ("the GPU" if gpus == 1 else f"{gpus} GPUs")
    return tokens, f"larger updates would use the GPU better, but there would be under {fewest:,} of them"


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
