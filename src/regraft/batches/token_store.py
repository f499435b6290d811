"""Token ids on the disk: all sentences of a side end to end, memory-mapped, with the offset of each."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regraft.batches.batching import Numbers, bucket_widths

ID = np.dtype("<i4")
WEIGHT = np.dtype("<f4")


class Sentences:
    def __init__(self, folder: Path, name: str) -> None:
        self.ids = np.memmap(folder / f"{name}.ids", ID, mode="r")
        self.offsets = np.load(folder / f"{name}.offsets.npy", mmap_mode="r")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> list[int]:
        return list(self.ids[self.offsets[row] : self.offsets[row + 1]].tolist())

    def lengths(self, rows: Numbers) -> Numbers:
        return np.asarray(self.offsets[rows + 1] - self.offsets[rows])

    def padded(self, rows: Numbers, pad: int) -> Numbers:
        """[rows, longest]"""
        return self.like_padded(self.ids, rows, np.int64(pad))

    def like_padded(self, values: NDArray[Any], rows: Numbers, pad: np.generic) -> NDArray[Any]:
        """The same for other `values`, of which there is one for each id."""
        lengths = self.lengths(rows)
        places = np.arange(lengths.max())
        return np.where(places < lengths[:, None], values.take(self.offsets[rows][:, None] + places, mode="clip"), pad)


class TokenizedPairs:
    def __init__(self, folder: Path, split: str) -> None:
        self.source = Sentences(folder, f"{split}.source")
        self.target = Sentences(folder, f"{split}.target")
        self.widths: Numbers = np.load(folder / f"{split}.buckets.npy", mmap_mode="r")
        weights = folder / f"{split}.target.weights"
        self._piece_weights = np.memmap(weights, WEIGHT, mode="r") if weights.exists() else None
        self._lines = np.memmap(folder / f"{split}.lines", ID, mode="r")
        self.describe_corpora([split], [len(self.widths)], [1.0])

    @property
    def rows(self) -> Numbers:
        return np.arange(len(self.widths))

    def describe_corpora(self, names: Sequence[str], sizes: Sequence[int], weights: Sequence[float]) -> None:
        self._corpus_names, self._corpus_ends, self._corpus_weights = names, np.cumsum(sizes), np.array(weights, WEIGHT)

    def place(self, row: int) -> str:
        """Where the user's files have the pair."""
        return (
            f"{self._corpus_names[int(np.searchsorted(self._corpus_ends, row, side='right'))]} line {self._lines[row]}"
        )

    def loss_weights(self, rows: Numbers) -> NDArray[np.float32]:
        """[rows, longest target]"""
        weights = self._corpus_weights[np.searchsorted(self._corpus_ends, rows, side="right"), None]
        if self._piece_weights is None:
            return np.repeat(weights, self.target.lengths(rows).max(), axis=1)
        return np.asarray(weights * self.target.like_padded(self._piece_weights, rows, np.float32(1)))


class Chunk(NamedTuple):
    """Some pairs, packed as they are stored."""

    sources: bytes
    targets: bytes
    lengths: NDArray[np.int32]
    """[pairs, 2]"""
    lines: bytes
    weights: bytes = b""
    """For each id of the targets, if the set has any."""


def write_tokens(folder: Path, split: str, chunks: Iterable[Chunk]) -> NDArray[np.int32]:
    """Store pairs for `TokenizedPairs`, and return their lengths as [pairs, 2]."""
    found = [np.empty((0, 2), np.int32)]
    for chunk in chunks:
        found.append(chunk.lengths)
        for name, data in {
            "source.ids": chunk.sources,
            "target.ids": chunk.targets,
            "lines": chunk.lines,
            "target.weights": chunk.weights,
        }.items():
            if data:
                with (folder / f"{split}.{name}").open("ab") as file:
                    file.write(data)
    if len(lengths := np.concatenate(found)):
        for side, column in zip(("source", "target"), lengths.T, strict=True):
            np.save(folder / f"{split}.{side}.offsets.npy", np.concatenate([[0], column.cumsum()]))
        np.save(folder / f"{split}.buckets.npy", bucket_widths(lengths.max(axis=1)))
    return lengths
