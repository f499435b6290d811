"""Finds where the two sides of a corpus have slipped against each other, by the lengths of their sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

WINDOW = 48
MEASURED_PAIRS = 4 * WINDOW
"""A shift is measured on this many pairs."""
MAX_SHIFT = 100
WEAK_CORRELATION = 0.35
"""Translations' lengths correlate by about 0.8."""
MIN_Z_SCORE = 5.0
"""A shift counts if its correlation lies this many standard errors above zero."""
MAX_STRETCHES = 200
SENTENCE_BYTES = 20
"""The lengths of shorter texts, such as a dictionary's words, need not correlate."""
ALIGNED_GAPS, MAX_MISFIT = (0.05, 0.33), 1.5
"""The bounds of the mean gap between aligned lengths, and the most that one gap counts. Unrelated ones have 1."""

Lengths = NDArray[Any]


class Shift(NamedTuple):
    start: int
    stop: int
    """The rows, as in a slice."""
    offset: int | None
    """How many rows later a source's translation stands. It is None if no nearby row fits."""


def find_shifts(source: Lengths, target: Lengths) -> Iterator[Shift]:
    """Yield a shift for each stretch of pairs in which the lengths of the two sides do not correlate."""
    if len(source) < 20:
        return
    source, target = (np.log1p(side, dtype=np.float32) for side in (source, target))
    window = min(WINDOW, len(source))
    source_windows, target_windows = (
        side[: len(side) // window * window].reshape(-1, window) for side in (source, target)
    )
    is_weak = np.concatenate([[False], _correlation(source_windows, target_windows) < WEAK_CORRELATION, [False]])
    stretches = np.flatnonzero(np.diff(is_weak)).reshape(-1, 2)
    # Chance makes many short stretches in a large corpus, so only the longest are examined.
    longest = np.argsort(stretches[:, 0] - stretches[:, 1], kind="stable")[:MAX_STRETCHES]
    shifts: list[Shift] = []
    for first, last in stretches[np.sort(longest)].tolist():
        start = first * window
        end = last * window if last < len(source_windows) else len(source)
        offset = _best_shift(source, target, start, min(end, start + MEASURED_PAIRS))
        # In a corpus that is sorted by length, a window has nothing that could correlate.
        varies = min(side[first:last].std(axis=1).mean() for side in (source_windows, target_windows)) > 0.15
        unrelated = (
            end - start >= MEASURED_PAIRS
            and varies
            and np.median(np.maximum(source[start:end], target[start:end])) > np.log1p(SENTENCE_BYTES)
            and _correlation(source[start:end], target[start:end]) < WEAK_CORRELATION / 2
        )
        if shifts and start - shifts[-1].stop < MEASURED_PAIRS:  # the same fault, after a window that passed by chance
            shifts[-1] = shifts[-1]._replace(stop=end)
        elif offset or unrelated:
            shifts.append(Shift(start, end, offset))
    for start, end, offset in shifts:
        first, stop = _extent(source, target, start, end)
        yield Shift(min(first, _onset(source, target, start, offset)) if offset else first, stop, offset)


def _correlation(first: Lengths, second: Lengths) -> Lengths:
    """Compute Pearson's correlation along the last axis. It is 0 where a side is constant."""
    first, second = (side - side.mean(axis=-1, keepdims=True) for side in (first, second))
    spread = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.asarray(np.vecdot(first, second) / np.maximum(spread, 1e-3))


def _best_shift(source: Lengths, target: Lengths, start: int, end: int) -> int | None:
    """Return the offset at which the rows from `start` to `end` clearly correlate best, or None if none does."""

    def z_score(offset: int) -> float:
        low, high = max(start, -offset), min(end, len(source) - offset)
        if high - low < (end - start) / 2:
            return 0.0
        correlation = _correlation(source[low:high], target[low + offset : high + offset])
        return float(np.arctanh(0.9999 * correlation) * np.sqrt(high - low - 3))

    best = max(sorted(range(-MAX_SHIFT, MAX_SHIFT + 1), key=abs), key=z_score)
    # A trend in the lengths makes every shift fit a little.
    rival_score = max(map(z_score, (0, best - 2, best + 2)))
    return best if z_score(best) > max(MIN_Z_SCORE, rival_score + MIN_Z_SCORE / 2) else None


def _onset(source: Lengths, target: Lengths, near: int, offset: int) -> int:
    """Return the row from which the shifted lengths fit better than the straight ones."""
    rows = np.arange(max(0, near - 2 * WINDOW), min(len(source), near + WINDOW))
    gaps = [source[rows] - target.take(rows + shift, mode="clip") for shift in (0, offset)]
    straight, shifted = (np.abs(gap - np.mean(gaps[0])) for gap in gaps)
    return int(rows[np.argmin(np.concatenate([[0], np.cumsum(straight - shifted)])[:-1])])


def _extent(source: Lengths, target: Lengths, start: int, end: int) -> tuple[int, int]:
    """Turn a run of weak windows into the very rows whose lengths differ as those of unrelated sentences do."""
    low, high = max(0, start - 2 * WINDOW), min(len(source), end + 2 * WINDOW)
    gaps = source[low:high] - target[low:high]
    usual_gap = np.median(gaps)
    unrelated_gap = np.abs(source[start:end] - np.roll(target[start:end], (end - start) // 2) - usual_gap).mean()
    gaps = np.abs(gaps - usual_gap) / max(unrelated_gap, 1e-3)
    around = np.delete(gaps, slice(start - low, end - low))
    aligned_gap = np.clip(around.mean(), *ALIGNED_GAPS) if len(around) else ALIGNED_GAPS[0]
    # A row speaks for the shift if its gap is above the geometric mean of an aligned one and an unrelated one.
    misfit = np.minimum(gaps, MAX_MISFIT) - np.sqrt(aligned_gap)
    # A lost line shifts all that follows, so a stretch that comes near an end of the file is taken to reach it.
    misfit[0] += MAX_MISFIT * (low == 0)
    misfit[-1] += MAX_MISFIT * (high == len(source))
    # The run of rows with the largest sum.
    totals = np.concatenate([[0], np.cumsum(misfit, dtype=np.float64)])
    stop = 1 + int(np.argmax((totals - np.minimum.accumulate(totals))[1:]))
    return low + int(np.argmin(totals[:stop])), low + stop
