"""Stores token ids on the disk: all sentences of a side end to end, memory-mapped, with the offset of each."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regraft.batches.batching import Integers, bucket_widths

ID = np.dtype("<i4")
WEIGHT = np.dtype("<f4")


class Sentences:
    """Reads one side of a stored set. A row is the index of a sentence."""

    def __init__(self, folder: Path, name: str) -> None:
        self.ids = np.memmap(folder / f"{name}.ids", ID, mode="r")
        self.offsets = np.load(folder / f"{name}.offsets.npy", mmap_mode="r")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> list[int]:
        return list(self.ids[self.offsets[row] : self.offsets[row + 1]].tolist())

    def lengths(self, rows: Integers) -> Integers:
        return np.asarray(self.offsets[rows + 1] - self.offsets[rows])

    def padded(self, rows: Integers, pad: int) -> Integers:
        """Return the ids as [rows, longest length]."""
        return self.padded_values(self.ids, rows, np.int64(pad))

    def padded_values(self, values: NDArray[Any], rows: Integers, pad: np.generic) -> NDArray[Any]:
        """Return [rows, longest length] from `values`, which has one entry for each stored id."""
        lengths = self.lengths(rows)
        positions = np.arange(lengths.max())
        taken = values.take(self.offsets[rows][:, None] + positions, mode="clip")
        return np.where(positions < lengths[:, None], taken, pad)


class TokenizedPairs:
    """Reads a set from the folder of a tokenize step. The training set holds its corpora one after another."""

    def __init__(self, folder: Path, split: str) -> None:
        self.source = Sentences(folder, f"{split}.source")
        self.target = Sentences(folder, f"{split}.target")
        self.widths: Integers = np.load(folder / f"{split}.buckets.npy", mmap_mode="r")
        weights = folder / f"{split}.target.weights"
        self._piece_weights = np.memmap(weights, WEIGHT, mode="r") if weights.exists() else None
        self._lines = np.memmap(folder / f"{split}.lines", ID, mode="r")
        self.describe_corpora([split], [len(self.widths)], [1.0])

    @property
    def rows(self) -> Integers:
        return np.arange(len(self.widths))

    def describe_corpora(self, names: Sequence[str], sizes: Sequence[int], weights: Sequence[float]) -> None:
        """Give each corpus in the set its name, its number of pairs and the weight of its loss."""
        self._corpus_names, self._corpus_ends, self._corpus_weights = names, np.cumsum(sizes), np.array(weights, WEIGHT)

    def place(self, row: int) -> str:
        """Name the corpus and the line that a pair came from."""
        corpus = int(np.searchsorted(self._corpus_ends, row, side="right"))
        return f"{self._corpus_names[corpus]} line {self._lines[row]}"

    def loss_weights(self, rows: Integers) -> NDArray[np.float32]:
        """Return the weight of each target token's loss, as [rows, longest target]."""
        weights = self._corpus_weights[np.searchsorted(self._corpus_ends, rows, side="right"), None]
        if self._piece_weights is None:
            return np.repeat(weights, self.target.lengths(rows).max(), axis=1)
        return np.asarray(weights * self.target.padded_values(self._piece_weights, rows, np.float32(1)))


class JoinedSentences:
    """Reads one side of several sets, with the rows numbered through all of them."""

    def __init__(self, sets: Sequence[Sentences]) -> None:
        self._sets = sets
        self._starts = np.cumsum([0, *map(len, sets[:-1])])

    def lengths(self, rows: Integers) -> Integers:
        return self.collect(rows, lambda index, local_rows: self._sets[index].lengths(local_rows)[:, None], 0)[:, 0]

    def padded(self, rows: Integers, pad: int) -> Integers:
        return self.collect(rows, lambda index, local_rows: self._sets[index].padded(local_rows, pad), pad)

    def locate(self, rows: Integers) -> tuple[Integers, Integers]:
        """Return the index of each row's set, and its row within that set."""
        indices = np.searchsorted(self._starts, rows, side="right") - 1
        return indices, rows - self._starts[indices]

    def collect(self, rows: Integers, read: Callable[[int, Integers], NDArray[Any]], pad: int) -> NDArray[Any]:
        """Call `read` for each set with its part of `rows`, and pad the results into one table in the rows' order."""
        indices, local_rows = self.locate(rows)
        blocks = {index: read(index, local_rows[indices == index]) for index in np.unique(indices).tolist()}
        width = max(block.shape[1] for block in blocks.values())
        table = np.full((len(rows), width), pad, np.result_type(*blocks.values()))
        for index, block in blocks.items():
            table[indices == index, : block.shape[1]] = block
        return table


class JoinedPairs:
    """Reads several stored sets as if one tokenize step had written them all. Their ids stay memory-mapped."""

    def __init__(self, sets: Sequence[TokenizedPairs]) -> None:
        self._sets = sets
        self.source = JoinedSentences([pairs.source for pairs in sets])
        self.target = JoinedSentences([pairs.target for pairs in sets])
        # A bucket must have one width in all sets, or sorting by width would keep the sets in separate batches.
        self.widths = bucket_widths(np.concatenate([pairs.widths for pairs in sets]))

    def place(self, row: int) -> str:
        [index], [local_row] = self.target.locate(np.array([row]))
        return self._sets[int(index)].place(local_row)

    def loss_weights(self, rows: Integers) -> NDArray[np.float32]:
        return self.target.collect(rows, lambda index, local_rows: self._sets[index].loss_weights(local_rows), 1)


TrainingPairs = TokenizedPairs | JoinedPairs


class PackedPairs(NamedTuple):
    """Holds some pairs in the form in which they are stored."""

    sources: bytes
    targets: bytes
    lengths: NDArray[np.int32]
    """[pairs, 2]"""
    lines: bytes
    weights: bytes = b""
    """Each target id has a loss weight here, if the set is weighted."""


def write_tokens(folder: Path, split: str, chunks: Iterable[PackedPairs]) -> NDArray[np.int32]:
    """Store pairs for `TokenizedPairs`, and return their lengths as [pairs, 2]."""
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
                with (folder / f"{split}.{name}").open("ab") as file:
                    file.write(data)
    lengths = np.concatenate(chunk_lengths)
    if len(lengths):
        for side, column in zip(("source", "target"), lengths.T, strict=True):
            np.save(folder / f"{split}.{side}.offsets.npy", np.concatenate([[0], column.cumsum()]))
        np.save(folder / f"{split}.buckets.npy", bucket_widths(lengths.max(axis=1)))
    return lengths
