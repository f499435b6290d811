"""The `frames_data` step: matches features to their targets and weights by utterance, and stores each set."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
import orjson
from numpy.typing import NDArray

from regraft.base.errors import InputError, reasons
from regraft.corpus.store import DROPPED
from regraft.frames.store import TARGET, Utterance, write_utterances
from regraft.frames.symbols import SYMBOLS, Symbols, read_symbols, write_symbols
from regraft.frames.tables import Entries, open_table

LONGEST_UTTERANCE = 2**16 - 1
IN_TEST, IN_DEV_OR_TEST = "in test", "in dev or test"

log = logging.getLogger(__name__)


class SetStats(TypedDict):
    utterances: int
    frames: int
    width: int
    trimmed: int
    """So many utterances lost some frames or targets at their end, within `frames.length_tolerance`."""
    dropped: dict[str, int]
    """The keys are the reasons."""


class Targets(NamedTuple):
    length: int
    entries: NDArray[Any]


def read_frames(
    tables: dict[str, str], length_tolerance: int, max_frames: int, files: dict[str, Path], out: Path
) -> dict[str, SetStats]:
    """`tables` says by config key, as in `frames.dev.features`, whether each file is an `ark` or an `scp`."""
    symbols = read_symbols(files["frames.symbols"])
    write_symbols(symbols, out / SYMBOLS)
    stats: dict[str, SetStats] = {}
    # Dev chooses the checkpoint, so it must not hold what is tested.
    held_out = dict.fromkeys(_test_utterances(tables, length_tolerance, files, symbols, out), IN_TEST)
    for split in (split for split in ("dev", "test", "train") if f"frames.{split}.features" in tables):
        matcher = Matcher(split, length_tolerance, max_frames if split == "train" else LONGEST_UTTERANCE)
        matcher.read_targets(tables, files, symbols, out)
        key = f"frames.{split}.features"
        width = stats["dev"]["width"] if stats else None
        with open_table(key, tables[key] == "scp", files, out) as features:
            utterances = matcher.match(features, files[key], width, {} if split == "test" else held_out)
            index = write_utterances(out, split, utterances)
        held_out = dict.fromkeys([*held_out, *index["utterances"]], IN_DEV_OR_TEST)
        dropped = dict(Counter(matcher.dropped.values()))
        with (out / DROPPED).open("ab") as file:
            records = ({"set": split, "utterance": name, "reason": why} for name, why in matcher.dropped.items())
            file.writelines(orjson.dumps(record) + b"\n" for record in records)
        count, frames = len(index["utterances"]), sum(index["frames"])
        if not count:
            is_shared = IN_TEST in dropped or IN_DEV_OR_TEST in dropped
            remedy = "Give each set utterances of its own" if is_shared else "Give the targets of these features"
            raise InputError(f"{files[key]} leaves no utterance{reasons(dropped)}. {remedy}.")
        trimmed = f", {matcher.trimmed:,} of them trimmed" if matcher.trimmed else ""
        summary = f"{split} has {count:,} utterances{trimmed}, and {frames:,} frames{reasons(dropped)}"
        log.log(logging.WARNING if dropped else logging.INFO, "%s", summary)
        stats[split] = {
            "utterances": count,
            "frames": frames,
            "width": index["width"],
            "trimmed": matcher.trimmed,
            "dropped": dropped,
        }
    return stats


def _test_utterances(
    tables: dict[str, str], length_tolerance: int, files: dict[str, Path], symbols: Symbols, workspace: Path
) -> list[str]:
    """Name those that will be scored. Its features and its targets may each hold other sets' utterances too."""
    if (key := "frames.test.features") not in tables:
        return []
    matcher = Matcher("test", length_tolerance, LONGEST_UTTERANCE)
    matcher.read_targets(tables, files, symbols, workspace)
    with open_table(key, tables[key] == "scp", files, workspace) as features:
        return [utterance.name for utterance in matcher.match(features, files[key], None, {})]


