"""Groups sentences of similar length into batches that fit a budget of tokens."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

BUCKET_GROWTH = 1.1
"""The lengths in one bucket differ by less than this factor."""


def bucket_widths(lengths: NDArray[np.integer]) -> Integers:
    """Return each sentence's width, which is the length of the longest sentence in its bucket."""
    buckets = (np.log(lengths) / np.log(BUCKET_GROWTH)).astype(np.int64)
    widths = np.zeros(buckets.max() + 1, np.int64)
    np.maximum.at(widths, buckets, lengths.astype(np.int64))
    return np.asarray(widths[buckets])


def make_batches(rows: Integers, widths: Integers, max_tokens: int, max_rows: int | None = None) -> list[Integers]:
    """Divide `rows` into batches of at most `max_tokens` with padding, shortest first. A longer sentence goes alone.

    Rows of one width keep their order. What is left of a bucket joins the next, so only the last batch is small.
    """
    rows = rows[np.argsort(widths[rows].astype(np.uint16), kind="stable")]  # 16 bits are sorted in linear time
    return [rows[start:end] for start, end in pairwise(_boundaries(widths[rows], max_tokens, max_rows))]


class Updates:
    """Decides which rows each update trains on. That depends only on the data, the seed and the budget of tokens."""

    def __init__(
        self,
        widths: Integers,
        max_tokens: int,
        seed: int,
        epoch_rows: Callable[[int], Integers] | None = None,
        max_rows: int | None = None,
    ) -> None:
        """Take the rows of each epoch from `epoch_rows`, or else use every row once."""
        self.widths, self.max_tokens, self.seed, self.epoch_rows = widths, max_tokens, seed, epoch_rows
        self.max_rows = max_rows
        self._counts: dict[int, int] = {}

    def in_epoch(self, epoch: int) -> int:
        """Count an epoch's updates. Shuffling only swaps sentences of one width, so it cannot change the count."""
        epoch = epoch if self.epoch_rows else 0
        if epoch not in self._counts:
            ascending = np.sort(self.widths[self._rows(epoch)].astype(np.uint16), kind="stable").astype(np.int64)
            self._counts[epoch] = len(_boundaries(ascending, self.max_tokens, self.max_rows)) - 1
        return self._counts[epoch]

    def in_epochs(self, epochs: float) -> int:
        """Count the updates of the first `epochs`, which may end with a fraction of one."""
        if not self.epoch_rows:
            return math.ceil(epochs * self.in_epoch(0))
        whole, fraction = divmod(epochs, 1)
        in_last = math.ceil(fraction * self.in_epoch(int(whole))) if fraction else 0
        return sum(self.in_epoch(epoch) for epoch in range(int(whole))) + in_last

    def after(self, done: int) -> Iterator[Integers]:
        """Yield the rows of each update after the first `done`, without end. Each epoch is shuffled anew."""
        for epoch in count():
            if done < self.in_epoch(epoch):
                rng, rows = np.random.default_rng([self.seed, epoch]), self._rows(epoch)
                rng.shuffle(rows)
                batches = make_batches(rows, self.widths, self.max_tokens, self.max_rows)
                yield from (batches[index] for index in rng.permutation(len(batches))[done:])
            done = max(0, done - self.in_epoch(epoch))

    def _rows(self, epoch: int) -> Integers:
        return self.epoch_rows(epoch) if self.epoch_rows else np.arange(len(self.widths))


def _boundaries(ascending: Integers, max_tokens: int, max_rows: int | None) -> list[int]:
    """Return the index at which each batch starts among the `ascending` widths, and then the end of the last."""
    boundaries = [0]
    while (start := boundaries[-1]) < len(ascending):
        sizes = range(1, min(len(ascending) - start, max_rows or max_tokens) + 1)
        size = max(1, bisect_right(sizes, max_tokens, key=partial(_padded_tokens, ascending[start:])))
        # All full batches of one bucket have the same size, so they are added at once.
        bucket_end = int(np.searchsorted(ascending, ascending[start], side="right"))
        boundaries += range(start + size, max(start + size, bucket_end) + 1, size)
    return boundaries


def _padded_tokens(ascending: Integers, size: int) -> int:
    return size * int(ascending[size - 1])
