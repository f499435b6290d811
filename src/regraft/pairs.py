"""The inner format of a corpus: one JSON object a line, so that a sentence may hold any character."""

import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Pair(NamedTuple):
    source: str
    target: str


def write_pairs(path: Path, pairs: Iterable[Pair]) -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for pair in pairs:
            file.write(json.dumps(pair._asdict(), ensure_ascii=False) + "\n")
            count += 1
    return count


def read_pairs(path: Path) -> Iterator[Pair]:
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            yield Pair(**json.loads(line))


def sample_pairs(path: Path, size: int) -> list[Pair]:
    """Pairs from all over the file, of about `size` bytes together. The same file always gives the same ones."""
    share, dice = size / path.stat().st_size, random.Random(0)
    with path.open(encoding="utf-8", newline="\n") as file:
        return [Pair(**json.loads(line)) for line in file if dice.random() < share]
