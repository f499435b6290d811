"""Finds, among many approved pairs, those with the same source and those with a similar one.

An index is a few arrays. Stored, they are memory-mapped, so that opening even a large one takes no time.
"""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self
from unicodedata import normalize
from zlib import crc32

import numpy as np
import orjson
from numpy.typing import NDArray

from regraft.realtext.scripts import WORD
from regraft.realtext.translation import Approved

MOST_POSTINGS, CANDIDATES = 20_000, 100
"""A lookup follows its rarest words to so many pairs, and compares itself with those that have the most of them."""


@dataclass(frozen=True)
class MemoryIndex:
    text: NDArray[np.uint8]
    """The pairs as JSON."""
    words: NDArray[np.uint32]
    """The hash of each word of each source."""
    starts: NDArray[np.uint64]
    """[pairs + 1, 2]: where each pair starts in `text` and in `words`."""
    by_source: NDArray[np.uint64]
    by_word: NDArray[np.uint64]
    """Both are sorted. An entry has the hash of a source or a word in its upper half, and a row in the lower."""

    @classmethod
    def of(cls, pairs: Iterable[Approved]) -> Self:
        text, words, sources, ends = bytearray(), array("I"), array("I"), array("Q", [0, 0])
        for pair in pairs:
            text += orjson.dumps(tuple(pair))
            words.extend(_hashed_words(pair.source))
            sources.append(_hash(pair.source))
            ends.extend([len(text), len(words)])
        starts, rows = np.array(ends, np.uint64).reshape(-1, 2), np.arange(len(sources), dtype=np.uint32)
        by_word = _sorted_entries(words, rows.repeat(np.diff(starts[:, 1]).astype(np.int64)))
        return cls(np.frombuffer(text, np.uint8), np.asarray(words), starts, _sorted_entries(sources, rows), by_word)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(np.asarray(np.load(folder / f"{each.name}.npy", mmap_mode="r")) for each in fields(cls)))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name, values in vars(self).items():
            np.save(folder / f"{name}.npy", values)

    def __len__(self) -> int:
        return len(self.by_source)

    def __iter__(self) -> Iterator[Approved]:
        return map(self._pair, range(len(self)))

    def equal(self, source: str) -> list[Approved]:
        """Return the pairs with this source in their order. Space at its ends and Unicode's forms do not count."""
        [rows] = _rows_under([_hash(source)], self.by_source)
        return [pair for pair in map(self._pair, rows.astype(np.uint32)) if _plain(pair.source) == _plain(source)]

    def similar(self, source: str, least: float) -> Iterator[tuple[float, Approved]]:
        """Yield the most similar pairs first, and later ones before earlier.

        Similarity is 1 minus the edit distance in words, as a share of the longer source.
        """
        from rapidfuzz.distance import Levenshtein  # many translations need no near match

        words, scored = _hashed_words(source), []
        rows = self._candidates(words, least)
        bounds = zip(rows.tolist(), self.starts[rows, 1].tolist(), self.starts[rows + 1, 1].tolist(), strict=True)
        for row, start, end in bounds:
            common, longer = Levenshtein.similarity(words, self.words[start:end].tolist()), max(len(words), end - start)
            if common >= least * longer:
                scored.append((common / longer, row))
        return ((similarity, self._pair(row)) for similarity, row in sorted(scored, reverse=True))

    def _candidates(self, words: list[int], least: float) -> NDArray[np.int64]:
        postings, room = [np.empty(0, np.uint64)], MOST_POSTINGS
        for entries in sorted(_rows_under(sorted(set(words)), self.by_word), key=len):
            if len(entries) > room and room < MOST_POSTINGS:
                break
            postings.append(entries[-room:])
            room -= len(postings[-1])
        found, shared = np.unique(np.concatenate(postings).astype(np.uint32), return_counts=True)
        # Beside the shared words, only the repeated ones and those that were not followed can still match.
        most_in_common = shared + len(words) - (len(postings) - 1)
        may_reach = most_in_common >= least * len(words)
        rows = found[may_reach].astype(np.int64)
        longer = np.maximum(len(words), self.starts[rows + 1, 1] - self.starts[rows, 1])
        return rows[np.argsort(shared[may_reach] / longer, kind="stable")[-CANDIDATES:]]

    def _pair(self, row: int) -> Approved:
        return Approved(*orjson.loads(self.text[self.starts[row, 0] : self.starts[row + 1, 0]].tobytes()))


def _sorted_entries(hashes: Iterable[int], rows: NDArray[np.uint32]) -> NDArray[np.uint64]:
    entries = np.array(hashes, np.uint64)
    entries <<= 32
    entries |= rows
    entries.sort()
    return np.compress(np.r_[True, entries[1:] != entries[:-1]][: len(entries)], entries)


def _rows_under(hashes: list[int], entries: NDArray[np.uint64]) -> list[NDArray[np.uint64]]:
    firsts = np.array(hashes, np.uint64) << 32
    starts, ends = entries.searchsorted(firsts), entries.searchsorted(firsts | 0xFFFFFFFF, "right")
    return [entries[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _plain(source: str) -> str:
    return normalize("NFC", source.strip())


def _hash(source: str) -> int:
    return crc32(_plain(source).encode(errors="replace"))


def _hashed_words(source: str) -> list[int]:
    return [*map(crc32, map(str.encode, WORD.findall(_plain(source).casefold())))]
