"""The inner format of a corpus: one JSON object a line, so that a sentence may hold any character.

`train.jsonl` holds the corpora one after another, and `sets.json` says where each set is.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, TypedDict

import orjson

from regraft.base.records import Record, RecordFile
from regraft.base.stems import is_dev

DROPPED = "dropped.jsonl"
SAMPLED_PAIRS, SAMPLED_CHARACTERS = 2000, 500


class SetsRecord(TypedDict):
    languages: list[str]
    """The experiment's source and target language. A set may have others."""
    sets: list[Record]
    """The fields of each `StoredSet`."""


SETS: RecordFile[SetsRecord] = RecordFile("sets.json")


class Pair(NamedTuple):
    source: str
    target: str


@dataclass
class StoredSet:
    """A set as the corpus step has stored it: a run of lines in the file `STEM.jsonl`."""

    name: str
    stem: str
    origin: str
    """The name of the user's file."""
    languages: list[str]
    tag: str | None = None
    """The set's tag, which already stands before each stored source."""
    weighted: bool = False
    start: int = 0
    end: int = 0
    """`start` and `end` are byte offsets into the file."""
    is_reversed: bool = False
    """It has the pairs of another set, with their sides swapped."""

    @property
    def is_dev(self) -> bool:
        return is_dev(self.stem)

    def tagged(self, source: str) -> str:
        return f"{self.tag} {source}" if self.tag else source

    def read(self, corpus: Path) -> bytes:
        with (corpus / f"{self.stem}.jsonl").open("rb") as file:
            file.seek(self.start)
            return file.read(self.end - self.start)

    def lines(self, corpus: Path) -> Iterator[bytes]:
        with (corpus / f"{self.stem}.jsonl").open("rb") as file:
            position = file.seek(self.start)
            while position < self.end:
                position += len(line := file.readline())
                yield line

    def dropped(self, record: Record, reason: str) -> bytes:
        """Format a dropped pair of this set as a line of `dropped.jsonl`."""
        origin = {"reason": reason, "set": self.name, "file": self.origin}
        return as_line(origin | {key: record[key] for key in ("line", "source", "target", "context") if key in record})


def untagged_records(corpus: Path, part: StoredSet, parts: Sequence[StoredSet]) -> Iterator[Record]:
    """Yield a set's records with their sources as the user gave them. A split-off set has the tags of all `parts`."""
    tags = [f"{other.tag} " for other in ([part] if part.origin else parts) if other.tag]
    for record in map(orjson.loads, part.lines(corpus)):
        tag = next(filter(record["source"].startswith, tags), "")
        yield record | {"source": record["source"].removeprefix(tag)}


def sample_set(corpus: Path, part: StoredSet) -> tuple[list[str], list[str]]:
    """Return the starts of some sources without their tag, and those of their targets and further references.

    They are taken from evenly spaced places, without reading the rest of the set.
    """
    records = []
    with (corpus / f"{part.stem}.jsonl").open("rb") as file:
        file.seek(part.start)
        while file.tell() < part.end:
            records.append(orjson.loads(file.readline()))
            next_place = part.start + (part.end - part.start) * len(records) // SAMPLED_PAIRS
            if next_place > file.tell():
                file.seek(next_place - 1)
                file.readline()
    sources = [record["source"].removeprefix(part.tagged(""))[:SAMPLED_CHARACTERS] for record in records]
    targets = [
        text[:SAMPLED_CHARACTERS] for record in records for text in (record["target"], *record.get("references", ()))
    ]
    return sources, targets


def write_parts(corpus: Path, parts: Iterable[StoredSet], languages: Sequence[str]) -> None:
    SETS.write(corpus, {"languages": list(languages), "sets": [asdict(part) for part in parts]})


def read_parts(corpus: Path, stem: str | None = None) -> list[StoredSet]:
    """Return the sets of a corpus step, or only those that are stored under `stem`."""
    parts = [StoredSet(**part) for part in SETS.read(corpus)["sets"]]
    return [part for part in parts if stem in (None, part.stem)]


def main_languages(corpus: Path) -> list[str]:
    return list(SETS.read(corpus)["languages"])


def as_line(record: Record) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


def read_jsonl(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        yield from map(orjson.loads, file)


def read_references(path: Path) -> list[tuple[str, ...]]:
    """Return a column of targets, then one for each further reference, which is empty where a pair has none."""
    rows = ([record["target"], *record.get("references", ())] for record in read_jsonl(path))
    return list(zip_longest(*rows, fillvalue=""))


def read_pairs(path: Path) -> Iterator[Pair]:
    return map(_pair, read_jsonl(path))


def sample_pairs(corpus: Path, size: int, parts: Sequence[StoredSet] | None = None) -> list[Pair]:
    """Draw training pairs of about `size` bytes in all. The same corpus always gives the same ones.

    Each corpus gets an equal share, or all that it has, so that a small one is not lost beside a large one.
    """
    smallest_first = sorted(parts or read_parts(corpus, "train"), key=lambda part: part.end - part.start)
    rng = random.Random(0)
    pairs, bytes_left = [], size
    for index, part in enumerate(smallest_first):
        part_bytes = part.end - part.start
        taken_bytes = min(part_bytes, bytes_left // (len(smallest_first) - index))
        bytes_left -= taken_bytes
        share = taken_bytes / max(1, part_bytes)
        pairs += [_pair(orjson.loads(line)) for line in part.lines(corpus) if rng.random() < share]
    return pairs


def _pair(record: Record) -> Pair:
    return Pair(record["source"], record["target"])
