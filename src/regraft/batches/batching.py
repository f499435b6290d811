"""Groups sentences of like length into batches that fit a budget of tokens."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

BUCKET_GROWTH = 1.1
"""The lengths in one bucket differ by less than this factor."""


def bucket_widths(lengths: NDArray[np.integer]) -> Numbers:
    """For each sentence, the length of the longest one in its bucket."""
    buckets = (np.log(lengths) / np.log(BUCKET_GROWTH)).astype(np.int64)
    widths = np.zeros(buckets.max() + 1, np.int64)
    np.maximum.at(widths, buckets, lengths.astype(np.int64))
    return np.asarray(widths[buckets])


def cut(rows: Numbers, widths: Numbers, tokens: int, sentences: int | None = None) -> list[Numbers]:
    """Batches of `rows`, shortest first, each of at most `tokens` once padded. A longer sentence goes alone.

    Rows of one width keep their order. What is left of a bucket joins the next, so only the last batch is small.
    """
    rows = rows[np.argsort(widths[rows].astype(np.uint16), kind="stable")]  # 16 bits are sorted in linear time
    return [rows[start:end] for start, end in pairwise(_edges(widths[rows], tokens, sentences))]


class Updates:
    """The rows of each update. They depend on the data, the seed and the budget of `tokens` alone."""

    def __init__(self, widths: Numbers, tokens: int, seed: int, rows_of: Callable[[int], Numbers] | None = None):
        """`rows_of` gives the rows of an epoch, where those are not simply all."""
        self.widths, self.tokens, self.seed, self.rows_of = widths, tokens, seed, rows_of
        self._sizes: dict[int, int] = {}

    def in_epoch(self, epoch: int) -> int:
        """Shuffling only exchanges sentences of one width, so it does not change this number."""
        epoch = epoch if self.rows_of else 0
        if epoch not in self._sizes:
            ascending = np.sort(self.widths[self._rows(epoch)].astype(np.uint16), kind="stable").astype(np.int64)
            self._sizes[epoch] = len(_edges(ascending, self.tokens, None)) - 1
        return self._sizes[epoch]

    def in_epochs(self, epochs: float) -> int:
        if not self.rows_of:
            return math.ceil(epochs * self.in_epoch(0))
        whole, part = divmod(epochs, 1)
        return sum(map(self.in_epoch, range(int(whole)))) + (math.ceil(part * self.in_epoch(int(whole))) if part else 0)

    def after(self, done: int) -> Iterator[Numbers]:
        """Without end. Each epoch has its own batches and order."""
        for epoch in count():
            if done < self.in_epoch(epoch):
                dice, rows = np.random.default_rng([self.seed, epoch]), self._rows(epoch)
                dice.shuffle(rows)
                batches = cut(rows, self.widths, self.tokens)
                yield from (batches[index] for index in dice.permutation(len(batches))[done:])
            done = max(0, done - self.in_epoch(epoch))

    def _rows(self, epoch: int) -> Numbers:
        return self.rows_of(epoch) if self.rows_of else np.arange(len(self.widths))


def _edges(ascending: Numbers, tokens: int, sentences: int | None) -> list[int]:
    edges = [0]
    while (start := edges[-1]) < len(ascending):
        sizes = range(1, min(len(ascending) - start, sentences or tokens) + 1)
        size = max(1, bisect_right(sizes, tokens, key=partial(_padded, ascending[start:])))
        bucket_end = int(np.searchsorted(ascending, ascending[start], side="right"))
        edges += range(start + size, max(start + size, bucket_end) + 1, size)
    return edges


def _padded(ascending: Numbers, size: int) -> int:
    return size * int(ascending[size - 1])
