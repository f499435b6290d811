"""Stores a set's utterances end to end, memory-mapped, and cuts padded batches from them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from regraft.base.records import RecordFile
from regraft.batches.batching import Integers

TARGET = np.dtype([("frame", "<i4"), ("label", "<i4"), ("mass", "<f4")])
"""One class of one frame. Its mass is its probability times the frame's weight, and is above 0."""


class Index(TypedDict):
    utterances: list[str]
    frames: list[int]
    targets: list[int]
    """Both have a count for each utterance."""
    width: int


INDEX: RecordFile[Index] = RecordFile("SPLIT.json")


class Utterance(NamedTuple):
    name: str
    features: NDArray[np.float32]
    """[frames, width]"""
    targets: NDArray[Any]


class Batch(NamedTuple):
    features: NDArray[np.float32]
    """[longest length, streams, width], padded with zeros at the end."""
    lengths: Integers
    places: Integers
    """For each target, its frame's index in the first two axes of `features`, flattened."""
    labels: Integers
    masses: NDArray[np.float32]


class Utterances:
    """Reads one set from the folder of a `frames_data` step. A row is the index of an utterance."""

    def __init__(self, folder: Path, split: str) -> None:
        index = INDEX.named(f"{split}.json").read(folder)
        self.names, self.lengths, self.width = index["utterances"], np.array(index["frames"]), index["width"]
        self.features = np.memmap(folder / f"{split}.features", np.float32, mode="r").reshape(-1, self.width)
        self._targets = np.memmap(folder / f"{split}.targets", TARGET, mode="r")
        self._frame_offsets, self._target_offsets = np.cumsum([0, *index["frames"]]), np.cumsum([0, *index["targets"]])

    def targets(self, row: int) -> NDArray[Any]:
        return np.asarray(self._targets[self._target_offsets[row] : self._target_offsets[row + 1]])

    def batch(self, rows: Integers) -> Batch:
        lengths = self.lengths[rows]
        features = np.zeros((lengths.max(), len(rows), self.width), np.float32)
        for stream, row in enumerate(rows):
            features[: lengths[stream], stream] = self.features[self._frame_offsets[row] : self._frame_offsets[row + 1]]
        by_stream = [self.targets(row) for row in rows]
        targets, streams = np.concatenate(by_stream), np.repeat(np.arange(len(rows)), [*map(len, by_stream)])
        places = targets["frame"].astype(np.int64) * len(rows) + streams
        return Batch(features, lengths, places, targets["label"].astype(np.int64), targets["mass"].copy())


def write_utterances(folder: Path, split: str, utterances: Iterable[Utterance]) -> Index:
    index: Index = {"utterances": [], "frames": [], "targets": [], "width": 0}
    with (folder / f"{split}.features").open("wb") as features, (folder / f"{split}.targets").open("wb") as targets:
        for utterance in utterances:
            features.write(utterance.features.tobytes())
            targets.write(utterance.targets.tobytes())
            index["utterances"].append(utterance.name)
            index["frames"].append(len(utterance.features))
            index["targets"].append(len(utterance.targets))
            index["width"] = utterance.features.shape[1]
    INDEX.named(f"{split}.json").write(folder, index)
    return index
