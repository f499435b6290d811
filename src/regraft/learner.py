"""A model with its optimizer, on each rank: one update, and the loss on a data set."""

import logging
import math
import warnings
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import clip_grads_with_norm_, get_total_norm

from regraft.batching import Numbers, cut
from regraft.families import FAMILIES
from regraft.hardware import DTYPES, choose_precision
from regraft.layers import LayerWatch
from regraft.memory import fitting_tokens
from regraft.models import IGNORED, Model, logits_for
from regraft.optimizer import adamw, default_rate, set_learning_rate
from regraft.ranks import Ranks, join
from regraft.schema import TrainConfig
from regraft.storage import Record
from regraft.tokens import TokenizedPairs

NOT_FINITE, OVERFLOW = "loss or gradient not finite", "fp16 overflow"

log = logging.getLogger(__name__)


class Update(NamedTuple):
    """The same on all ranks, but for the activations in `layers`."""

    loss: float
    """Per target token."""
    skipped: str
    """Why the weights were left as they were."""
    tokens: int
    padded_tokens: int
    """Both are of both sides."""
    layers: Record | None


class Learner:
    def __init__(self, model: Model, cfg: TrainConfig, ranks: Ranks | None = None) -> None:
        self.cfg, self.ranks = cfg, ranks or join()
        self.device = self.ranks.device
        self.precision = choose_precision(cfg.precision, self.device)
        self.model = model.to(self.device)
        self.shared: Any = None
        """The model as it is called for an update, where several ranks exchange its gradients."""
        if cfg.gradient_checkpointing:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its new name is too new
                model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.family = FAMILIES[model.config.model_type]
        relative = self.family.relative_lr if cfg.relative_lr is None else cfg.relative_lr
        self.peak_rate = cfg.lr or default_rate(relative, model.config.d_model)
        self.optimizer = adamw(self.weights.values(), cfg.weight_decay, relative)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == "fp16")
        self.max_tokens = min(cfg.max_tokens, cfg.batch_tokens)

    def prepare(self, pairs: TokenizedPairs, dev: TokenizedPairs) -> None:
        """Find how much the device takes, and join the other ranks. It comes before the optimizer has any state."""
        wanted = min(self.max_tokens, -(-self.cfg.batch_tokens // self.ranks.count) + int(pairs.widths.max()))
        found = min(self.ranks.gather(fitting_tokens(self._attempt, pairs.widths, wanted, self.cfg.max_sentences)))
        if found < wanted:
            self.max_tokens = found
            log.warning("The device takes only %d tokens at once, so each update is divided further.", found)
        with torch.no_grad():  # dev keeps its long pairs, and they had better fail now than at the first validation
            self._summed_loss(self.model, dev, self._parts(dev, dev.rows)[-1], 0.0)
        if self.ranks.count > 1:
            for weight in self.weights.values():
                weight.requires_grad_(weight.grad is not None)  # the others would be waited for in vain
            self.shared = DistributedDataParallel(self.model, broadcast_buffers=False)
        self.optimizer.zero_grad()

    def update(self, pairs: TokenizedPairs, rows: Numbers, rate: float, watched: bool = False) -> Update:
        """Learn from `rows`, of which this rank takes its share."""
        watch = LayerWatch(self.model) if watched and self.ranks.is_first else None
        loss, padded = self.ranks.sum(*self._gather_gradients(pairs, rows))
        self.scaler.unscale_(self.optimizer)
        if self.family.pad_is_start:
            # A tied head sends the row a gradient, which `padding_idx` does not stop.
            self.model.get_decoder().embed_tokens.weight.grad[self.model.config.pad_token_id] = 0
        layers = watch.close() if watch else None
        norm = get_total_norm([weight.grad for weight in self.weights.values() if weight.grad is not None])
        skipped = "" if math.isfinite(loss + norm.item()) else NOT_FINITE
        if not skipped:
            if self.cfg.clip_norm:
                clip_grads_with_norm_(self.weights.values(), self.cfg.clip_norm, norm)
            set_learning_rate(self.optimizer, rate)
            self.optimizer.step()
        elif math.isfinite(loss) and self.scaler.get_scale() > 1:
            skipped = OVERFLOW  # the scale falls until the gradients fit
        self.scaler.update()
        self.optimizer.zero_grad()
        tokens = int(pairs.source.lengths(rows).sum() + pairs.target.lengths(rows).sum())
        return Update(loss, skipped, tokens, int(padded), layers)

    @torch.no_grad()
    def loss(self, pairs: TokenizedPairs) -> float:
        """Per target token, without dropout or smoothing."""
        self.model.eval()
        parts = self._parts(pairs, pairs.rows)[self.ranks.share]
        [total] = self.ranks.sum(sum(self._summed_loss(self.model, pairs, part, 0.0).item() for part in parts))
        return total / len(pairs.target.ids)

    @torch.no_grad()
    def culprits(self, pairs: TokenizedPairs, rows: Numbers) -> Numbers:
        """Those of `rows` whose own loss is not finite."""
        self.model.eval()
        return rows[[not self._summed_loss(self.model, pairs, row[None], 0.0).isfinite().item() for row in rows]]

    def _gather_gradients(self, pairs: TokenizedPairs, rows: Numbers) -> tuple[float, int]:
        """Returns this rank's part of the loss, and its padded tokens."""
        self.model.train()
        # Each part is divided by the tokens of the whole update, so that no way of dividing it changes the gradient.
        tokens, own = int(pairs.target.lengths(rows).sum()), rows[self.ranks.share]
        total, padded = torch.zeros((), device=self.device), 0
        # A rank without a share must still take part in the exchange. It runs a pair that counts for nothing.
        parts, factor = (self._parts(pairs, own), 1) if len(own) else ([rows[:1]], 0)
        for part in parts:
            with self.shared.no_sync() if self.shared and part is not parts[-1] else nullcontext():
                loss = (
                    self._summed_loss(self.shared or self.model, pairs, part, self.cfg.label_smoothing)
                    / tokens
                    * factor
                )
                self.scaler.scale(loss * self.ranks.count).backward()  # the exchange takes the mean of the ranks
            total += loss.detach()
            padded += factor * len(part) * int(pairs.source.lengths(part).max() + pairs.target.lengths(part).max())
        return total.item(), padded

    def _attempt(self, count: int, width: int) -> None:
        """A backward pass beside as much memory as the optimizer and the exchange will take."""
        self.model.train()
        copies = 2 + (self.ranks.count > 1)
        reserved = [weight.new_empty(copies, *weight.shape) for weight in self.weights.values()]
        ids = np.full((count, width), self.model.config.eos_token_id)
        self._losses(self.model, ids, ids, self.cfg.label_smoothing, "sum").backward()
        del reserved

    def _parts(self, pairs: TokenizedPairs, rows: Numbers) -> list[Numbers]:
        return cut(rows, pairs.widths, self.max_tokens, self.cfg.max_sentences)

    def _summed_loss(self, model: Model, pairs: TokenizedPairs, rows: Numbers, smoothing: float) -> torch.Tensor:
        source, labels = pairs.source.padded(rows, self.model.config.pad_token_id), pairs.target.padded(rows, IGNORED)
        if (weights := pairs.loss_weights(rows)) is None:
            return self._losses(model, source, labels, smoothing, "sum")
        losses = self._losses(model, source, labels, smoothing, "none").view(labels.shape)
        return (losses * torch.from_numpy(weights).to(self.device)).sum()

    def _losses(
        self, model: Model, sources: Numbers, targets: Numbers, smoothing: float, reduction: str
    ) -> torch.Tensor:
        source, labels = (torch.from_numpy(ids).to(self.device) for ids in (sources, targets))
        with torch.autocast(self.device.type, DTYPES.get(self.precision), enabled=self.precision in DTYPES):
            logits = logits_for(model, source, labels)
        return cross_entropy(
            logits.flatten(0, 1).float(),
            labels.flatten(),
            ignore_index=IGNORED,
            reduction=reduction,
            label_smoothing=smoothing,
        )
