"""The `train` step: trains the remapped model, and gives what is best on dev: a checkpoint, or else the start."""

import logging
import shutil
from pathlib import Path
from typing import TypedDict, cast

from regraft.base.records import RecordFile
from regraft.base.step_folder import STATS
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import MixConfig, TrainConfig
from regraft.models.hardware import memory_bounded_by
from regraft.models.io import load_model, save_model
from regraft.training.data import open_training_data
from regraft.training.loop import Loop
from regraft.training.memory import peak_bytes
from regraft.training.monitor import JOURNAL
from regraft.training.progress import DevFigures, HistoryEntry, Progress, StepLayerStats, describe, ranking_key
from regraft.training.rate_search import lr_factor_for_adaptation
from regraft.training.selection import Selected
from regraft.training.trainer import Trainer
from regraft.training.updater import NOT_FINITE
from regraft.training.validation import Validator
from regraft.vocabulary.hf_tokenizer import copy_tokenizer


class History(TypedDict):
    history: list[HistoryEntry]


class Summary(TypedDict):
    pairs: int
    skipped_pairs: dict[str, int]
    """The keys are the reasons for skipping."""
    steps: int
    skipped_steps: int
    best_step: int
    stopped_early: bool
    seconds: float
    tokens_per_second: float
    padding_share: float
    peak_memory_bytes: int
    trained_weights: int
    """This many parameters were trained."""
    lr: float
    device: str
    ranks: int
    precision: str


class TrainStats(Summary, Selected):
    pairs_per_epoch: dict[str, int]
    """The keys are the names of the corpora."""
    start: DevFigures
    """The figures of the model before this training's first update."""


HISTORY: RecordFile[History] = RecordFile("history.json")
LAYERS: RecordFile[dict[str, StepLayerStats]] = RecordFile("layers.json")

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
    trials: Path | None = None,
    more: dict[str, Path] | None = None,
    start: Path | None = None,
    devs: list[str] | None = None,
) -> TrainStats:
    """Train the model of `remap` on the pairs of `tokenize`. Every rank calls this, and the first writes.

    `folder` outlives a failed attempt, and holds the checkpoints. With `corpus`, validation also measures chrF.
    With `trials`, the learning rate is the one that they chose. With `start`, the model is that of an earlier
    training. `devs` are the stems of further dev sets.
    """
    model = (start or remap) / "model"
    pairs, dev, updates, total, draws = open_training_data(cfg, seed, mix, weights, loss_weights, tokenize, more or {})
    with memory_bounded_by("train.max_tokens"):
        trainer = Trainer(load_model(model, cfg.dropout), cfg, remap / "rows.jsonl", seed)
        ranks = trainer.ranks
        where = f"{ranks.count} ranks on {trainer.device.type}" if ranks.count > 1 else trainer.device.type
        log.info("%d updates, %d to an epoch, on %s in %s", total, updates.in_epoch(0), where, trainer.precision)
        if total:
            trainer.prepare(pairs, dev)
        further = {stem: TokenizedPairs(tokenize, stem) for stem in devs or ()}
        loop = Loop(trainer, pairs, updates, total, Validator(trainer, dev, model, corpus, further).measure, folder)
        if trials:
            trainer.peak_rate = STATS.read(trials)["lr"]
        elif cfg.lr is None and (factor := lr_factor_for_adaptation(cfg, loop.start["dev_loss"])) != 1:
            trainer.peak_rate *= factor
            log.info("the parent can do this task already, so the learning rate is %.2g", trainer.peak_rate)
        selected = loop.run()

    summary, keeps_start = _summarize(trainer, loop.progress, total), ranking_key(loop.start) < ranking_key(selected)
    if keeps_start:
        remedies = f"train.lr={trainer.peak_rate / 10:.2g}, train.lr=auto, or more pairs"
        warn_of_keeping_the_start(loop.start, selected, remedies)
        summary["best_step"], selected = 0, cast(Selected, loop.start)
    stats: TrainStats = {**summary, **selected, "pairs_per_epoch": draws, "start": loop.start}
    trainer.gather_model()
    if ranks.is_first:
        save_model(load_model(model, cfg.dropout) if keeps_start else trainer.model, out / "model")
        copy_tokenizer(model, out / "model")
        HISTORY.write(out, {"history": loop.progress.history})
        LAYERS.write(out, loop.progress.layers)
        shutil.copyfile(folder / JOURNAL, out / JOURNAL)
    return stats


def warn_of_keeping_the_start(start: DevFigures, trained: DevFigures, remedies: str) -> None:
    log.warning(
        "Training made the model worse (%s at the start, and at best %s after it), so the result is the model "
        "without any update. Try %s.",
        describe(start),
        describe(trained),
        remedies,
    )


def _summarize(trainer: Trainer, progress: Progress, total: int) -> Summary:
    """Log how the training went, and return the same figures."""
    speed = progress.tokens / progress.seconds if progress.step else 0.0
    padding = 1 - progress.tokens / progress.padded_tokens if progress.padded_tokens else 0.0
    peak = max(trainer.ranks.gather(peak_bytes(trainer.device)))
    if progress.step < total:
        log.info("stopped early: no better on dev since update %d", progress.best_step)
    if count := progress.skipped_pairs.get(NOT_FINITE):
        log.warning("Pairs in updates that were skipped, as the loss or its gradient was not finite: %d.", count)
    log.info(
        "%s pairs done, %s skipped; %.0f tokens/s, %.1f%% padding, %.2f GiB at the peak",
        f"{progress.pairs:,}",
        ", ".join(f"{count:,} ({reason})" for reason, count in progress.skipped_pairs.items()) or "none",
        speed,
        100 * padding,
        peak / 2**30,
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
        "trained_weights": sum(parameter.numel() for parameter in trainer.parameters.values()),
        "lr": trainer.peak_rate,
        "device": trainer.device.type,
        "ranks": trainer.ranks.count,
        "precision": trainer.precision,
    }
