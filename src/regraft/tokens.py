"""Token ids on the disk: all sentences of a side end to end, memory-mapped, with the offset of each."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from regraft.batching import Numbers, bucket_widths

ID = np.dtype("<i4")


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
        lengths = self.lengths(rows)
        batch = np.full((len(rows), lengths.max()), pad, np.int64)
        for line, start, length in zip(batch, self.offsets[rows], lengths, strict=True):
            line[:length] = self.ids[start : start + length]
        return batch


class TokenizedPairs:
    def __init__(self, folder: Path, split: str) -> None:
        self.source = Sentences(folder, f"{split}.source")
        self.target = Sentences(folder, f"{split}.target")
        self.widths: Numbers = np.load(folder / f"{split}.buckets.npy", mmap_mode="r")
        self.rows = np.arange(len(self.widths))


def write_tokens(folder: Path, split: str, pairs: Iterable[tuple[Sequence[int], Sequence[int]]]) -> Numbers:
    """Store pairs of ids for `TokenizedPairs`, and return their lengths as [pairs, 2]."""
    with (folder / f"{split}.source.ids").open("wb") as sources, (folder / f"{split}.target.ids").open("wb") as targets:

        def store(pair: tuple[Sequence[int], Sequence[int]]) -> tuple[int, int]:
            sources.write(np.array(pair[0], ID).tobytes())
            targets.write(np.array(pair[1], ID).tobytes())
            return len(pair[0]), len(pair[1])

        lengths: Numbers = np.fromiter(map(store, pairs), np.dtype((np.int64, 2)))
    if len(lengths):
        for side, column in zip(("source", "target"), lengths.T, strict=True):
            np.save(folder / f"{split}.{side}.offsets.npy", np.concatenate([[0], column.cumsum()]))
        np.save(folder / f"{split}.buckets.npy", bucket_widths(lengths.max(axis=1)))
    return lengths
