"""Stores token ids on the disk: all sentences of a side end to end, memory-mapped, with the offset of each."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regraft.batches.batching import Integers, bucket_widths

ID = np.dtype("<i4")
WEIGHT = np.dtype("<f4")


class Sentences:
    """Reads one side of a stored set, and then that of any `further` folders. A row is the index of a sentence."""

    def __init__(self, folder: Path, name: str, further: Sequence[Path] = ()) -> None:
        self.ids = [_mapped(each / f"{name}.ids", ID) for each in (folder, *further)]
        """The ids of each folder. The offsets count through all of them."""
        self.offsets: Integers = np.asarray(np.load(folder / f"{name}.offsets.npy", mmap_mode="r"))
        for each in further:
            self.offsets = np.append(self.offsets, self.offsets[-1] + np.load(each / f"{name}.offsets.npy")[1:])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> list[int]:
        return list(_take(self.ids, np.arange(self.offsets[row], self.offsets[row + 1])).tolist())

    def lengths(self, rows: Integers) -> Integers:
        return self.offsets[rows + 1] - self.offsets[rows]

    def padded(self, rows: Integers, pad: int) -> Integers:
        """Return the ids as [rows, longest length]."""
        return self.padded_values(self.ids, rows, np.int64(pad))

    def padded_values(self, values: Sequence[NDArray[Any]], rows: Integers, pad: np.generic) -> NDArray[Any]:
        """Return [rows, longest length] from `values`, which has one entry for each stored id of each folder."""
        lengths = self.lengths(rows)
        positions = np.arange(lengths.max())
        return np.where(positions < lengths[:, None], _take(values, self.offsets[rows][:, None] + positions), pad)


class TokenizedPairs:
    """Reads a set from the folder of a tokenize step. The training set holds its corpora one after another.

    The pairs of `further` folders follow, as if one step had written them all.
    """

    def __init__(self, folder: Path, stem: str, further: Sequence[Path] = ()) -> None:
        folders = folder, *further
        self.source = Sentences(folder, f"{stem}.source", further)
        self.target = Sentences(folder, f"{stem}.target", further)
        widths = [np.load(each / f"{stem}.buckets.npy", mmap_mode="r") for each in folders]
        # A bucket must have one width in all folders, or sorting by width would keep them in separate batches.
        self.widths: Integers = bucket_widths(np.concatenate(widths)) if further else np.asarray(widths[0])
        self._piece_weights = [
            _mapped(path, WEIGHT) if path.exists() else np.broadcast_to(np.float32(1), len(ids))
            for path, ids in zip((each / f"{stem}.target.weights" for each in folders), self.target.ids, strict=True)
        ]
        self._lines = [_mapped(each / f"{stem}.lines", ID) for each in folders]
        self.describe_corpora({stem: len(self.widths)}, [1.0])

    @property
    def rows(self) -> Integers:
        return np.arange(len(self.widths))

    def describe_corpora(self, sizes: Mapping[str, int], weights: Sequence[float]) -> None:
        """Give each corpus in the set its name, its number of pairs and the weight of its loss."""
        self._corpus_names, self._corpus_ends = list(sizes), np.cumsum(list(sizes.values()))
        self._corpus_weights = np.array(weights, WEIGHT)

    def place(self, row: int) -> str:
        """Name the corpus and the line that a pair came from."""
        corpus = int(np.searchsorted(self._corpus_ends, row, side="right"))
        return f"{self._corpus_names[corpus]} line {_take(self._lines, np.array(row))}"

    def loss_weights(self, rows: Integers) -> NDArray[np.float32]:
        """Return the weight of each target token's loss, as [rows, longest target]."""
        weights = self._corpus_weights[np.searchsorted(self._corpus_ends, rows, side="right"), None]
        return np.asarray(weights * self.target.padded_values(self._piece_weights, rows, np.float32(1)))


def _mapped(path: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Map a file into memory as a plain array, which is faster to index than an `np.memmap`."""
    return np.asarray(np.memmap(path, dtype, mode="r"))


def _take(arrays: Sequence[NDArray[Any]], places: Integers) -> NDArray[Any]:
    """Index the arrays as if they stood end to end. A place beyond the end gets the last value."""
    first, *others = arrays
    values: NDArray[Any] = first[np.minimum(places, len(first) - 1)]
    if not others:
        return values
    return np.where(places < len(first), values, _take(others, np.maximum(places - len(first), 0)))


class PackedPairs(NamedTuple):
    """Holds some pairs in the form in which they are stored."""

    sources: bytes
    targets: bytes
    lengths: NDArray[np.int32]
    """[pairs, 2]"""
    lines: bytes
    weights: bytes = b""
    """Each target id has a loss weight here, if the set is weighted."""


def write_tokens(folder: Path, stem: str, chunks: Iterable[PackedPairs], joins_sides: bool = False) -> None:
    """Store pairs for `TokenizedPairs`. A pair is as wide as its longer side, or as both if the model `joins_sides`."""
    chunk_lengths = [np.empty((0, 2), np.int32)]
    for chunk in chunks:
        chunk_lengths.append(chunk.lengths)
        files = {
            "source.ids": chunk.sources,
            "target.ids": chunk.targets,
            "lines": chunk.lines,
            "target.weights": chunk.weights,
        }
        for name, data in files.items():
            if data:
                with (folder / f"{stem}.{name}").open("ab") as file:
                    file.write(data)
    lengths = np.concatenate(chunk_lengths)
    if len(lengths):
        for side, column in zip(("source", "target"), lengths.T, strict=True):
            np.save(folder / f"{stem}.{side}.offsets.npy", np.concatenate([[0], column.cumsum()]))
        np.save(folder / f"{stem}.buckets.npy", bucket_widths((np.sum if joins_sides else np.max)(lengths, axis=1)))
