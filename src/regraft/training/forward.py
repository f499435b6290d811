"""Computes the loss of a batch in one of two ways on the same parameters: transformers' forward, or a faster one."""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, rms_norm, scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from regraft.batches.batching import Integers
from regraft.config.schema import TrainConfig
from regraft.models.hardware import to_device
from regraft.models.io import IGNORED_LABEL, Model, logits_for
from regraft.parents.families import FAMILIES
from regraft.training.fast.anatomy import Attention, FeedForward, Layer, Module, Stack, read_stacks
from regraft.training.fast.decoder_only import PackedBatch, last_states, use_packed_attention
from regraft.training.fast.dropout import DropoutMasks
from regraft.training.fast.fused import ReluDropout, RootMeanSquareNorm, TiedLookup, head_loss
from regraft.training.fast.packing import Layout, Packing
from regraft.training.layer_stats import run_forward_hooks

LAYOUTS = {"cpu": Packing, "cuda": Layout}
"""Packing would cost a GPU more than it saves: it launches more kernels, and gives each batch new shapes."""

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    source: Integers
    """[pairs, length], padded as the model's family asks."""
    labels: Integers
    """[pairs, length], padded with `IGNORED_LABEL`."""
    loss_weights: NDArray[np.float32]
    """[pairs, length], with one weight for each label."""


def choose_forward(model: Model, cfg: TrainConfig) -> nn.Module:
    """Return the forward that `train.forward` asks for, or the reference if the model's family has no fast one."""
    if cfg.forward == "fast" and not cfg.shard:  # FSDP gathers a block when it is called, which `Fast` does not do
        family = FAMILIES[model.config.model_type]
        if family.is_decoder_only:
            return FastDecoderOnly(model, cfg.gradient_checkpointing)
        if family.anatomy:
            return Fast(model, cfg.gradient_checkpointing)
        log.info("%s has no fast forward, so train.forward=fast uses the reference forward.", family.name)
    return Reference(model, cfg.gradient_checkpointing)


class Reference(nn.Module):
    """Computes the loss with transformers' forward."""

    def __init__(self, model: Model, gradient_checkpointing: bool) -> None:
        super().__init__()
        self.model = model
        if gradient_checkpointing:
            model.activation_checkpointing_enable({"use_reentrant": False})

    def forward(self, batch: Batch, smoothing: float, scale: Tensor) -> Tensor:
        """Return the weighted sum of the labels' losses, times `scale`."""
        source, labels, loss_weights = (to_device(array, scale.device) for array in batch)
        logits = logits_for(self.model, source, labels).flatten(0, 1).float()
        losses = cross_entropy(logits, labels.flatten(), reduction="none", label_smoothing=smoothing)
        return (losses * loss_weights.flatten()).sum() * scale


class FastDecoderOnly(Reference):
    """Computes the same loss as `Reference` without padding, and with logits only where there is a label."""

    def __init__(self, model: Model, gradient_checkpointing: bool) -> None:
        super().__init__(model, gradient_checkpointing)
        use_packed_attention(model)

    def forward(self, batch: Batch, smoothing: float, scale: Tensor) -> Tensor:
        model, head, is_label = self.model, self.model.get_output_embeddings(), batch.labels != IGNORED_LABEL
        packed = PackedBatch(batch.source, batch.labels, scale.device)
        rows, head_weight = _embed(model, model.get_input_embeddings(), packed.ids, head.weight)
        states = _to_autocast_dtype(last_states(model, rows, packed))
        labels, weights = (to_device(array[is_label], scale.device) for array in (batch.labels, batch.loss_weights))
        on_logits, cap = partial(run_forward_hooks, head), getattr(model.config, "final_logit_softcapping", None)
        return head_loss(states, head_weight, None, labels, weights * scale, smoothing, on_logits, cap)


class _Side(NamedTuple):
    """Holds the source or the target of a batch on its way through the layers."""

    layout: Layout
    mask: Tensor
    """Attention to this side adds the mask to its scores."""
    states: Tensor


