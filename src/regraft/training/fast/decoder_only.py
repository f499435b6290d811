"""Runs a decoder-only model's own layers on pairs that are packed end to end. Only attention pads them.

The start that all prompts of a batch share, such as a system prompt and an instruction, is computed once.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from regraft.batches.batching import Integers
from regraft.models.hardware import to_device
from regraft.models.io import IGNORED_LABEL, Model
from regraft.parents.decoder_only import PADDING
from regraft.training.fast.packing import Packing

ATTENTION = "regraft"
"""Under this name, transformers finds `_attention`."""


class PackedBatch:
    """A batch as rows of tokens: first the shared start, and then the rest of each pair, without its last label."""

    def __init__(self, source: Integers, labels: Integers, device: torch.device) -> None:
        source_lengths, label_counts = (source != PADDING).sum(axis=1), (labels != IGNORED_LABEL).sum(axis=1)
        is_shared = np.logical_and.accumulate((source == source[0]).all(axis=0))
        self.shared = int(is_shared[: source_lengths.min() - 1].sum()) if len(source) > 1 else 0
        rests = np.hstack([source[:, self.shared :], labels[:, :-1]])
        is_read = np.hstack([source[:, self.shared :] != PADDING, labels[:, 1:] != IGNORED_LABEL])
        self.ids = np.concatenate([source[0, : self.shared], rests[is_read]])

        lengths = np.array([self.shared, *is_read.sum(axis=1)])[:, None]
        columns = np.arange(lengths.max())
        is_token = columns < lengths
        predicts = columns >= lengths - np.array([0, *label_counts])[:, None]
        self.predicting = to_device(np.flatnonzero(predicts[is_token]), device)
        """The tokens whose next one is a label."""
        self._grid_positions = columns + np.array([0] + [self.shared] * len(source))[:, None]
        self.positions = to_device(self._grid_positions[is_token], device)
        self._device, self._is_token = device, is_token
        self._packings: dict[int, Packing] = {}
        self._masks: dict[int | None, Tensor] = {}

    def packing(self, heads: int) -> Packing:
        if heads not in self._packings:
            self._packings[heads] = Packing(self._is_token, heads, self._device)
        return self._packings[heads]

    def grid(self, vectors: Tensor) -> Tensor:
        """Turn [1, heads, tokens, head size] into [rows, heads, length, head size]."""
        _, heads, tokens, _ = vectors.shape
        return self.packing(heads).pad(vectors.transpose(1, 2).contiguous().view(tokens, -1))

    def after_shared(self, grid: Tensor) -> Tensor:
        """Put the keys or the values of the shared start before those of each row."""
        return torch.cat([grid[:1, :, : self.shared].expand(len(grid), -1, -1, -1), grid], dim=2)

    def mask(self, window: int | None) -> Tensor:
        """Return what is added to the scores, as [rows, 1, length, shared + length]. Padding comes after all tokens."""
        if window not in self._masks:
            queries = self._grid_positions
            keys = np.hstack([np.tile(np.arange(self.shared), (len(queries), 1)), queries])
            distances = queries[:, :, None] - keys[:, None, :]
            is_seen = (distances >= 0) & (distances < (window or np.inf))
            is_seen[0, :, : self.shared] = False  # this row is the shared start itself
            self._masks[window] = to_device(np.where(is_seen, 0, -np.inf).astype(np.float32)[:, None], self._device)
        return self._masks[window]


def use_packed_attention(model: Model) -> None:
    """Let the model take a `PackedBatch`. Without one it works as before, and its saved config does not change."""
    AttentionInterface.register(ATTENTION, _attention)
    AttentionMaskInterface.register(ATTENTION, eager_mask)
    model.config._attn_implementation = ATTENTION


def last_states(model: Model, rows: Tensor, packed: PackedBatch) -> Tensor:
    """Run the layers on the embedded `rows` of a batch, and return the state from which each label is predicted."""
    output = model.base_model(
        inputs_embeds=rows[None] * getattr(model.get_input_embeddings(), "scalar_embed_scale", 1),
        position_ids=packed.positions[None],
        attention_mask=rows.new_zeros(1, 1, 1, 1),  # transformers builds no mask of its own if it is given any
        use_cache=False,
        packed=packed,
    )
    states: Tensor = output.last_hidden_state[0].index_select(0, packed.predicting)
    return states


def _attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, packed: PackedBatch | None = None, **given: Any
) -> tuple[Tensor, None]:
    """Take [batch, heads, length, head size], and return [batch, length, heads, head size], as transformers asks."""
    settings = given["scaling"], given.get("dropout", 0.0), given.get("softcap")
    if packed is None:
        return _attend(query, key, value, mask, *settings).transpose(1, 2).contiguous(), None
    keys, values = (packed.after_shared(packed.grid(vectors)) for vectors in (key, value))
    context = _attend(packed.grid(query), keys, values, packed.mask(given.get("sliding_window")), *settings)
    _, heads, tokens, size = query.shape
    return packed.packing(heads).unpad(context).view(1, tokens, heads, size), None


def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float, dropout: float, cap: float | None
) -> Tensor:
    """The query heads that share a head of keys are put end to end, so that the keys need no copies."""
    rows, heads, length, size = query.shape
    groups = heads // key.shape[1]
    grouped, mask = query.reshape(rows, -1, groups * length, size), mask.repeat(1, 1, groups, 1)
    if query.is_cuda and not cap:  # the CPU's fused kernel is the slower way
        context = scaled_dot_product_attention(grouped, key, value, mask.to(query.dtype), dropout, scale=scale)
    else:
        scores = grouped @ key.mT * scale
        if cap:  # Gemma 2 bounds its scores
            scores = (scores / cap).tanh() * cap
        context = torch.dropout((scores + mask).softmax(dim=-1).to(value.dtype), dropout, train=True) @ value
    return context.reshape(query.shape)
