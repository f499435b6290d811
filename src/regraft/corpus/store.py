"""The inner format of a corpus: one JSON object a line, so that a sentence may hold any character.

`train.jsonl` holds the corpora one after another, and `sets.json` says where each set is.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import orjson

from regraft.base.records import Record, RecordFile

DROPPED = "dropped.jsonl"
SETS: RecordFile[Record] = RecordFile("sets.json")


class Pair(NamedTuple):
    source: str
    target: str


@dataclass
class Part:
    """A set as the corpus step has stored it: a run of lines in the file `STEM.jsonl`."""

    name: str
    stem: str
    origin: str
    """The name of the user's file."""
    languages: list[str]
    tag: str | None = None
    """It already stands before each source."""
    weighted: bool = False
    start: int = 0
    end: int = 0
    """In bytes."""

    def read(self, corpus: Path) -> bytes:
        with (corpus / f"{self.stem}.jsonl").open("rb") as file:
            file.seek(self.start)
            return file.read(self.end - self.start)

    def lines(self, corpus: Path) -> Iterator[bytes]:
        with (corpus / f"{self.stem}.jsonl").open("rb") as file:
            at = file.seek(self.start)
            while at < self.end:
                at += len(line := file.readline())
                yield line

    def dropped(self, record: Record, reason: str) -> bytes:
        """A line of `dropped.jsonl`."""
        origin = {"reason": reason, "set": self.name, "file": self.origin}
        return as_line(origin | {key: record[key] for key in ("line", "source", "target")})


def write_parts(corpus: Path, parts: Iterable[Part], languages: Sequence[str]) -> None:
    SETS.write(corpus, {"languages": languages, "sets": [asdict(part) for part in parts]})


def read_parts(corpus: Path, stem: str | None = None) -> list[Part]:
    parts = [Part(**part) for part in SETS.read(corpus)["sets"]]
    return [part for part in parts if stem in (None, part.stem)]


def main_languages(corpus: Path) -> list[str]:
    return list(SETS.read(corpus)["languages"])


def as_line(record: Record) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


def read_stored(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        yield from map(orjson.loads, file)


def read_references(path: Path) -> list[tuple[str, ...]]:
    """The targets, and then each further reference, which is empty where a pair has none."""
    rows = ([record["target"], *record.get("references", ())] for record in read_stored(path))
    return list(zip_longest(*rows, fillvalue=""))


def read_pairs(path: Path) -> Iterator[Pair]:
    return map(_pair, read_stored(path))


def sample_pairs(corpus: Path, size: int, parts: Sequence[Part] | None = None) -> list[Pair]:
    """Training pairs from all over, of about `size` bytes together. The same corpus always gives the same ones.

    Each corpus gets an equal share, or all that it has, so that a small one is not lost beside a large one.
    """
    parts, dice, pairs = parts or read_parts(corpus, "train"), random.Random(0), []
    for done, part in enumerate(sorted(parts, key=lambda part: part.end - part.start)):
        taken = min(part.end - part.start, size // (len(parts) - done))
        size, share = size - taken, taken / max(1, part.end - part.start)
        pairs += [_pair(orjson.loads(line)) for line in part.lines(corpus) if dice.random() < share]
    return pairs


def _pair(record: Record) -> Pair:
    return Pair(record["source"], record["target"])
