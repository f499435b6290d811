"""The `trials` step: trains briefly at several learning rates, and chooses the one with the lowest dev loss."""

import gc
import logging
import math
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypedDict

import torch

from regraft.base.choices import Choices
from regraft.base.errors import InputError
from regraft.base.logs import bar
from regraft.base.records import RecordFile
from regraft.config.schema import MixConfig, TrainConfig
from regraft.models.hardware import memory_bounded_by
from regraft.models.ranks import join_ranks
from regraft.training.choices import adjusted_rate, choose_denoising, choose_settings, situation_of
from regraft.training.data import DENOISING, TrainingData, open_training_data
from regraft.training.epochs import choose_updates
from regraft.training.lora import choose_adapters, load_for_training
from regraft.training.minutes import fit_length
from regraft.training.optimizer import schedule
from regraft.training.priming import prime_output_layer
from regraft.training.rate_search import best_rate, search_rates
from regraft.training.trainer import Trainer


class Trial(TypedDict):
    lr: float
    dev_loss: float | None
    """None where the training diverged."""


class Finished(TypedDict):
    trials: list[Trial]


class TrialsStats(Finished):
    lr: float
    """The rate that the training gets."""
    steps: int
    """Each trial had this many updates."""


FINISHED: RecordFile[Finished] = RecordFile("finished.json")
"""It outlives a failed attempt, so that the next one repeats only the trial that was cut off."""
SHARE_OF_STEPS, FEWEST_STEPS, MOST_STEPS = 0.1, 20, 200
SHARE_OF_MINUTES = 0.25

log = logging.getLogger(__name__)


@memory_bounded_by("train.max_tokens")
def trials(
    cfg: TrainConfig,
    seed: int,
    mix: MixConfig,
    weights: list[float],
    loss_weights: list[float],
    remap: Path,
    tokenize: Path,
    folder: Path,
    out: Path,
    corpus: Path | None = None,
    probe: Path | None = None,
    further: dict[str, Path] | None = None,
) -> TrialsStats:
    """The arguments are those of `train`. Every rank calls this, and the first writes."""
    situation, unpublished = situation_of(remap, probe, corpus), Choices(are_printed=False)
    if DENOISING in (further or {}):
        cfg = choose_denoising(cfg, situation, unpublished)
    data = open_training_data(cfg, seed, mix, weights, loss_weights, tokenize, further or {})
    cfg = choose_adapters(cfg, remap / "model", bool(situation.new_rows), folder, unpublished)
    cfg, data = choose_updates(cfg, situation, data, folder, unpublished)
    steps = max(FEWEST_STEPS, int(SHARE_OF_STEPS * data.total))
    if cfg.minutes and cfg.max_steps is None:
        seconds = 60 * cfg.minutes * (1 - SHARE_OF_MINUTES)
        length = fit_length(cfg, data, seconds, remap, lambda trainer, _: partial(trainer.loss, data.dev), folder)
        data = data._replace(total=length["updates"])
        steps = max(10, int(data.total * SHARE_OF_MINUTES / cfg.max_trials))
    cfg = choose_settings(cfg, situation, data, unpublished)
    steps = min(data.total, cfg.trial_steps or min(steps, MOST_STEPS))
    ranks = join_ranks()
    stored = FINISHED.read(folder)["trials"] if ranks.is_first and (folder / FINISHED).exists() else []
    finished = {trial["lr"]: trial["dev_loss"] or math.inf for trial in ranks.broadcast(stored)}

    def new_trainer() -> Trainer:
        gc.collect()  # the last one must leave the device first
        network = load_for_training(remap / "model", cfg)
        if situation.needs_priming(cfg):
            prime_output_layer(network, data.pairs)
        return Trainer(network, cfg, remap / "rows.jsonl", seed)

    def first_rate() -> float:
        """Return the rate that the training would have without trials."""
        trainer = new_trainer()
        return adjusted_rate(trainer.peak_rate, cfg, situation, trainer.loss(data.dev))[0]

    def dev_loss_at(rate: float) -> float:
        if rate not in finished:
            finished[rate] = _run_trial(new_trainer(), data, rate, steps)
            log.info("learning rate %.3g: dev loss %.3f", rate, finished[rate])
            if ranks.is_first:
                FINISHED.write(folder, {"trials": _as_trials(finished)})
        return finished[rate]

    log.info("up to %d trials of %d updates each", cfg.max_trials, steps)
    losses = search_rates(dev_loss_at, first_rate(), cfg.max_trials)
    rate = best_rate(losses)
    if math.isinf(losses[rate]):
        raise InputError(f"Every trial diverged, down to the learning rate {rate:.3g}. Set train.lr to a lower one.")
    if rate in (min(losses), max(losses)):
        log.warning("The best learning rate, %.3g, is at an end of those tried. Raise train.max_trials.", rate)
    log.info("chose the learning rate %.3g", rate)
    return {"lr": rate, "steps": steps, "trials": _as_trials(losses)}


def _run_trial(trainer: Trainer, data: TrainingData, rate: float, steps: int) -> float:
    """Run the whole training in small, with its schedule and its phases shrunk to `steps`, and return the dev loss."""
    trainer.prepare(data.pairs, data.dev)
    torch.manual_seed(data.updates.seed + trainer.ranks.rank)  # every trial gets the same dropout
    with bar("trials", steps, "updates", shown=trainer.ranks.is_first) as shown:
        for done, rows in enumerate(islice(data.updates.after(0), steps)):
            trainer.enter_phase(done * data.total // steps)
            trainer.update(data.pairs, rows, rate * schedule(trainer.cfg, done, steps))
            shown.update()
    loss = trainer.loss(data.dev)
    return loss if math.isfinite(loss) else math.inf


def _as_trials(losses: dict[float, float]) -> list[Trial]:
    return [{"lr": rate, "dev_loss": loss if math.isfinite(loss) else None} for rate, loss in sorted(losses.items())]
