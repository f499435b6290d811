"""Word alignment by IBM model 1, with a prior that favours the diagonal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ROUNDS = 6
TENSION = 4.0
"""How sharply the prior falls with the distance from the diagonal."""
UNALIGNED = 0.08
"""The prior probability that a piece translates nothing."""


class Links(NamedTuple):
    """A sparse matrix: `weights[i]` stands in row `new[i]` and column `known[i]`."""

    new: NDArray[np.int64]
    known: NDArray[np.int64]
    weights: NDArray[np.float64]


def align(pairs: Sequence[tuple[Sequence[int], Sequence[int]]]) -> Links:
    """How often each new piece is expected to translate each known one, in pairs of (new ids, known ids)."""
    # One cell for each new token and each thing that it may translate. Column 0 is "nothing".
    columns = 2 + max(max(known) for _, known in pairs)
    cells = np.concatenate(
        [np.add.outer(np.multiply(new, columns), np.add([-1, *known], 1)).ravel() for new, known in pairs]
    )
    prior = np.concatenate([_prior(len(new), len(known)).ravel() for new, known in pairs])
    widths = np.concatenate([np.full(len(new), len(known) + 1) for new, known in pairs])
    starts = np.cumsum(widths) - widths

    links, link_of_cell = np.unique(cells, return_inverse=True)
    row, column = np.divmod(links, columns)
    translation = np.ones(len(links))  # P(new piece | known piece)
    for _ in range(ROUNDS):
        posterior = translation[link_of_cell] * prior
        posterior /= np.repeat(np.add.reduceat(posterior, starts), widths)
        counts = np.bincount(link_of_cell, posterior).astype(np.float64)
        translation = counts / np.bincount(column, counts)[column]
    real = column > 0
    return Links(row[real], column[real] - 1, counts[real])


def _prior(new: int, known: int) -> NDArray[np.float64]:
    """[new, 1 + known], each row summing to 1."""
    distance = np.abs(np.subtract.outer((np.arange(new) + 0.5) / new, (np.arange(known) + 0.5) / known))
    near = np.exp(-TENSION * distance)
    return np.column_stack([np.full(new, UNALIGNED), (1 - UNALIGNED) * near / near.sum(axis=1, keepdims=True)])
