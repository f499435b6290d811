"""The `train` step: trains the remapped model, and gives the checkpoint that is best on dev."""

import logging
import math
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import CHECKPOINTS, STATS
from regraft.batches.batching import Numbers, Updates
from regraft.batches.mixing import draws_per_epoch, epoch_rows
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import MixConfig, TrainConfig
from regraft.models.hardware import memory_bounded_by
from regraft.models.io import load_model, save_model
from regraft.training.checkpoints import Checkpoints
from regraft.training.memory import peak_bytes
from regraft.training.monitor import JOURNAL, Monitor
from regraft.training.optimizer import schedule
from regraft.training.progress import Progress
from regraft.training.trainer import NOT_FINITE, Learner, Update
from regraft.training.validation import Judge, load_best
from regraft.vocabulary.hf_tokenizer import copy_tokenizer

FAILURES_IN_A_ROW = 5
HISTORY: RecordFile[Record] = RecordFile("history.json")
LAYERS: RecordFile[Record] = RecordFile("layers.json")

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
    corpus: Path | None = None,
) -> Record:
    """Runs on every rank. `folder` outlives a failed attempt, and holds the checkpoints. `corpus` is for chrF."""
    pairs, dev = TokenizedPairs(tokenize, "train"), TokenizedPairs(tokenize, "dev")
    tokenized = STATS.read(tokenize)["train"]
    names, sizes = list(tokenized["corpora"]), list(tokenized["corpora"].values())
    pairs.describe_corpora(names, sizes, loss_weights)
    draws = draws_per_epoch(mix, sizes, weights)
    if draws != sizes or len(sizes) > 1:
        log.info("an epoch draws %s", ", ".join(map("{:,} from {}".format, draws, names)))
    updates = Updates(
        pairs.widths, cfg.batch_tokens, seed, None if draws == sizes else partial(epoch_rows, sizes, draws, seed)
    )
    total = updates.in_epochs(cfg.epochs) if cfg.max_steps is None else cfg.max_steps

    with memory_bounded_by("train.max_tokens"):
        learner = Learner(load_model(remap / "model", cfg.dropout), cfg, remap / "rows.jsonl", seed)
        ranks = learner.ranks
        where = f"{ranks.count} ranks on {learner.device.type}" if ranks.count > 1 else learner.device.type
        log.info("%d updates, %d to an epoch, on %s in %s", total, updates.in_epoch(0), where, learner.precision)
        if total:
            learner.prepare(pairs, dev)
        checkpoints, judge = Checkpoints(folder / CHECKPOINTS, learner), Judge(learner, dev, remap / "model", corpus)
        progress = checkpoints.resume()
        if progress.step:
            log.info("resuming after update %d", progress.step)
        monitor = Monitor(progress, total, cfg, folder if ranks.is_first else None)
        with monitor, signals.deferred(), checkpoints:
            _loop(learner, updates, pairs, judge, progress, checkpoints, monitor)
            if progress.best_loss is None:
                _validate(judge, progress, monitor)
        chosen = load_best(checkpoints, judge, progress)

    stats = _summary(learner, progress, total) | chosen | {"pairs_per_epoch": dict(zip(names, draws, strict=True))}
    if ranks.is_first:
        learner.merge_adapters()
        save_model(learner.model, out / "model")
        copy_tokenizer(remap / "model", out / "model")
        HISTORY.write(out, {"history": progress.history})
        LAYERS.write(out, progress.layers)
        shutil.copyfile(folder / JOURNAL, out / JOURNAL)
    return stats


