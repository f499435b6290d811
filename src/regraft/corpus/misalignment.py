"""Finds where the two sides of a corpus have slipped against each other, by the lengths of their sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

WINDOW = 48
LOOK = 4 * WINDOW
"""The pairs in which a shift is measured."""
FARTHEST = 100
WEAK = 0.35
"""Translations' lengths correlate by about 0.8."""
CERTAIN = 5.0
"""In standard errors."""
MOST_PLACES = 200

Lengths = NDArray[Any]


class Shift(NamedTuple):
    row: int
    by: int | None
    """How many rows later a source's translation stands. None if no near row fits."""


def find_shifts(source: Lengths, target: Lengths) -> Iterator[Shift]:
    """One for each stretch in which the lengths do not correlate."""
    if len(source) < 20:
        return
    source, target = (np.log1p(side, dtype=np.float32) for side in (source, target))
    window = min(WINDOW, len(source))
    sources, targets = (side[: len(side) // window * window].reshape(-1, window) for side in (source, target))
    weak = np.concatenate([[False], _correlation(sources, targets) < WEAK, [False]])
    stretches = np.flatnonzero(np.diff(weak)).reshape(-1, 2)
    # Chance makes many short ones in a large corpus. The longest are looked at.
    longest = np.argsort(stretches[:, 0] - stretches[:, 1], kind="stable")[:MOST_PLACES]
    reported = -LOOK
    for first, last in stretches[np.sort(longest)].tolist():
        start, end = first * window, last * window if last < len(sources) else len(source)
        by = _best_shift(source, target, start, min(end, start + LOOK))
        # In a corpus that is sorted by length, a window has nothing that could correlate.
        varies = min(sources[first:last].std(axis=1).mean(), targets[first:last].std(axis=1).mean()) > 0.15
        unrelated = end - start >= LOOK and varies and _correlation(source[start:end], target[start:end]) < WEAK / 2
        if start - reported < LOOK:  # the same fault, after a window that passed by chance
            reported = end
        elif by or unrelated:
            yield Shift(_onset(source, target, start, by) if by else start, by)
            reported = end


def _correlation(first: Lengths, second: Lengths) -> Lengths:
    """Along the last axis. 0 where a side is constant."""
    first, second = (side - side.mean(axis=-1, keepdims=True) for side in (first, second))
    spread = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.asarray(np.vecdot(first, second) / np.maximum(spread, 1e-3))


def _best_shift(source: Lengths, target: Lengths, start: int, end: int) -> int | None:
    def certainty(by: int) -> float:
        low, high = max(start, -by), min(end, len(source) - by)
        if high - low < (end - start) / 2:
            return 0.0
        correlation = _correlation(source[low:high], target[low + by : high + by])
        return float(np.arctanh(0.9999 * correlation) * np.sqrt(high - low - 3))

    best = max(sorted(range(-FARTHEST, FARTHEST + 1), key=abs), key=certainty)
    # A trend in the lengths makes every shift fit a little.
    others = max(map(certainty, (0, best - 2, best + 2)))
    return best if certainty(best) > max(CERTAIN, others + CERTAIN / 2) else None


def _onset(source: Lengths, target: Lengths, near: int, by: int) -> int:
    """The row from which the shifted lengths fit better than the straight ones."""
    rows = np.arange(max(0, near - 2 * WINDOW), min(len(source), near + WINDOW))
    gaps = [source[rows] - target.take(rows + shift, mode="clip") for shift in (0, by)]
    straight, shifted = (np.abs(gap - np.mean(gaps[0])) for gap in gaps)
    return int(rows[np.argmin(np.concatenate([[0], np.cumsum(straight - shifted)])[:-1])])
