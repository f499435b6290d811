"""Gives the variables of a CTranslate2 model the names and the rows that they have in its stock form."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regraft.base.records import Record
from regraft.models.graft.rows import UNUSED_BIAS, with_one_table_size
from regraft.parents.ct2_package import Variables
from regraft.parents.ct2_shape import STACKS, START_TAG, Tables
from regraft.vocabulary.imported import Imported

SUBLAYERS = {
    "self_attention": ("self_attn_layer_norm", "self_attn.", [["q_proj", "k_proj", "v_proj"], ["out_proj"]]),
    "attention": ("encoder_attn_layer_norm", "encoder_attn.", [["q_proj"], ["k_proj", "v_proj"], ["out_proj"]]),
    "ffn": ("final_layer_norm", "", [["fc1"], ["fc2"]]),
}
"""For each of CTranslate2's sublayers: its norm, its module, and the layers that each of its matrices stacks."""


def stock_tensors(variables: Variables, config: Record, imported: Imported) -> dict[str, Tensor]:
    tensors = _table_tensors(variables, config, imported)
    length, width = config["max_position_embeddings"], config["d_model"]
    for stack in STACKS:
        stored = variables.get(f"{stack}/position_encodings/encodings")
        positions = _sinusoids(length, width) if stored is None else torch.tensor(stored[:length])
        tensors[f"model.{stack}.embed_positions.weight"] = positions
        if f"{stack}/layer_norm/gamma" in variables:
            tensors |= _norm(variables, f"{stack}/layer_norm", f"model.{stack}.layer_norm")
        for index in range(config[f"{stack}_layers"]):
            tensors |= _layer(variables, f"{stack}/layer_{index}", f"model.{stack}.layers.{index}")
    return with_one_table_size(tensors, imported.vocabulary)


def _table_tensors(variables: Variables, config: Record, imported: Imported) -> dict[str, Tensor]:
    tables, (vocabulary, old_rows) = Tables.among(variables), imported
    old_bias = variables.get("decoder/projection/bias", np.zeros(len(tables.output), np.float32))
    is_written = [
        row is not None and token != START_TAG
        for row, token in zip(old_rows["target"], vocabulary.sides["target"].table, strict=True)
    ]
    bias = torch.where(torch.tensor(is_written), _rows(old_bias, old_rows["target"]), UNUSED_BIAS)
    if not vocabulary.separate:
        return {"final_logits_bias": bias[None], "model.shared.weight": _rows(tables.target, old_rows["target"])}
    head = {} if config["tie_word_embeddings"] else {"lm_head.weight": _rows(tables.output, old_rows["target"])}
    return head | {
        "final_logits_bias": bias[None],
        "model.encoder.embed_tokens.weight": _rows(tables.source, old_rows["source"]),
        "model.decoder.embed_tokens.weight": _rows(tables.target, old_rows["target"]),
    }


def _rows(table: NDArray[Any], rows: Sequence[int | None]) -> Tensor:
    """Take some rows of a table, and zeros for each None."""
    with_zeros = np.concatenate([table, np.zeros_like(table[:1])])
    return torch.from_numpy(with_zeros[[-1 if row is None else row for row in rows]])


def _layer(variables: Variables, old: str, new: str) -> Iterator[tuple[str, Tensor]]:
    for sublayer, (norm, module, matrices) in SUBLAYERS.items():
        if sublayer == "attention" and old.startswith("encoder"):
            continue
        yield from _norm(variables, f"{old}/{sublayer}/layer_norm", f"{new}.{norm}")
        for number, parts in enumerate(matrices):
            weight = variables[f"{old}/{sublayer}/linear_{number}/weight"]
            bias = variables.get(f"{old}/{sublayer}/linear_{number}/bias", [0.0] * len(weight))
            for kind, stacked in (("weight", weight), ("bias", bias)):
                for part, tensor in zip(parts, torch.tensor(stacked).chunk(len(parts)), strict=True):
                    yield f"{new}.{module}{part}.{kind}", tensor.clone()


def _norm(variables: Variables, old: str, new: str) -> Iterator[tuple[str, Tensor]]:
    yield f"{new}.weight", torch.tensor(variables[f"{old}/gamma"])
    yield f"{new}.bias", torch.tensor(variables[f"{old}/beta"])


def _sinusoids(length: int, width: int) -> Tensor:
    """Compute the positions of a model that stores none. They are OpenNMT-tf's, and unlike those of transformers."""
    frequencies = 10_000 ** -torch.linspace(0, 1, width // 2, dtype=torch.float64)
    angles = torch.arange(1, length + 1)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1).float()
