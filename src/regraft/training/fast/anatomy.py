"""Finds the parts of a stock model's encoder and decoder, and gives them names that all families share."""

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
    is_cross: bool
    """Cross-attention looks from the decoder at the source."""


class FeedForward(NamedTuple):
    up: Module
    gate: Module | None
    activation: Module
    down: Module
    dropout: float


Layer = list[tuple[Module, Attention | FeedForward]]
"""A layer is its sublayers in order, each with its norm."""


class Stack(NamedTuple):
    """Describes an encoder or a decoder. The parts with a default are those that a family may lack."""

    table: Module
    layers: list[Layer]
    heads: int
    pre_norm: bool
    dropout: float
    table_scale: float = 1.0
    positions: Callable[[int], torch.Tensor] | None = None
    """[length, width], added to the embeddings."""
    relative_bias: Callable[[int, int], torch.Tensor] | None = None
    """[1, heads, length, length], added to the scores of every self-attention."""
    first_norm: Module | None = None
    last_norm: Module | None = None
    last_dropout: float = 0.0
    output_scale: float = 1.0


def read_stacks(model: Model) -> tuple[Stack, Stack]:
    """Return the encoder and the decoder of a model whose family has an anatomy."""
    anatomy = FAMILIES[model.config.model_type].anatomy
    assert anatomy
    read = {"t5": _t5, "bart": _bart}[anatomy]
    return read(model.get_encoder(), model.config), read(model.get_decoder(), model.config)


def _t5(stack: Module, config: Any) -> Stack:
    rate, layers = config.dropout_rate, []
    for block in stack.block:
        sublayers: Layer = []
        for index, layer in enumerate(block.layer[:-1]):
            is_cross = index == 1
            stock = layer.EncDecAttention if is_cross else layer.SelfAttention
            attention = Attention(stock.q, stock.k, stock.v, stock.o, 1.0, rate, is_cross)
            sublayers.append((layer.layer_norm, attention))
        dense = block.layer[-1].DenseReluDense
        up, gate = (dense.wi_0, dense.wi_1) if config.is_gated_act else (dense.wi, None)
        layers.append([*sublayers, (block.layer[-1].layer_norm, FeedForward(up, gate, dense.act, dense.wo, rate))])
    return Stack(
        table=stack.embed_tokens,
        relative_bias=stack.block[0].layer[0].SelfAttention.compute_bias,
        layers=layers,
        heads=config.num_heads,
        pre_norm=True,
        last_norm=stack.final_layer_norm,
        dropout=rate,
        last_dropout=rate,
        output_scale=config.d_model**-0.5 if stack.is_decoder and getattr(config, "scale_decoder_outputs", 0) else 1.0,
    )


def _bart(stack: Module, config: Any) -> Stack:
    layers = []
    for layer in stack.layers:
        sublayers: Layer = []
        for name in ("self_attn", "encoder_attn"):
            if stock := getattr(layer, name, None):
                projections = stock.q_proj, stock.k_proj, stock.v_proj, stock.out_proj
                attention = Attention(*projections, stock.scaling, stock.dropout, is_cross=name == "encoder_attn")
                sublayers.append((getattr(layer, f"{name}_layer_norm"), attention))
        dense = FeedForward(layer.fc1, None, layer.activation_fn, layer.fc2, layer.activation_dropout)
        layers.append([*sublayers, (layer.final_layer_norm, dense)])
    return Stack(
        table=stack.embed_tokens,
        table_scale=config.d_model**0.5 if config.scale_embedding else 1.0,
        positions=partial(_positions, stack.embed_positions),
        first_norm=getattr(stack, "layernorm_embedding", None),
        layers=layers,
        heads=stack.layers[0].self_attn.num_heads,
        pre_norm=bool(FAMILIES[config.model_type].config["normalize_before"]),
        last_norm=getattr(stack, "layer_norm", None),
        dropout=config.dropout,
    )


def _positions(embedding: Module, length: int) -> torch.Tensor:
    table: torch.Tensor = embedding.weight if hasattr(embedding, "weight") else embedding.weights
    return table[getattr(embedding, "offset", 0) :][:length]
