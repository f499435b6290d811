"""The `train` step: trains the remapped model, and gives the checkpoint with the lowest dev loss."""

import logging
import math
from functools import partial
from pathlib import Path

import numpy as np
import torch

from regraft.batching import Updates
from regraft.checkpoints import Checkpoints, Progress
from regraft.errors import InputError
from regraft.hardware import memory_bounded_by
from regraft.job import STATS
from regraft.learner import Learner
from regraft.mixing import draws_per_epoch, epoch_rows
from regraft.models import load_model, save_model
from regraft.monitor import Monitor
from regraft.optimizer import schedule
from regraft.schema import MixConfig, TrainConfig
from regraft.storage import Record, read_record, write_record
from regraft.tokenizer import copy_tokenizer
from regraft.tokens import TokenizedPairs

log = logging.getLogger(__name__)


def train(
    cfg: TrainConfig,
    seed: int,
    mix: MixConfig,
    weights: list[float],
    loss_weights: list[float],
    remap: Path,
    tokenize: Path,
    folder: Path,
    out: Path,
) -> Record:
    """`folder` outlives a failed attempt, and holds the checkpoints."""
    learner = Learner(load_model(remap / "model", cfg.dropout), cfg)
    pairs, dev = TokenizedPairs(tokenize, "train"), TokenizedPairs(tokenize, "dev")
    checkpoints = Checkpoints(folder / "checkpoints", learner, cfg.keep_checkpoints)
    progress = checkpoints.resume()

    corpora = read_record(tokenize / STATS)["train"]["corpora"]
    sizes = list(corpora.values())
    draws = draws_per_epoch(mix, sizes, weights)
    pairs.weigh_corpora(sizes, loss_weights)
    if draws != sizes or len(sizes) > 1:
        log.info(
            "an epoch draws %s", ", ".join(f"{count:,} from {name}" for name, count in zip(corpora, draws, strict=True))
        )
    updates = Updates(
        pairs.widths, cfg.batch_tokens, seed, None if draws == sizes else partial(epoch_rows, sizes, draws, seed)
    )
    per_epoch = updates.in_epoch(0)
    total = updates.in_epochs(cfg.epochs) if cfg.max_steps is None else cfg.max_steps
    validate_steps = cfg.validate_steps or max(50, math.ceil(per_epoch / 4))
    log.info("%d updates, %d to an epoch, on %s in %s", total, per_epoch, learner.device, learner.precision)
    if progress.step:
        log.info("resuming after update %d", progress.step)

    batches = updates.after(progress.step)
    with Monitor(progress, total, cfg.log_steps) as monitor, memory_bounded_by("train.max_tokens"):
        while not _is_over(progress, total, cfg):
            rows, rate = next(batches), learner.peak_rate * schedule(cfg, progress.step, total)
            _seed_dropout(seed, progress.step)
            loss = _finite(learner.update(pairs, rows, rate), progress)
            progress.step += 1
            progress.pairs += len(rows)
            monitor.updated(loss, rate)
            if progress.step % validate_steps == 0 or progress.step == total:
                progress.record_validation(loss := _finite(learner.loss(dev), progress))
                monitor.validated(loss)
            is_best = progress.best_step == progress.step
            if is_best or progress.step % cfg.checkpoint_steps == 0 or _is_over(progress, total, cfg):
                checkpoints.save(progress)
        if total == 0:
            progress.record_validation(_finite(learner.loss(dev), progress))

    if progress.step < total:
        log.info("stopped early: no better dev loss since update %d", progress.best_step)
    if progress.best_step != progress.step:
        checkpoints.load_weights(progress.best_step)
    save_model(learner.model, out / "model")
    copy_tokenizer(remap / "model", out / "model")
    write_record(out / "history.json", {"history": progress.history})
    return {
        "pairs": progress.pairs,
        "pairs_per_epoch": dict(zip(corpora, draws, strict=True)),
        "steps": progress.step,
        "best_step": progress.best_step,
        "dev_loss": progress.best_loss,
        "stopped_early": progress.step < total,
        "seconds": round(progress.seconds, 1),
        "lr": learner.peak_rate,
        "device": learner.device.type,
        "precision": learner.precision,
    }


def _is_over(progress: Progress, total: int, cfg: TrainConfig) -> bool:
    return progress.step == total or progress.validations_since_best == cfg.patience


def _seed_dropout(seed: int, step: int) -> None:
    """Each update has its own seed, so a checkpoint needs no generator's state."""
    torch.manual_seed(int(np.random.SeedSequence([seed, step]).generate_state(1)[0]))


def _finite(loss: float, progress: Progress) -> float:
    if not math.isfinite(loss):
        raise InputError(f"The loss is {loss} after {progress.step} updates. Lower train.lr.")
    return loss