class Fast(nn.Module):
    """Computes the same loss as `Reference` on states of [tokens, width]. On a CPU, only attention pads them."""

    def __init__(self, model: Model, gradient_checkpointing: bool) -> None:
        super().__init__()
        self.model, self.gradient_checkpointing, self.masks = model, gradient_checkpointing, DropoutMasks()
        self.encoder, self.decoder = read_stacks(model)

    def forward(self, batch: Batch, smoothing: float, scale: Tensor) -> Tensor:
        config, head, is_label = self.model.config, self.model.get_output_embeddings(), batch.labels != IGNORED_LABEL
        labels = batch.labels.clip(0)  # any id will do for padding, whose loss has no weight
        decoder_inputs = np.roll(labels, 1, axis=1)
        decoder_inputs[:, 0] = config.decoder_start_token_id
        lay_out = partial(LAYOUTS[scale.device.type], device=scale.device)
        sources = lay_out(batch.source != config.pad_token_id, self.encoder.heads)
        targets = lay_out(is_label, self.decoder.heads)
        source_rows, head_weight = _embed(self.model, self.encoder.table, batch.source[sources.is_kept], head.weight)
        target_rows, head_weight = _embed(self.model, self.decoder.table, decoder_inputs[targets.is_kept], head_weight)
        source = self._stack(self.encoder, source_rows, sources, None)
        states = self._stack(self.decoder, target_rows, targets, source).states
        kept_labels = to_device(labels[targets.is_kept], scale.device)
        weights = to_device((batch.loss_weights * is_label)[targets.is_kept], scale.device)
        bias = getattr(self.model, "final_logits_bias", None)
        on_logits = partial(run_forward_hooks, head)
        return head_loss(states, head_weight, bias, kept_labels, weights * scale, smoothing, on_logits)

    def _stack(self, stack: Stack, rows: Tensor, layout: Layout, source: _Side | None) -> _Side:
        """Run the encoder on its table's `rows`, or the decoder if there is an encoded `source` to attend to."""
        states = rows * stack.table_scale
        if stack.positions:
            states = states + embedding(layout.positions, stack.positions(layout.length))
        states = self._dropout(_normalize(stack.first_norm, states), stack.dropout)

        # The decoder's causal mask also hides its padding, which comes after every token.
        mask = states.new_full((layout.length, layout.length), -torch.inf).triu_(1) if source else layout.mask
        if stack.relative_bias:
            mask = mask + stack.relative_bias(layout.length, layout.length).contiguous()
        run_layer = (
            partial(checkpoint, self._layer, use_reentrant=False) if self.gradient_checkpointing else self._layer
        )
        for layer in stack.layers:
            states = run_layer(stack, layer, _Side(layout, mask, states), source)
        states = self._dropout(_normalize(stack.last_norm, states), stack.last_dropout)
        return _Side(layout, layout.mask, _to_autocast_dtype(states * stack.output_scale))

    def _layer(self, stack: Stack, layer: Layer, side: _Side, source: _Side | None) -> Tensor:
        states = side.states
        for norm, sublayer in layer:
            inputs = side._replace(states=_to_autocast_dtype(_normalize(norm, states) if stack.pre_norm else states))
            if isinstance(sublayer, Attention):
                output = self._attention(sublayer, inputs, source if source and sublayer.is_cross else inputs)
            else:
                output = self._feed_forward(sublayer, inputs.states)
            output = self._dropout(output, stack.dropout, in_place=True)
            states = output.add_(states) if output.dtype == states.dtype else states + output
            if not stack.pre_norm:
                states = norm(states)
        return states

    def _attention(self, attention: Attention, queries: _Side, memory: _Side) -> Tensor:
        query = queries.layout.pad(attention.query(queries.states))
        key = memory.layout.pad(attention.key(memory.states))
        value = memory.layout.pad(attention.value(memory.states))
        rate, mask = attention.dropout if self.training else 0.0, memory.mask.to(query.dtype)
        if query.is_cuda:
            context = scaled_dot_product_attention(query, key, value, mask, rate, scale=attention.scale)
        else:  # the CPU's fused kernel is slower than these three, and in bf16 up to ten times
            scores = torch.add(mask, query @ key.mT, alpha=attention.scale)
            context = self._dropout(scores.softmax(dim=-1), rate) @ value
        output: Tensor = attention.out(queries.layout.unpad(context))
        return output

    def _feed_forward(self, block: FeedForward, states: Tensor) -> Tensor:
        hidden = block.up(states)
        if isinstance(block.activation, nn.ReLU) and not block.gate:
            rate = block.dropout if self.training else 0.0
            hidden = ReluDropout.apply(hidden, self.masks.like(hidden, rate) if rate else None, rate)
        else:
            hidden = block.activation(hidden) * block.gate(states) if block.gate else block.activation(hidden)
            hidden = self._dropout(hidden, block.dropout)
        output: Tensor = block.down(hidden)
        return output

    def _dropout(self, values: Tensor, rate: float, in_place: bool = False) -> Tensor:
        if not (rate and self.training):
            return values
        mask = self.masks.like(values, rate)
        return values.mul_(mask) if in_place else values.mul(mask)


def _embed(model: Model, table: Module, ids: Integers, head_weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows of `ids`, and what to use as the head's weight from here on. See `TiedLookup`."""
    device, is_padding = model.device, ids == table.padding_idx
    if table.weight is model.get_output_embeddings().weight:
        rows, head_weight = TiedLookup.apply(head_weight, to_device(ids, device))
    else:
        rows = embedding(to_device(ids, device), table.weight)
    if is_padding.any():  # that row may be a start or an end token too, and gets no gradient from its lookup
        rows = torch.where(to_device(is_padding[:, None], device), rows.detach(), rows)
    return run_forward_hooks(table, rows), head_weight


def _normalize(norm: Module | None, states: Tensor) -> Tensor:
    if not (norm and hasattr(norm, "variance_epsilon")):  # only T5's RMS norm has this
        return norm(states) if norm else states
    if states.is_cuda:  # torch fuses it only there
        return run_forward_hooks(norm, rms_norm(states, norm.weight.shape, norm.weight, norm.variance_epsilon))
    return run_forward_hooks(norm, RootMeanSquareNorm.apply(states, norm.weight, norm.variance_epsilon))


def _to_autocast_dtype(states: Tensor) -> Tensor:
    """Cast the states once, where autocast would cast them again in each projection that reads them."""
    device_type = states.device.type
    return states.to(torch.get_autocast_dtype(device_type)) if torch.is_autocast_enabled(device_type) else states
