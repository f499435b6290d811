"""A model with its optimizer: one update, and the loss on a data set."""

import torch
from torch.nn.functional import cross_entropy

from regraft.batching import Numbers, cut
from regraft.families import FAMILIES
from regraft.hardware import choose_device, choose_precision
from regraft.models import IGNORED, Model, logits_for
from regraft.optimizer import adamw, default_rate, set_learning_rate
from regraft.schema import TrainConfig
from regraft.tokens import TokenizedPairs


class Learner:
    def __init__(self, model: Model, cfg: TrainConfig) -> None:
        self.cfg = cfg
        self.device = choose_device()
        self.precision = choose_precision(cfg.precision, self.device)
        self.model = model.to(self.device)
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.family = FAMILIES[model.config.model_type]
        relative = self.family.relative_lr if cfg.relative_lr is None else cfg.relative_lr
        self.peak_rate = cfg.lr or default_rate(relative, model.config.d_model)
        self.optimizer = adamw(self.weights.values(), cfg.weight_decay, relative)

    def update(self, pairs: TokenizedPairs, rows: Numbers, rate: float) -> float:
        """Learn from `rows`, and return their loss per target token."""
        self.model.train()
        # Each part is divided by the tokens of the whole update, so that accumulation does not change the gradient.
        tokens = int(pairs.target.lengths(rows).sum())
        total = torch.zeros((), device=self.device)
        for part in self._parts(pairs, rows):
            loss = self._summed_loss(pairs, part, self.cfg.label_smoothing) / tokens
            loss.backward()
            total += loss.detach()
        if self.family.pad_is_start:
            # A tied head sends the row a gradient, which `padding_idx` does not stop.
            self.model.get_decoder().embed_tokens.weight.grad[self.model.config.pad_token_id] = 0
        if self.cfg.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.weights.values(), self.cfg.clip_norm)
        set_learning_rate(self.optimizer, rate)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total.item()

    @torch.no_grad()
    def loss(self, pairs: TokenizedPairs) -> float:
        """Per target token, without dropout or smoothing."""
        self.model.eval()
        total = sum(self._summed_loss(pairs, part, 0.0).item() for part in self._parts(pairs, pairs.rows))
        return total / len(pairs.target.ids)

    def _parts(self, pairs: TokenizedPairs, rows: Numbers) -> list[Numbers]:
        return cut(rows, pairs.widths, min(self.cfg.max_tokens, self.cfg.batch_tokens), self.cfg.max_sentences)

    def _summed_loss(self, pairs: TokenizedPairs, rows: Numbers, smoothing: float) -> torch.Tensor:
        pad = self.model.config.pad_token_id
        source = torch.from_numpy(pairs.source.padded(rows, pad)).to(self.device)
        labels = torch.from_numpy(pairs.target.padded(rows, IGNORED)).to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            logits = logits_for(self.model, source, labels)
        weights = pairs.loss_weights(rows)
        losses = cross_entropy(
            logits.flatten(0, 1).float(),
            labels.flatten(),
            ignore_index=IGNORED,
            reduction="sum" if weights is None else "none",
            label_smoothing=smoothing,
        )
        return losses if weights is None else (losses.view_as(labels) * torch.from_numpy(weights).to(self.device)).sum()
