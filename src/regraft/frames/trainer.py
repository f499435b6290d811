"""Makes a frame labeller's updates on one rank, and measures it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from regraft.batches.batching import Integers, bucket_widths, make_batches
from regraft.config.shared_schema import LoopConfig
from regraft.frames.network import Network
from regraft.frames.store import Batch, Utterances
from regraft.models.hardware import keep_freed_memory, read_later, to_device
from regraft.models.ranks import join_ranks
from regraft.training.layer_stats import LayerRecorder
from regraft.training.optimizer import adamw, clip_and_step
from regraft.training.stats import DevFigures
from regraft.training.updater import NOT_FINITE, Update

DEFAULT_RATE = 0.003
SCORED_FRAMES = 8000
"""A batch without gradients has at most this many frames, padding included."""


class FrameTrainer:
    """Implements `Updater` with frame-level cross-entropy. Each rank takes a shard of an update's streams."""

    def __init__(self, network: Network, cfg: LoopConfig) -> None:
        keep_freed_memory()
        self.cfg, self.ranks, self.shards_checkpoints = cfg, join_ranks(), False
        self.network = network.to(self.ranks.device)
        self.parameters = dict(network.named_parameters())
        self.optimizer = adamw(network, cfg.weight_decay, relative=False)
        self.scaler = torch.amp.GradScaler(self.ranks.device.type, enabled=False)
        self.peak_rate = cfg.lr if isinstance(cfg.lr, float) else DEFAULT_RATE
        self.precision = "fp32"

    def enter_phase(self, done: int) -> None:
        """Nothing is ever frozen."""

    def update(self, data: Utterances, rows: Integers, rate: float, watched: bool) -> Callable[[], Update]:
        self.network.train()
        recorder = LayerRecorder(self.network) if watched and self.ranks.is_first else None
        shard = rows[self.ranks.shard]
        # A rank without streams must still join the all-reduce, so it runs one that counts for nothing.
        scale = bool(len(shard)) / sum(float(data.targets(row)["mass"].sum()) for row in rows)
        loss = scale * summed_loss(
            self.network, data.batch(shard if len(shard) else rows[:1]), self.cfg.label_smoothing or 0.0
        )
        loss.backward()
        loss = loss.detach()
        self._all_reduce([loss, *(p.grad for p in self.parameters.values() if p.grad is not None)])
        layers = recorder.close() if recorder else None
        read_figures = read_later(torch.stack([loss, clip_and_step(self.optimizer, loss, rate, self.cfg.clip_norm)]))
        self.optimizer.zero_grad()
        lengths = data.lengths[rows]

        def result() -> Update:
            loss, failed = read_figures()
            frames, padded = int(lengths.sum()), int(lengths.max()) * len(rows)
            return Update(rows, rate, loss, NOT_FINITE if failed else "", frames, padded, layers)

        return result

    def _all_reduce(self, tensors: list[Tensor]) -> None:
        """Sum each tensor over the ranks, in place and in one message."""
        if self.ranks.count > 1:
            sums = self.ranks.sum_on_device(torch.cat([tensor.ravel() for tensor in tensors]))
            for tensor, part in zip(tensors, sums.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(part.view_as(tensor))

    def explain_failure(self, data: Utterances, rows: Integers) -> str:
        return f"one of {', '.join(data.names[row] for row in rows)}. Lower train.lr."

    @torch.no_grad()
    def measure(self, data: Utterances) -> DevFigures:
        """Every rank must call this."""
        self.network.eval()
        shard = make_batches(np.arange(len(data.names)), bucket_widths(data.lengths), SCORED_FRAMES)[self.ranks.shard]
        sums = np.zeros(2)
        for batch in map(data.batch, shard):
            sums += float(summed_loss(self.network, batch)), batch.masses.sum(dtype=np.float64)
        loss, mass = self.ranks.sum(*sums)
        return {"dev_loss": loss / mass}


def log_posteriors(network: Network, batch: Batch) -> Tensor:
    """Return [length, streams, classes]."""
    posteriors: Tensor = network(*(to_device(array, network.mean.device) for array in (batch.features, batch.lengths)))
    return posteriors


def summed_loss(network: Network, batch: Batch, smoothing: float = 0.0) -> Tensor:
    """Return the cross-entropy of all the batch's targets, each times its mass."""
    places, labels, masses = (to_device(array, network.mean.device) for array in batch[2:])
    by_frame = log_posteriors(network, batch).flatten(0, 1)
    of_labels = by_frame[places, labels]
    return -(masses * (of_labels.lerp(by_frame.mean(dim=1)[places], smoothing) if smoothing else of_labels)).sum()
