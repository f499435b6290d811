"""The `frames_train` step: trains the network, and gives what is best on dev: a checkpoint, or else the start."""

import logging
import shutil
from pathlib import Path
from typing import cast

from regraft.base.step_folder import STATS
from regraft.batches.batching import Updates, bucket_widths
from regraft.config.schema import TrainConfig
from regraft.frames.network import Network
from regraft.frames.store import Utterances
from regraft.frames.trainer import FrameTrainer
from regraft.models.hardware import memory_bounded_by
from regraft.steps.train import LAYERS, warn_of_keeping_the_start
from regraft.training.data import update_count
from regraft.training.loop import Loop
from regraft.training.monitor import JOURNAL
from regraft.training.progress import DevFigures, ranking_key
from regraft.training.selection import Selected

log = logging.getLogger(__name__)


class FrameTrainStats(Selected):
    start: DevFigures
    steps: int
    best_step: int
    skipped_steps: int
    seconds: float
    frames_per_second: float
    """The time includes validation and checkpoints."""
    padding_share: float
    device: str
    ranks: int
    precision: str


def train_frames(
    cfg: TrainConfig,
    seed: int,
    streams: int,
    max_frames: int,
    frames_data: Path,
    frames_remap: Path,
    folder: Path,
    out: Path,
) -> FrameTrainStats:
    """Every rank calls this, and the first writes. Without a training set, there are no updates."""
    has_training_set, dev = "train" in STATS.read(frames_data), Utterances(frames_data, "dev")
    data = Utterances(frames_data, "train") if has_training_set else dev
    updates = Updates(bucket_widths(data.lengths), max_frames, seed, max_rows=streams)
    total = update_count(cfg, updates) if has_training_set else 0
    with memory_bounded_by("frames.max_frames"):
        trainer = FrameTrainer(Network.load(frames_remap / "model", cfg.dropout), cfg)
        ranks = trainer.ranks
        log.info("%d updates, %d to an epoch, on %s", total, updates.in_epoch(0), ranks.device.type)
        loop = Loop(trainer, data, updates, total, lambda _: trainer.measure(dev), folder, unit="utterances")
        selected, progress = loop.run(), loop.progress

    network, best_step = trainer.network.cpu(), progress.best_step
    if ranking_key(loop.start) < ranking_key(selected):
        warn_of_keeping_the_start(loop.start, selected, f"train.lr={trainer.peak_rate / 10:.2g}, or more utterances")
        network, best_step, selected = Network.load(frames_remap / "model"), 0, cast(Selected, loop.start)
    if ranks.is_first:
        network.save(out / "model")
        LAYERS.write(out, progress.layers)
        shutil.copyfile(folder / JOURNAL, out / JOURNAL)
    speed = progress.tokens / progress.seconds if progress.step else 0.0
    log.info("%s frames done, %s a second", f"{progress.tokens:,}", f"{speed:,.0f}")
    return {
        **selected,
        "start": loop.start,
        "steps": progress.step,
        "best_step": best_step,
        "skipped_steps": progress.skipped_updates,
        "seconds": round(progress.seconds, 1),
        "frames_per_second": round(speed, 1),
        "padding_share": round(1 - progress.tokens / progress.padded_tokens, 4) if progress.step else 0.0,
        "device": ranks.device.type,
        "ranks": ranks.count,
        "precision": "fp32",
    }
