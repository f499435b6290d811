"""Finds the parts of a stock model's encoder and decoder, under the names that all families can share."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

from regraft.models.io import Model
from regraft.parents.families import FAMILIES

Module = Any


class Attention(NamedTuple):
    query: Module
    key: Module
    value: Module
    out: Module
    scale: float
    dropout: float
    crosses: bool
    """Whether it looks at the source from the decoder."""


class FeedForward(NamedTuple):
    into: Module
    gate: Module | None
    activation: Module
    out: Module
    dropout: float


Branches = list[tuple[Module, Attention | FeedForward]]
"""Of one layer, each with its norm."""


class Stack(NamedTuple):
    table: Module
    table_scale: float
    positions: Callable[[int], torch.Tensor] | None
    """[length, width], added to the embeddings."""
    relative_bias: Callable[[int, int], torch.Tensor] | None
    """[1, heads, length, length], added to the scores of every self-attention."""
    first_norm: Module | None
    layers: list[Branches]
    heads: int
    normalizes_before: bool
    last_norm: Module | None
    dropout: float
    last_dropout: float
    output_scale: float


def stacks(model: Model) -> tuple[Stack, Stack]:
    read = {"t5": _t5, "bart": _bart}[FAMILIES[model.config.model_type].anatomy]
    return read(model.get_encoder(), model.config), read(model.get_decoder(), model.config)


def _t5(half: Module, config: Any) -> Stack:
    rate, layers = config.dropout_rate, []
    for block in half.block:
        branches: Branches = []
        for crosses, layer in enumerate(block.layer[:-1]):
            own = layer.EncDecAttention if crosses else layer.SelfAttention
            attention = Attention(own.q, own.k, own.v, own.o, 1.0, rate, bool(crosses))
            branches.append((layer.layer_norm, attention))
        dense = block.layer[-1].DenseReluDense
        into, gate = (dense.wi_0, dense.wi_1) if config.is_gated_act else (dense.wi, None)
        layers.append([*branches, (block.layer[-1].layer_norm, FeedForward(into, gate, dense.act, dense.wo, rate))])
    return Stack(
        table=half.embed_tokens,
        table_scale=1.0,
        positions=None,
        relative_bias=half.block[0].layer[0].SelfAttention.compute_bias,
        first_norm=None,
        layers=layers,
        heads=config.num_heads,
        normalizes_before=True,
        last_norm=half.final_layer_norm,
        dropout=rate,
        last_dropout=rate,
        output_scale=config.d_model**-0.5 if half.is_decoder and getattr(config, "scale_decoder_outputs", 0) else 1.0,
    )


def _bart(half: Module, config: Any) -> Stack:
    layers = []
    for layer in half.layers:
        branches: Branches = []
        for crosses, name in enumerate(name for name in ("self_attn", "encoder_attn") if hasattr(layer, name)):
            own = getattr(layer, name)
            projections = own.q_proj, own.k_proj, own.v_proj, own.out_proj
            attention = Attention(*projections, own.scaling, own.dropout, bool(crosses))
            branches.append((getattr(layer, f"{name}_layer_norm"), attention))
        dense = FeedForward(layer.fc1, None, layer.activation_fn, layer.fc2, layer.activation_dropout)
        layers.append([*branches, (layer.final_layer_norm, dense)])
    return Stack(
        table=half.embed_tokens,
        table_scale=config.d_model**0.5 if config.scale_embedding else 1.0,
        positions=partial(_positions, half.embed_positions),
        relative_bias=None,
        first_norm=getattr(half, "layernorm_embedding", None),
        layers=layers,
        heads=half.layers[0].self_attn.num_heads,
        normalizes_before=bool(FAMILIES[config.model_type].config["normalize_before"]),
        last_norm=getattr(half, "layer_norm", None),
        dropout=config.dropout,
        last_dropout=0.0,
        output_scale=1.0,
    )


def _positions(embedding: Module, length: int) -> torch.Tensor:
    table: torch.Tensor = embedding.weight if hasattr(embedding, "weight") else embedding.weights
    return table[getattr(embedding, "offset", 0) :][:length]
