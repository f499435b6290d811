"""A model with its optimizer, on each rank: one update, and the loss on a data set."""

import gc
import logging
import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from regraft.base.records import Record
from regraft.batches.batching import Numbers, cut
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import TrainConfig
from regraft.models.hardware import DTYPES, choose_precision, keep_freed_memory, read_later, to_device
from regraft.models.io import IGNORED, Model
from regraft.models.ranks import join
from regraft.parents.families import FAMILIES
from regraft.training.forward import FORWARDS, Batch
from regraft.training.freezing import Freezing
from regraft.training.layer_stats import LayerWatch
from regraft.training.lora import add_adapters
from regraft.training.memory import fitting_tokens
from regraft.training.optimizer import adamw, default_rate, step

NOT_FINITE, OVERFLOW = "loss or gradient not finite", "fp16 overflow"

log = logging.getLogger(__name__)


class Update(NamedTuple):
    """The same on all ranks, but for the activations in `layers`."""

    rows: Numbers
    rate: float
    loss: float
    """Per target token."""
    skipped: str
    """Why the weights were left as they were."""
    tokens: int
    padded_tokens: int
    """Both are of both sides."""
    layers: Record | None


class Learner:
    def __init__(self, model: Model, cfg: TrainConfig, rows: Path | None = None, seed: int = 0) -> None:
        """`rows` is the file that tells new rows from inherited ones, and `seed` starts any adapters."""
        self.cfg, self.ranks = cfg, join()
        self.device = self.ranks.device
        keep_freed_memory()
        self.precision = choose_precision(cfg.precision, self.device)
        self.merge_adapters = add_adapters(model, cfg, seed) if cfg.lora_rank else lambda: None
        self.model = model.to(self.device)
        self.freezing = Freezing(self.model, cfg, rows)
        self.forward: Any = FORWARDS[cfg.forward](self.model, cfg.gradient_checkpointing)
        self.shared: Any = None
        """`forward` as it is called for an update, where several ranks exchange its gradients."""
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.family = FAMILIES[model.config.model_type]
        relative = self.family.relative_lr if cfg.relative_lr is None else cfg.relative_lr
        self.peak_rate = cfg.lr or default_rate(relative, model.config.d_model)
        self.optimizer = adamw(self.model, cfg.weight_decay, relative, undecayed=self.freezing.inherited)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == "fp16")
        self.max_tokens = min(cfg.max_tokens, cfg.batch_tokens)
        self._one = torch.ones((), device=self.device)

    def prepare(self, pairs: TokenizedPairs, dev: TokenizedPairs) -> None:
        """Find how much the device takes, and join the other ranks. It comes before the optimizer has any state."""
        wanted = min(self.max_tokens, -(-self.cfg.batch_tokens // self.ranks.count) + int(pairs.widths.max()))
        found = min(self.ranks.gather(fitting_tokens(self._attempt, pairs.widths, wanted, self.cfg.max_sentences)))
        if found < wanted:
            self.max_tokens = found
            log.warning("The device takes only %d tokens at once, so each update is divided further.", found)
        with torch.no_grad():  # dev keeps its long pairs, and they had better fail now than at the first validation
            self._summed_loss(dev, self._parts(dev, dev.rows)[-1])
        for weight in (weight for weight in self.weights.values() if weight.grad is None):
            self.freezing.free.discard(weight)  # the exchange would wait for it in vain
        self.optimizer.zero_grad()
        self.enter(0)

    def enter(self, done: int) -> None:
        """Before the update that follows `done` others. The exchange is made for the tensors that learn."""
        if (self.freezing.enter(done) or not self.shared) and self.ranks.count > 1:
            self.shared = None
            gc.collect()  # the old one must have taken its hooks off
            self.shared = _shared(self.forward)

    @property
    def remedy(self) -> str:
        """For a loss that is not finite."""
        return "Set train.precision to bf16 or fp32." if self.precision == "fp16" else "Lower train.lr."

    def update(self, pairs: TokenizedPairs, rows: Numbers, rate: float, watched: bool = False) -> Callable[[], Update]:
        """Learn from `rows`, of which this rank takes its share. Only asking for the result waits for a GPU."""
        watch = LayerWatch(self.model) if watched and self.ranks.is_first else None
        scale = self.scaler.scale(self._one)
        totals = self.ranks.sum_on_device(self._gather_gradients(pairs, rows, scale))
        self.scaler.unscale_(self.optimizer)
        self.freezing.mask_gradients()
        if self.family.pad_is_start and (gradient := self.model.get_decoder().embed_tokens.weight.grad) is not None:
            gradient[self.model.config.pad_token_id].zero_()  # a tied head sends it one, despite `padding_idx`
        layers = watch.close() if watch else None
        failed = step(self.optimizer, totals[0], rate, self.cfg.clip_norm)
        figures = read_later(torch.stack([*totals, failed, scale]))
        self.scaler.update()
        self.optimizer.zero_grad()
        tokens = int(pairs.source.lengths(rows).sum() + pairs.target.lengths(rows).sum())

        def result() -> Update:
            loss, padded, failed, scale = figures()
            # The scale falls until the gradients fit.
            reason = OVERFLOW if math.isfinite(loss) and scale > 1 else NOT_FINITE
            return Update(rows, rate, loss, reason if failed else "", tokens, int(padded), layers)

        return result

    @torch.no_grad()
    def loss(self, pairs: TokenizedPairs) -> float:
        """Per target token, without dropout or smoothing."""
        self.forward.eval()
        parts = self._parts(pairs, pairs.rows)[self.ranks.share]
        [total] = self.ranks.sum(float(sum(self._summed_loss(pairs, part).double() for part in parts)))
        return total / len(pairs.target.ids)

    @torch.no_grad()
    def culprits(self, pairs: TokenizedPairs, rows: Numbers) -> Numbers:
        """Those of `rows` whose own loss is not finite."""
        self.forward.eval()
        return rows[[not self._summed_loss(pairs, row[None]).isfinite().item() for row in rows]]

    def _gather_gradients(self, pairs: TokenizedPairs, rows: Numbers, scale: torch.Tensor) -> torch.Tensor:
        """Returns this rank's part of the loss, and its padded tokens."""
        self.forward.train()
        tokens, own = int(pairs.target.lengths(rows).sum()), rows[self.ranks.share]
        # A rank without a share must still take part in the exchange. It runs a pair that counts for nothing.
        parts, counts = (self._parts(pairs, own), 1) if len(own) else ([rows[:1]], 0)
        padded = sum(
            len(part) * (pairs.source.lengths(part).max() + pairs.target.lengths(part).max()) for part in parts
        )
        totals = to_device(np.array([0, counts * padded], np.float64), self.device)
        scale = scale * self.ranks.count  # the exchange takes the mean of the ranks
        with torch.autocast(self.device.type, enabled=False):  # keeps the cast weights from one part to the next
            for part in parts:
                with self.shared.no_sync() if self.shared and part is not parts[-1] else nullcontext():
                    # Each part is divided by the tokens of the whole update, so no division changes the gradient.
                    loss = self._summed_loss(pairs, part, scale * (counts / tokens))
                    loss.backward()
                totals[0] += loss.detach() / scale
        return totals

    def _attempt(self, count: int, width: int) -> None:
        """A backward pass beside as much memory as the optimizer and the exchange will take."""
        self.forward.train()
        copies = 2 + (self.ranks.count > 1)
        reserved = [weight.new_empty(copies, *weight.shape) for weight in self.weights.values()]
        ids = np.full((count, width), self.model.config.eos_token_id)
        self._run(Batch(ids, ids, np.ones(ids.shape, np.float32)), self._one).backward()
        del reserved

    def _parts(self, pairs: TokenizedPairs, rows: Numbers) -> list[Numbers]:
        return cut(rows, pairs.widths, self.max_tokens, self.cfg.max_sentences)

    def _summed_loss(self, pairs: TokenizedPairs, rows: Numbers, scale: torch.Tensor | None = None) -> torch.Tensor:
        source, labels = pairs.source.padded(rows, self.model.config.pad_token_id), pairs.target.padded(rows, IGNORED)
        return self._run(Batch(source, labels, pairs.loss_weights(rows)), scale)

    def _run(self, batch: Batch, scale: torch.Tensor | None) -> torch.Tensor:
        """With a `scale`, for an update."""
        with torch.autocast(self.device.type, DTYPES.get(self.precision), enabled=self.precision in DTYPES):
            if scale is None:
                loss: torch.Tensor = self.forward(batch, 0.0, self._one)
            else:
                loss = (self.shared or self.forward)(batch, self.cfg.label_smoothing, scale)
        return loss


def _shared(forward: torch.nn.Module) -> DistributedDataParallel:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # the argument's new name is too new
        return DistributedDataParallel(forward, broadcast_buffers=False)
