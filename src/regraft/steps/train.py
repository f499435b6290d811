"""The `train` step: trains the remapped model, and gives what is best on dev: a checkpoint, or else the start."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypedDict

from regraft.base.choices import Choices
from regraft.base.records import RecordFile
from regraft.base.step_folder import STATS
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import MixConfig, TrainConfig
from regraft.models.hardware import memory_bounded_by
from regraft.models.io import load_model, save_model
from regraft.training.choices import adjusted_rate, choose_denoising, choose_settings, situation_of
from regraft.training.data import DENOISING, open_training_data, validation_interval
from regraft.training.epochs import choose_updates
from regraft.training.loop import Loop
from regraft.training.lora import choose_adapters, load_for_training
from regraft.training.memory import peak_bytes
from regraft.training.minutes import fit_length
from regraft.training.priming import prime_output_layer
from regraft.training.progress import HistoryEntry
from regraft.training.rival import Contestant, keep_the_better
from regraft.training.stats import TranslationTrainingStats
from regraft.training.trainer import Trainer
from regraft.training.updater import NOT_FINITE
from regraft.training.validation import Validator
from regraft.vocabulary.hf_tokenizer import copy_tokenizer


class History(TypedDict):
    history: list[HistoryEntry]


HISTORY: RecordFile[History] = RecordFile("history.json")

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
    probe: Path | None = None,
    trials: Path | None = None,
    further: dict[str, Path] | None = None,
    start: Path | None = None,
    devs: list[str] | None = None,
    parent_remap: Path | None = None,
    parent_tokenize: Path | None = None,
) -> TranslationTrainingStats:
    """Train the model of `remap` on the pairs of `tokenize`. Every rank calls this, and the first writes.

    `folder` outlives a failed attempt, and holds the checkpoints. `corpus` has the text that choices go by.
    With `trials`, the learning rate is the one that they chose. With `start`, the model is that of an earlier
    training. `further` has more tokenize folders to train on, and `devs` the stems of more dev sets.
    With `parent_remap` and `parent_tokenize`, the untouched parent competes, if the `probe` has found some skill.
    """
    model = (start or remap) / "model"
    situation, choices, timing_seconds = situation_of(remap, probe, corpus), Choices(), 0.0
    if DENOISING in (further or {}):
        cfg = choose_denoising(cfg, situation, choices)
    data = open_training_data(cfg, seed, mix, weights, loss_weights, tokenize, further or {})
    cfg = choose_adapters(cfg, model, bool(situation.new_rows), folder, choices)
    cfg, data = choose_updates(cfg, situation, data, folder, choices)
    dev_sets = {stem: TokenizedPairs(tokenize, stem) for stem in ("dev", *(devs or ()))}

    def validator(trainer: Trainer, best_by: str | None, total: int) -> Validator:
        return Validator(trainer, dev_sets, model, corpus if best_by == "chrf" else None, data.pairs_in(total))

    def validation(trainer: Trainer, total: int) -> Callable[[], object]:
        best_by = choose_settings(cfg, situation, data._replace(total=total), Choices()).best_by
        return partial(validator(trainer, best_by, total).measure, 0)

    with memory_bounded_by("train.max_tokens"):
        if cfg.minutes and cfg.max_steps is None:
            of_trials = min(STATS.read(trials)["seconds"], 30 * cfg.minutes) if trials else 0  # at most half
            length = fit_length(cfg, data, 60 * cfg.minutes - of_trials, remap, validation, folder)
            data = data._replace(total=choices.make("train.max_steps", length["updates"], length["reason"]))
            cfg = choices.fill(cfg, "train.validate_steps", length["validate_steps"], "validating takes time too")
            timing_seconds = length["seconds"]
        pairs, dev, updates, total = data.pairs, data.dev, data.updates, data.total
        cfg = choose_settings(cfg, situation, data, choices)
        cfg = replace(cfg, validate_steps=validation_interval(cfg, updates, total, are_costly=cfg.best_by == "chrf"))
        network = load_for_training(model, cfg)
        if total and not start and situation.needs_priming(cfg):
            prime_output_layer(network, pairs)
        trainer = Trainer(network, cfg, remap / "rows.jsonl", seed)
        ranks = trainer.ranks
        where = f"{ranks.count} ranks on {trainer.device.type}" if ranks.count > 1 else trainer.device.type
        log.info("%d updates, %d to an epoch, on %s in %s", total, updates.in_epoch(0), where, trainer.precision)
        if total:
            trainer.prepare(pairs, dev)
        measure = validator(trainer, cfg.best_by, total).measure
        loop = Loop(trainer, pairs, updates, total, measure, folder, length_keys="train.minutes or train.epochs")
        if trials:
            trainer.peak_rate = choices.make("train.lr", STATS.read(trials)["lr"], "its trial had the lowest dev loss")
        elif cfg.lr is None:
            rate, reason = adjusted_rate(trainer.peak_rate, cfg, situation, loop.start["dev_loss"])
            trainer.peak_rate = choices.make("train.lr", rate, reason)
        of_loop = loop.run(remedies="train.lr=auto, or more pairs")

    progress = loop.progress
    stats: TranslationTrainingStats = {
        **of_loop,
        "seconds": round(progress.seconds + timing_seconds, 1),
        "pairs": progress.pairs,
        "pairs_per_epoch": data.pairs_per_epoch,
        "skipped_pairs": progress.skipped_pairs,
        "stopped_early": progress.step < total,
        "tokens_per_second": round(progress.tokens_per_second, 1),
        "peak_memory_bytes": max(ranks.gather(peak_bytes(trainer.device))),
        "trained_weights": sum(parameter.numel() for parameter in trainer.parameters.values()),
        "lr": trainer.peak_rate,
        "choices": choices,
        "contest": None,
    }
    _log_summary(stats, progress.best_step)
    trainer.gather_model()
    if ranks.is_first:
        save_model(
            trainer.model if stats["best_step"] else load_model(model, cfg.dropout, keeps_bf16=True), out / "model"
        )
        copy_tokenizer(model, out / "model")
        HISTORY.write(out, {"history": progress.history})
        loop.save_logs(out)
        if parent_remap and parent_tokenize and corpus and probe and STATS.read(probe)["skill"] != "none":
            trainer.model.cpu()  # makes room on the device
            parent, child = Contestant(parent_remap / "model", parent_tokenize), Contestant(out / "model", tokenize)
            stats["contest"] = contest = keep_the_better(parent, child, corpus, trainer.device, out)
            if contest["parent_won"]:
                stats["best_step"] = 0
    return stats


def _log_summary(stats: TranslationTrainingStats, best_update: int) -> None:
    if stats["stopped_early"]:
        log.info("stopped early: no better on dev since update %d", best_update)
    if count := stats["skipped_pairs"].get(NOT_FINITE):
        log.warning("Pairs in updates that were skipped, as the loss or its gradient was not finite: %d.", count)
    log.info(
        "%s pairs done, %s skipped; %.0f tokens/s, %.1f%% padding, %.2f GiB at the peak",
        f"{stats['pairs']:,}",
        ", ".join(f"{count:,} ({reason})" for reason, count in stats["skipped_pairs"].items()) or "none",
        stats["tokens_per_second"],
        100 * stats["padding_share"],
        stats["peak_memory_bytes"] / 2**30,
    )