class Matcher:
    """Holds one set's targets and weights in memory, while its features stream past."""

    def __init__(self, split: str, length_tolerance: int, max_frames: int) -> None:
        self.split, self.length_tolerance, self.max_frames = split, length_tolerance, max_frames
        self.targets: dict[str, Targets] = {}
        self.weights: dict[str, NDArray[np.float32]] | None = None
        self.dropped: dict[str, str] = {}
        """The reason for each utterance that is left out."""
        self.trimmed = 0

    def read_targets(self, tables: dict[str, str], files: dict[str, Path], symbols: Symbols, workspace: Path) -> None:
        numbers = np.array([number for number, symbol in enumerate(symbols) if symbol])
        for kind in ("alignments", "posteriors"):
            convert: Callable[[Any], Targets] = _from_alignment if kind == "alignments" else _from_posterior
            if (key := f"frames.{self.split}.{kind}") in tables:
                with open_table(key, tables[key] == "scp", files, workspace) as entries:
                    self.targets = {name: convert(value) for name, value in entries}
                for name, (_, targets) in self.targets.items():
                    _check_masses(targets["mass"], files[key], name)
                    if len(unknown := np.setdiff1d(targets["label"], numbers)):
                        raise InputError(
                            f"{files[key]}: {name} has the label {unknown[0]}, which frames.symbols lacks. "
                            "Kaldi's own alignments hold transition ids: convert them with ali-to-phones --per-frame."
                        )
        if (key := f"frames.{self.split}.weights") in tables:
            with open_table(key, tables[key] == "scp", files, workspace) as entries:
                self.weights = {name: np.array(weights) for name, weights in entries}
            for name, weights in self.weights.items():
                _check_masses(weights, files[key], name)

    def match(self, features: Entries, path: Path, width: int | None, held_out: dict[str, str]) -> Iterator[Utterance]:
        """`held_out` has the utterances that belong to another set, each with the reason for dropping it."""
        for name, matrix in features:
            width = width or matrix.shape[1]
            if len(matrix) and matrix.shape[1] != width:
                raise InputError(
                    f"{path}: {name} has {matrix.shape[1]} values a frame, and others {width}. Compute all alike."
                )
            utterance = self._utterance(name, matrix)
            if isinstance(utterance, str) or name in held_out:
                self.dropped[name] = utterance if isinstance(utterance, str) else held_out[name]
            else:
                yield utterance
        self.dropped |= dict.fromkeys(self.targets, "without features")

    def _utterance(self, name: str, features: NDArray[np.float32]) -> Utterance | str:
        """Return an utterance, cut to the length that all its parts have, or else the reason for dropping it."""
        if (targets := self.targets.pop(name, None)) is None:
            return "without targets"
        weights = np.ones(targets.length, np.float32) if self.weights is None else self.weights.get(name)
        if weights is None:
            return "without weights"
        shortest, *_, longest = sorted([len(features), targets.length, len(weights)])
        if longest - shortest > self.length_tolerance:
            return "with lengths that differ"
        if shortest > self.max_frames:
            return f"over {self.max_frames:,} frames"
        if not np.isfinite(features).all():
            return "with features that are not finite"
        entries = targets.entries[targets.entries["frame"] < shortest]
        entries["mass"] *= weights[entries["frame"]]
        if not entries["mass"].any():
            return "with nothing to learn"
        self.trimmed += shortest < longest
        return Utterance(name, features[:shortest], entries[entries["mass"] > 0])


def _from_alignment(labels: list[int]) -> Targets:
    entries = np.empty(len(labels), TARGET)
    entries["frame"], entries["label"], entries["mass"] = np.arange(len(labels)), labels, 1
    return Targets(len(labels), entries)


def _from_posterior(frames: list[list[tuple[int, float]]]) -> Targets:
    return Targets(len(frames), np.array([(at, *entry) for at, frame in enumerate(frames) for entry in frame], TARGET))


def _check_masses(values: NDArray[np.float32], path: Path, name: str) -> None:
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{path}: {name} has a value that is negative or not finite. Use 0 to leave a frame out.")
