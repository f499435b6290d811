"""The `train` step: trains the remapped model, and gives what is best on dev: a checkpoint, or else the start."""

import logging
import shutil
from functools import partial
from pathlib import Path
from typing import TypedDict, cast

from regraft.base.errors import InputError
from regraft.base.records import RecordFile
from regraft.base.step_folder import STATS
from regraft.batches.batching import Updates
from regraft.batches.mixing import draws_per_epoch, epoch_rows
from regraft.batches.token_store import JoinedPairs, TokenizedPairs, TrainingPairs
from regraft.config.schema import MixConfig, TrainConfig
from regraft.models.hardware import memory_bounded_by
from regraft.models.io import load_model, save_model
from regraft.training.loop import Loop
from regraft.training.memory import peak_bytes
from regraft.training.monitor import JOURNAL
from regraft.training.progress import DevFigures, HistoryEntry, Progress, StepLayerStats, describe, ranking_key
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
    """The figures of the remapped model, before any update."""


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
    more: dict[str, Path] | None = None,
) -> TrainStats:
    """Train the model of `remap` on the pairs of `tokenize`. Every rank calls this, and the first writes.

    `weights` and `loss_weights` have an entry for each corpus of `tokenize`, or are empty to give each 1.
    `folder` outlives a failed attempt, and holds the checkpoints. With `corpus`, validation also measures chrF.
    `more` names further tokenize folders of the same vocabulary. Their training corpora join the mix with weight 1.
    """
    pairs, sizes, mix_weights = _training_pairs(tokenize, more or {}, weights, loss_weights)
    dev = TokenizedPairs(tokenize, "dev")
    updates, draws = _mixed_updates(pairs, sizes, mix_weights, mix, cfg.batch_tokens, seed)
    total = updates.in_epochs(cfg.epochs) if cfg.max_steps is None else cfg.max_steps

    with memory_bounded_by("train.max_tokens"):
        trainer = Trainer(load_model(remap / "model", cfg.dropout), cfg, remap / "rows.jsonl", seed)
        ranks = trainer.ranks
        where = f"{ranks.count} ranks on {trainer.device.type}" if ranks.count > 1 else trainer.device.type
        log.info("%d updates, %d to an epoch, on %s in %s", total, updates.in_epoch(0), where, trainer.precision)
        if total:
            trainer.prepare(pairs, dev)
        loop = Loop(trainer, pairs, updates, total, Validator(trainer, dev, remap / "model", corpus).measure, folder)
        selected = loop.run()

    summary, keeps_start = _summarize(trainer, loop.progress, total), ranking_key(loop.start) < ranking_key(selected)
    if keeps_start:
        _warn_of_keeping_the_start(loop.start, selected, trainer.peak_rate)
        summary["best_step"], selected = 0, cast(Selected, loop.start)
    stats: TrainStats = {**summary, **selected, "pairs_per_epoch": draws, "start": loop.start}
    if ranks.is_first:
        trainer.merge_adapters()
        save_model(load_model(remap / "model", cfg.dropout) if keeps_start else trainer.model, out / "model")
        copy_tokenizer(remap / "model", out / "model")
        HISTORY.write(out, {"history": loop.progress.history})
        LAYERS.write(out, loop.progress.layers)
        shutil.copyfile(folder / JOURNAL, out / JOURNAL)
    return stats


def _warn_of_keeping_the_start(start: DevFigures, trained: DevFigures, rate: float) -> None:
    log.warning(
        "Training made the model worse (%s at the start, and at best %s after it), so the result is the model "
        "without any update. Try train.lr=%.2g, or more pairs.",
        describe(start),
        describe(trained),
        rate / 10,
    )


def _training_pairs(
    tokenize: Path, more: dict[str, Path], weights: list[float], loss_weights: list[float]
) -> tuple[TrainingPairs, dict[str, int], list[float]]:
    """Open all training pairs, and return them with each corpus's size and its weight in the mix."""
    sizes = _corpus_sizes(tokenize)
    mix_weights = _for_each_corpus("weights", weights, len(sizes))
    sets = [_open_corpora(tokenize, sizes, _for_each_corpus("loss_weights", loss_weights, len(sizes)))]
    for role, folder in sorted(more.items()):  # the order of a step's inputs must not change its result
        further = {f"{role}.{name}": size for name, size in _corpus_sizes(folder).items()}
        sets.append(_open_corpora(folder, further, [1.0] * len(further)))
        sizes |= further
        mix_weights += [1.0] * len(further)
    return JoinedPairs(sets) if more else sets[0], sizes, mix_weights


def _corpus_sizes(tokenize: Path) -> dict[str, int]:
    stats = STATS.read(tokenize)
    if "corpora" not in stats.get("train", {}):
        raise InputError(f"{tokenize} has no tokenized training pairs. Give the folder of a tokenize step.")
    return dict(stats["train"]["corpora"])


def _open_corpora(tokenize: Path, sizes: dict[str, int], loss_weights: list[float]) -> TokenizedPairs:
    pairs = TokenizedPairs(tokenize, "train")
    pairs.describe_corpora(list(sizes), list(sizes.values()), loss_weights)
    return pairs


def _for_each_corpus(name: str, weights: list[float], corpora: int) -> list[float]:
    if weights and len(weights) != corpora:
        raise InputError(f"{name} needs one number for each corpus ({corpora}) or none, but has {len(weights)}.")
    return list(weights) or [1.0] * corpora


def _mixed_updates(
    pairs: TrainingPairs, corpora: dict[str, int], weights: list[float], mix: MixConfig, batch_tokens: int, seed: int
) -> tuple[Updates, dict[str, int]]:
    """Return the updates, and how many pairs an epoch draws from each corpus."""
    sizes = list(corpora.values())
    draws = draws_per_epoch(mix, sizes, weights)
    by_name = dict(zip(corpora, draws, strict=True))
    if draws != sizes or len(sizes) > 1:
        log.info("an epoch draws %s", ", ".join(f"{count:,} from {name}" for name, count in by_name.items()))
    rows_of_epoch = None if draws == sizes else partial(epoch_rows, sizes, draws, seed)
    return Updates(pairs.widths, batch_tokens, seed, rows_of_epoch), by_name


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
