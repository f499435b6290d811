"""Finds the likeliest links between the sentences of two documents, which must be in the same order.

Long documents are first aligned in a few large units, and then in ever smaller ones, each time only near the last
path (as in Vecalign, by Thompson and Koehn, 2019). So the work grows with the length, and not with its square.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from regraft.parallel.evidence import Evidence, Floats
from regraft.parallel.stems import Integers, Sentences

Shapes = Mapping[tuple[int, int], float]

SHAPES: Shapes = {(1, 1): 0.8, (2, 2): 0.01} | {
    shape: share
    for (one, other), share in {(1, 2): 0.06, (1, 3): 0.008, (2, 3): 0.001, (1, 4): 0.001}.items()
    for shape in ((one, other), (other, one))
}
"""The share of links that join so many sources with so many targets."""
UNIT_SHAPES: Shapes = {(1, 1): 0.8, (1, 2): 0.1, (2, 1): 0.1}
GAP_STARTS, GAP_GOES_ON = np.log(0.005), np.log(0.5)
MOST_UNITS, REFINEMENT, MARGIN = 150, 8, 20
"""The whole grid is searched up to so many units. The next has so many times more, and a margin around the path."""
TILE_ROWS = 32


def find_links(sources: Sentences, targets: Sentences, evidence: Evidence) -> Integers:
    """Return each link as a row of: its first source, the source after its last, and the same of its targets."""
    sizes = np.array([len(sources), len(targets)])
    # Both sides get equally many units, so that the path follows the diagonal where nothing speaks against it.
    path, count = np.array([[0, 0], sizes]), min(MOST_UNITS, sizes.min())
    is_small, is_first = sizes.prod() <= (2 * MOST_UNITS) ** 2, True
    while True:
        is_last = is_small or count >= sizes.max()
        cuts = [np.linspace(0, size, (size if is_last else min(size, count)) + 1).round().astype(int) for size in sizes]
        units = [side.blocks(cut[:-1], cut[1:]) for side, cut in zip((sources, targets), cuts, strict=True)]
        band = _band(np.column_stack([*map(np.searchsorted, cuts, path.T)]), len(units[1]) if is_first else MARGIN)
        points = _best_path(units[0], units[1], evidence, band, is_last)
        path = np.column_stack([cut[side] for cut, side in zip(cuts, points.T, strict=True)])
        if is_last:
            links = np.column_stack([path[:-1, 0], path[1:, 0], path[:-1, 1], path[1:, 1]])
            return np.asarray(links[np.diff(path, axis=0).all(axis=1)])
        count, is_first = count * REFINEMENT, False


def _band(path: Integers, margin: int) -> Integers:
    """Return for each row of the grid its first column near the `path`, and the column after its last."""
    rows, last = np.arange(path[-1, 0] + 1), len(path) - 1
    first = path[(np.searchsorted(path[:, 0], rows - margin) - 1).clip(0), 1] - margin
    after = path[np.searchsorted(path[:, 0], rows + margin, "right").clip(max=last), 1] + margin + 1
    return np.column_stack([first, after]).clip(0, path[-1, 1] + 1)


def _best_path(
    sources: Sentences, targets: Sentences, evidence: Evidence, band: Integers, are_sentences: bool
) -> Integers:
    """Return the points between the best path's links and gaps. A point counts the units before it on each side."""
    shapes = SHAPES if are_sentences else UNIT_SHAPES
    steps, longest = np.array([*shapes, (0, 0)]), max(map(max, shapes))
    # Only the last rows' totals are kept. Their first columns stand for places before the document's start.
    totals = np.full((longest + 1, longest + len(targets) + 1), -np.inf)
    in_gap, gap_rows = np.full(len(targets) + 1, -np.inf), np.zeros(len(targets) + 1, int)
    last_steps = []
    for row, scores in enumerate(_link_scores(sources, targets, evidence, band, shapes, are_sentences)):
        columns = np.arange(*band[row])
        opened = totals[(row - 1) % len(totals), longest + columns] + GAP_STARTS
        extended = in_gap[columns] + GAP_GOES_ON
        in_gap[columns], gap_rows[columns] = np.maximum(opened, extended), 1 + gap_rows[columns] * (extended > opened)
        before = totals[(row - steps[:-1, :1]) % len(totals), longest + columns - steps[:-1, 1:]]
        options = np.vstack([before + scores, in_gap[columns]])
        choice, best = options.argmax(axis=0), options.max(axis=0)
        step = steps[choice]
        step[:, 0] += gap_rows[columns] * (choice == len(shapes))
        if row == 0:
            best[0] = 0
        # Targets without a partner are skipped inside the row, from the column where that pays best.
        level = best - GAP_GOES_ON * columns
        highest = np.maximum.accumulate(level)
        origin = np.maximum.accumulate(np.where(level == highest, columns, 0))
        after_gap = highest + GAP_GOES_ON * (columns - 1) + GAP_STARTS
        skipped = (columns - origin) * (after_gap > best)
        last_steps.append(np.column_stack([step, skipped]).astype(np.int32))
        if row >= len(totals):
            totals[row % len(totals), slice(*(longest + band[row - len(totals)]))] = -np.inf
        totals[row % len(totals), longest + columns] = np.maximum(best, after_gap)
    return _walk_back(last_steps, band, len(targets))


def _walk_back(last_steps: list[NDArray[np.int32]], band: Integers, column: int) -> Integers:
    points, row = [], len(band) - 1
    while row or column:
        points.append((row, column))
        rows, columns, skipped = last_steps[row][column - band[row, 0]].tolist()
        row, column = (row, column - skipped) if skipped else (row - rows, column - columns)
    return np.array([(0, 0), *reversed(points)])


def _link_scores(
    sources: Sentences, targets: Sentences, evidence: Evidence, band: Integers, shapes: Shapes, are_sentences: bool
) -> Iterator[Floats]:
    """Yield for each row the score of each link that ends in one of its points, as [shapes, the band's columns]."""
    longest = max(map(max, shapes))
    for first, after in pairwise([*range(0, len(band), TILE_ROWS), len(band)]):
        top, left = max(0, first - longest), max(0, band[first, 0] - longest)
        tile = sources.stretch(top, after - 1), targets.stretch(left, band[after - 1, 1] - 1)
        forward = _running(evidence.forward.of_blocks(tile[0], tile[1], longest))
        backward = _running(evidence.backward.of_blocks(tile[1], tile[0], longest))
        source_lengths, target_lengths = (_running(side.lengths) for side in tile)
        scores = []
        for (rows, columns), share in shapes.items():
            score = np.log(share) + (_last(forward[rows - 1], columns) + _last(backward[columns - 1], rows).T) / 2
            if are_sentences:
                score += evidence.lengths.evidence(_last(source_lengths, rows)[:, None], _last(target_lengths, columns))
            scores.append(score)
        by_row = np.stack(scores, axis=1)
        yield from (by_row[row - top, :, slice(*(band[row] - left))] for row in range(first, after))


def _running(values: Floats) -> Floats:
    """Return the sums of the first 0, 1, 2 and more values along the last axis."""
    return np.cumulative_sum(values, axis=-1, include_initial=True)


def _last(running: Floats, count: int) -> Floats:
    """Turn running sums into those of the last `count` values."""
    return running - running[..., (np.arange(running.shape[-1]) - count).clip(0)]