def _loop(
    learner: Learner,
    updates: Updates,
    pairs: TokenizedPairs,
    judge: Judge,
    progress: Progress,
    checkpoints: Checkpoints,
    monitor: Monitor,
) -> None:
    cfg, ranks, total = learner.cfg, learner.ranks, monitor.total
    validate_steps = cfg.validate_steps or max(50, math.ceil(updates.in_epoch(0) / 4))
    batches, over = updates.after(progress.step), _is_over(progress, total, cfg)
    under_way: list[Callable[[], Update]] = []
    while not over:
        done = progress.step + len(under_way)
        validates = (done + 1) % validate_steps == 0 or done + 1 == total
        learner.enter(done)
        _seed_dropout(updates.seed, done, ranks.rank)
        # Any update that is validated may turn out to be the last.
        rate, watched = learner.peak_rate * schedule(cfg, done, total), validates or not done
        under_way.append(learner.update(pairs, next(batches), rate, watched))
        stops, saves = ranks.sum(len(signals.received), checkpoints.is_due(done + 1))
        # A result is read one update late, so that a GPU always has work.
        while len(under_way) > (0 if watched or stops or saves else 1):
            _record(under_way.pop(0)(), learner, pairs, progress, monitor)
        if validates:
            _validate(judge, progress, monitor)
        over = _is_over(progress, total, cfg)
        if (
            saves
            or over
            or stops
            or (validates and done + 1 in (progress.best_step, *progress.leaders(cfg.average_best)))
        ):
            checkpoints.save(progress)
        if stops and not over:
            checkpoints.wait()
            ranks.sum(0)  # until the first rank has saved
            raise signals.Stopped(f"saved and stopped after update {progress.step} of {total}")


def _record(update: Update, learner: Learner, pairs: TokenizedPairs, progress: Progress, monitor: Monitor) -> None:
    progress.record_update(update)
    monitor.updated(update)
    if progress.failures_in_a_row >= FAILURES_IN_A_ROW:
        raise _not_finite(learner, pairs, update.rows, progress)


def _is_over(progress: Progress, total: int, cfg: TrainConfig) -> bool:
    return progress.step == total or progress.validations_since_best == cfg.patience


def _seed_dropout(seed: int, step: int, rank: int) -> None:
    """Each update and rank has its own seed, so a checkpoint needs no generator's state."""
    torch.manual_seed(int(np.random.SeedSequence([seed, step]).generate_state(rank + 1)[rank]))


def _validate(judge: Judge, progress: Progress, monitor: Monitor) -> None:
    figures = judge.measure(progress.step)
    progress.record_validation(figures)
    monitor.validated(figures)


def _not_finite(learner: Learner, pairs: TokenizedPairs, rows: Numbers, progress: Progress) -> InputError:
    culprits = learner.culprits(pairs, rows)
    named = np.sort(culprits if len(culprits) else rows)
    return InputError(
        f"The loss or its gradient was not finite in {FAILURES_IN_A_ROW} updates in a row. In update {progress.step} "
        f"that holds for {len(named)} of {len(rows)} pairs: {', '.join(map(pairs.place, named[:10]))}"
        f"{', ...' * (len(named) > 10)}. {learner.remedy}"
    )


def _summary(learner: Learner, progress: Progress, total: int) -> Record:
    speed = progress.tokens / progress.seconds if progress.step else 0.0
    padding = 1 - progress.tokens / progress.padded_tokens if progress.padded_tokens else 0.0
    peak = max(learner.ranks.gather(peak_bytes(learner.device)))
    if progress.step < total:
        log.info("stopped early: no better on dev since update %d", progress.best_step)
    if count := progress.skipped_pairs.get(NOT_FINITE):
        log.warning("Pairs in updates that were skipped, as the loss or its gradient was not finite: %d.", count)
    log.info(
        "%s pairs done, %s skipped; %.0f tokens/s, %.1f%% padding, %.2f GiB at the peak",
        f"{progress.pairs:,}",
        ", ".join(f"{count:,} ({reason})" for reason, count in progress.skipped_pairs.items()) or "none",
        *(speed, 100 * padding, peak / 2**30),
    )
    return {
        "pairs": progress.pairs,
        "skipped_pairs": progress.skipped_pairs,
        "steps": progress.step,
        "skipped_steps": progress.skipped_updates,
        "best_step": progress.best_step,
        "stopped_early": progress.step < total,
        "seconds": round(progress.seconds, 1),
        "tokens_per_second": round(speed, 1),
        "padding_share": round(padding, 4),
        "peak_memory_bytes": peak,
        "trained_weights": sum(weight.numel() for weight in learner.weights.values()),
        "lr": learner.peak_rate,
        "device": learner.device.type,
        "ranks": learner.ranks.count,
        "precision": learner.precision,
    }
