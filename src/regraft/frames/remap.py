"""The `frames_remap` step: a new network, or the parent's with an output row for each of the child's symbols."""

import logging
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch

from regraft.base.errors import InputError
from regraft.frames.network import SHAPE, Network, Shape
from regraft.frames.store import Utterances
from regraft.frames.symbols import SYMBOLS, Symbols, read_symbols

SAMPLED_FRAMES = 1_000_000

log = logging.getLogger(__name__)


class RemapStats(TypedDict):
    parameters: int
    kept: list[str]
    added: list[str]
    dropped: list[str]


def remap_symbols(
    frames_data: Path,
    out: Path,
    shape: dict[str, int] | None = None,
    seed: int = 0,
    files: dict[str, Path] | None = None,
    frames_train: Path | None = None,
) -> RemapStats:
    """The parent is the model of a `frames_train` step or of some `files`. Without one, `shape` gives a new network."""
    symbols = read_symbols(frames_data / SYMBOLS)
    if shape:
        network, parent_symbols = _new_network(shape, symbols, Utterances(frames_data, "train"), seed), []
    else:
        parent = Network.load(frames_train / "model" if frames_train else (files or {})[SHAPE.name].parent)
        if (width := Utterances(frames_data, "dev").width) != parent.shape["width"]:
            raise InputError(
                f"The features have {width} values a frame, and the parent's had {parent.shape['width']}. "
                "Compute them as for the parent."
            )
        network, parent_symbols = with_symbols(parent, symbols), parent.symbols
    network.save(out / "model")
    old, new = (dict.fromkeys(filter(None, table)) for table in (parent_symbols, symbols))
    stats: RemapStats = {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "kept": [symbol for symbol in new if symbol in old],
        "added": [symbol for symbol in new if symbol not in old],
        "dropped": [symbol for symbol in old if symbol not in new],
    }
    counts = len(stats["kept"]), len(stats["added"]), len(stats["dropped"])
    log.info("%s weights; symbols kept: %d, added: %d, dropped: %d", f"{stats['parameters']:,}", *counts)
    return stats


@torch.no_grad()
def with_symbols(parent: Network, symbols: Symbols) -> Network:
    """Move each output row by its symbol. A symbol that the parent lacks starts as the mean of the parent's."""
    row_by_symbol = {symbol: row for row, symbol in enumerate(parent.symbols) if symbol}
    # A skipped number keeps its row if the table is the same, so that the posteriors stay as they were.
    rows = range(len(symbols)) if symbols == parent.symbols else [row_by_symbol.get(name or "", -1) for name in symbols]
    tensors = parent.state_dict()
    for name in ("output.weight", "output.bias"):
        mean = tensors[name][[*row_by_symbol.values()]].mean(dim=0, keepdim=True)
        tensors[name] = torch.cat([tensors[name], mean])[[*rows]]
    child = Network(parent.shape, symbols)
    child.load_state_dict(tensors)
    return child


def _new_network(sizes: dict[str, int], symbols: Symbols, train: Utterances, seed: int) -> Network:
    torch.manual_seed(seed)
    shape = Shape(
        width=train.width,
        layers=sizes["layers"],
        cells=sizes["cells"],
        projection=sizes["projection"],
        bidirectional=bool(sizes["bidirectional"]),
    )
    network = Network(shape, symbols)
    sample = train.features[:: len(train.features) // SAMPLED_FRAMES + 1]
    deviation = sample.std(axis=0, dtype=np.float64)
    network.mean.copy_(torch.tensor(sample.mean(axis=0, dtype=np.float64)))
    network.deviation.copy_(torch.tensor(np.where(deviation > 0, deviation, 1)))
    return network
