"""The loss of a batch, in two ways on the same weights: transformers' own forward, and a faster one."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from regraft.batches.batching import Numbers
from regraft.models.hardware import to_device
from regraft.models.io import IGNORED, Model, logits_for
from regraft.training.fast.anatomy import Attention, Branches, FeedForward, Module, Stack, stacks
from regraft.training.fast.dropout import Masks
from regraft.training.fast.fused import DroppedRelu, RootMeanSquareNorm, head_loss
from regraft.training.fast.packing import Packing
from regraft.training.layer_stats import show


class Batch(NamedTuple):
    source: Numbers
    """[pairs, length], padded with the pad id."""
    labels: Numbers
    """[pairs, length], padded with `IGNORED`."""
    weights: NDArray[np.float32]
    """Of the labels' losses."""


class Reference(nn.Module):
    def __init__(self, model: Model, recomputes: bool) -> None:
        super().__init__()
        self.model = model
        if recomputes:
            model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})

    def forward(self, batch: Batch, smoothing: float, scale: Tensor) -> Tensor:
        """The weighted sum of the labels' losses, times `scale`."""
        source, labels, weights = (to_device(part, scale.device) for part in batch)
        logits = logits_for(self.model, source, labels).flatten(0, 1).float()
        losses = cross_entropy(logits, labels.flatten(), reduction="none", label_smoothing=smoothing)
        return (losses * weights.flatten()).sum() * scale


class _Side(NamedTuple):
    packing: Packing
    mask: Tensor
    """Added to the scores of attention to this side."""
    states: Tensor


class Fast(nn.Module):
    """States are [tokens, width], without padding. Only attention pads, to the batch's longest sentence."""

    def __init__(self, model: Model, recomputes: bool) -> None:
        super().__init__()
        self.model, self.recomputes, self.masks = model, recomputes, Masks()
        self.encoder, self.decoder = stacks(model)

    def forward(self, batch: Batch, smoothing: float, scale: Tensor) -> Tensor:
        config, head, real = self.model.config, self.model.get_output_embeddings(), batch.labels != IGNORED
        before = np.roll(batch.labels, 1, axis=1)
        before[:, 0] = config.decoder_start_token_id
        source = self._stack(self.encoder, batch.source, batch.source != config.pad_token_id, None)
        states = self._stack(self.decoder, before, real, source).states
        labels, weights = (to_device(part[real], scale.device) for part in (batch.labels, batch.weights))
        bias = getattr(self.model, "final_logits_bias", None)
        return head_loss(states, head.weight, bias, labels, weights * scale, smoothing, partial(show, head))

    def _stack(self, stack: Stack, ids: Numbers, real: NDArray[np.bool_], source: _Side | None) -> _Side:
        table, device = stack.table, self.model.device
        packing = Packing(real, stack.heads, device)
        # The head gives a tied table a dense gradient, to which these few rows are added.
        sparse = table.weight is self.model.get_output_embeddings().weight
        states = embedding(to_device(ids[real], device), table.weight, table.padding_idx, sparse=sparse)
        states = show(table, states) * stack.table_scale
        if stack.positions:
            states = states + embedding(packing.places, stack.positions(packing.length))
        states = self._dropped(_normed(stack.first_norm, states), stack.dropout)

        # No token of the target looks ahead, and so none sees its padding.
        mask = states.new_full([packing.length] * 2, -torch.inf).triu_(1) if source else packing.mask
        if stack.relative_bias:
            mask = mask + stack.relative_bias(packing.length, packing.length).contiguous()
        layer = partial(checkpoint, self._layer, use_reentrant=False) if self.recomputes else self._layer
        for branches in stack.layers:
            states = layer(stack, branches, _Side(packing, mask, states), source)
        states = self._dropped(_normed(stack.last_norm, states), stack.last_dropout)
        return _Side(packing, packing.mask, _rounded(states * stack.output_scale))

    def _layer(self, stack: Stack, branches: Branches, side: _Side, source: _Side | None) -> Tensor:
        states = side.states
        for norm, branch in branches:
            own = side._replace(states=_rounded(_normed(norm, states) if stack.normalizes_before else states))
            if isinstance(branch, Attention):
                change = self._attention(branch, own, source if source and branch.crosses else own)
            else:
                change = self._feed_forward(branch, own.states)
            change = self._dropped(change, stack.dropout, in_place=True)
            states = change.add_(states) if change.dtype == states.dtype else states + change
            states = states if stack.normalizes_before else norm(states)
        return states

    def _attention(self, part: Attention, asking: _Side, seen: _Side) -> Tensor:
        query = asking.packing.pad(part.query(asking.states))
        key, value = (seen.packing.pad(project(seen.states)) for project in (part.key, part.value))
        rate, mask = part.dropout * self.training, seen.mask.to(query.dtype)
        if query.is_cuda or not (rate or mask.requires_grad):  # the CPU's fused kernel can do neither
            mixed = scaled_dot_product_attention(query, key, value, mask, rate, scale=part.scale)
        else:
            scores = torch.add(mask, query @ key.mT, alpha=part.scale)
            mixed = self._dropped(scores.softmax(dim=-1), rate) @ value
        change: Tensor = part.out(asking.packing.unpad(mixed))
        return change

    def _feed_forward(self, part: FeedForward, states: Tensor) -> Tensor:
        inner = part.into(states)
        if isinstance(part.activation, nn.ReLU) and not part.gate:
            rate = part.dropout * self.training
            inner = DroppedRelu.apply(inner, self.masks.like(inner, rate) if rate else None, rate)
        else:
            inner = part.activation(inner) * part.gate(states) if part.gate else part.activation(inner)
            inner = self._dropped(inner, part.dropout)
        change: Tensor = part.out(inner)
        return change

    def _dropped(self, values: Tensor, rate: float, in_place: bool = False) -> Tensor:
        if not (rate and self.training):
            return values
        return (values.mul_ if in_place else values.mul)(self.masks.like(values, rate))


def _normed(norm: Module | None, states: Tensor) -> Tensor:
    if norm and hasattr(norm, "variance_epsilon"):
        return show(norm, RootMeanSquareNorm.apply(states, norm.weight, norm.variance_epsilon))
    return norm(states) if norm else states


def _rounded(states: Tensor) -> Tensor:
    """Once, where autocast would do it for each layer that reads them."""
    kind = states.device.type
    return states.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else states


FORWARDS = {"reference": Reference, "fast": Fast}
