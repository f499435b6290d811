"""The `frames_train` step: trains the network, and gives what is best on dev: a checkpoint, or else the start."""

import logging
from pathlib import Path

from regraft.base.step_folder import STATS
from regraft.batches.batching import Updates, bucket_widths
from regraft.config.shared_schema import USUAL_DROPOUT, LoopConfig
from regraft.frames.network import Network
from regraft.frames.store import Utterances
from regraft.frames.trainer import FrameTrainer
from regraft.models.hardware import memory_bounded_by
from regraft.training.data import update_count
from regraft.training.loop import Loop
from regraft.training.stats import TrainingStats

log = logging.getLogger(__name__)


class FrameTrainStats(TrainingStats):
    frames_per_second: float
    """The time includes validation and checkpoints."""


def train_frames(
    cfg: LoopConfig,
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
        dropout = USUAL_DROPOUT if cfg.dropout is None else cfg.dropout
        trainer = FrameTrainer(Network.load(frames_remap / "model", dropout), cfg)
        ranks = trainer.ranks
        log.info("%d updates, %d to an epoch, on %s", total, updates.in_epoch(0), ranks.device.type)
        loop = Loop(trainer, data, updates, total, lambda _: trainer.measure(dev), folder, unit="utterances")
        stats = loop.run(remedies="or more utterances")

    if ranks.is_first:
        network = trainer.network.cpu() if stats["best_step"] else Network.load(frames_remap / "model")
        network.save(out / "model")
        loop.save_logs(out)
    speed = loop.progress.tokens_per_second
    log.info("%s frames done, %s a second", f"{loop.progress.tokens:,}", f"{speed:,.0f}")
    return {**stats, "frames_per_second": round(speed, 1)}
