"""Groups sentences of like length into batches that fit a budget of tokens."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

BUCKET_GROWTH = 1.1
"""The lengths in one bucket differ by less than this factor."""


def bucket_widths(lengths: Numbers) -> Numbers:
    """For each sentence, the length of the longest one in its bucket."""
    buckets = (np.log(lengths) / np.log(BUCKET_GROWTH)).astype(np.int64)
    widths = np.zeros(buckets.max() + 1, np.int64)
    np.maximum.at(widths, buckets, lengths)
    return np.asarray(widths[buckets])


def cut(rows: Numbers, widths: Numbers, tokens: int, sentences: int | None = None) -> list[Numbers]:
    """Batches of `rows`, shortest first, each of at most `tokens` once padded. A longer sentence goes alone.

    Rows of one width keep their order. What is left of a bucket joins the next, so only the last batch is small.
    """
    rows = rows[np.argsort(widths[rows], kind="stable")]
    ascending, edges = widths[rows], [0]
    while (start := edges[-1]) < len(rows):
        sizes = range(1, min(len(rows) - start, sentences or tokens) + 1)
        edges.append(start + max(1, bisect_right(sizes, tokens, key=partial(_padded, ascending[start:]))))
    return [rows[start:end] for start, end in pairwise(edges)]


def updates_per_epoch(widths: Numbers, tokens: int) -> int:
    """The same in every epoch, because shuffling only exchanges sentences of one width."""
    return len(cut(np.arange(len(widths)), widths, tokens))


def updates(widths: Numbers, tokens: int, seed: int, done: int = 0) -> Iterator[Numbers]:
    """The rows of each update after the first `done`, without end. Each epoch has its own batches and order."""
    first_epoch, skip = divmod(done, updates_per_epoch(widths, tokens))
    for epoch in count(first_epoch):
        dice = np.random.default_rng([seed, epoch])
        batches = cut(dice.permutation(len(widths)), widths, tokens)
        yield from (batches[index] for index in dice.permutation(len(batches))[skip:])
        skip = 0


def _padded(ascending: Numbers, size: int) -> int:
    return size * int(ascending[size - 1])
