"""Turns sentences into numbered stems. Both languages share the numbers, so a name or a cognate has one in both."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from regraft.realtext.scripts import WORD

Integers = NDArray[np.int64]

STEM_LETTERS = 5
TOKEN = regex.compile(rf"{WORD.pattern}|[\p{{P}}\p{{S}}]")
ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Sentences:
    stems: Integers
    """Those of all sentences, end to end. A sentence has each stem once."""
    offsets: Integers
    """Where each sentence starts among the stems, and then where the last ends."""
    lengths: Integers
    """In bytes, without spaces."""

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def row_of_stem(self) -> Integers:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def blocks(self, starts: Integers, stops: Integers) -> Self:
        """Return a sentence for each run of sentences."""
        first, counts = self.offsets[starts], self.offsets[stops] - self.offsets[starts]
        total = np.concatenate([[0], self.lengths.cumsum()])
        return type(self)(self.stems[runs(first, counts)], _offsets(counts), total[stops] - total[starts])

    def rows(self, rows: Integers) -> Self:
        return self.blocks(rows, rows + 1)

    def stretch(self, start: int, stop: int) -> Self:
        offsets = self.offsets[start : stop + 1]
        return type(self)(self.stems[offsets[0] : offsets[-1]], offsets - offsets[0], self.lengths[start:stop])

    def lists(self) -> list[list[int]]:
        stems = self.stems.tolist()
        return [list(dict.fromkeys(stems[start:stop])) for start, stop in pairwise(self.offsets.tolist())]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        counts = np.concatenate([np.diff(part.offsets) for part in parts])
        stems, lengths = np.concatenate([p.stems for p in parts]), np.concatenate([p.lengths for p in parts])
        return cls(stems, _offsets(counts), lengths)


class Stems(dict[str, int]):
    """Gives each word the number of its stem: its first letters, without case and accents. A number stays whole."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: dict[str, int] = {}

    def __missing__(self, word: str) -> int:
        plain = unicodedata.normalize("NFC", ACCENT.sub("", unicodedata.normalize("NFKD", word.casefold())))
        stem = plain if plain.isdigit() else plain[:STEM_LETTERS]
        return self.setdefault(word, self.numbers.setdefault(stem, len(self.numbers)))

    def of(self, texts: Iterable[str]) -> Sentences:
        sentences, lengths = [], []
        for text in texts:
            sentences.append(dict.fromkeys(map(self.__getitem__, TOKEN.findall(text))))
            lengths.append(len(text.encode()) - text.count(" "))
        counts = np.fromiter(map(len, sentences), np.int64)
        return Sentences(np.fromiter(chain(*sentences), np.int64), _offsets(counts), np.array(lengths, np.int64))


def runs(starts: Integers, counts: Integers) -> Integers:
    """Return `counts[0]` numbers from `starts[0]` on, then `counts[1]` from `starts[1]` on, and so on."""
    return np.arange(counts.sum()) + np.repeat(starts - _offsets(counts)[:-1], counts)


def _offsets(counts: Integers) -> Integers:
    return np.concatenate([[0], counts.cumsum()])
