"""Word alignment by IBM model 1, with a prior that favours the diagonal."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

EM_ROUNDS = 6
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
    """Count how often each new piece is expected to translate each known one, in pairs of (new ids, known ids)."""
    column_count = 2 + max(max(known) for _, known in pairs)
    cells = np.concatenate([_cells(new, known, column_count) for new, known in pairs])
    prior = np.concatenate([_prior(len(new), len(known)).ravel() for new, known in pairs])
    cells_per_token = np.concatenate([np.full(len(new), len(known) + 1) for new, known in pairs])
    token_starts = np.cumsum(cells_per_token) - cells_per_token

    links, link_of_cell = np.unique(cells, return_inverse=True)
    row, column = np.divmod(links, column_count)
    translation = np.ones(len(links))  # P(new piece | known piece)
    for _ in range(EM_ROUNDS):
        posterior = translation[link_of_cell] * prior
        posterior /= np.repeat(np.add.reduceat(posterior, token_starts), cells_per_token)
        counts = np.bincount(link_of_cell, posterior).astype(np.float64)
        translation = counts / np.bincount(column, counts)[column]
    is_aligned = column > 0
    return Links(row[is_aligned], column[is_aligned] - 1, counts[is_aligned])


def _cells(new: Sequence[int], known: Sequence[int], column_count: int) -> NDArray[np.int64]:
    """Return the flat matrix index of each new token with each token that it may translate. Column 0 is "nothing"."""
    columns = np.add([-1, *known], 1)
    return np.asarray(np.add.outer(np.multiply(new, column_count), columns).ravel())


@lru_cache(2048)
def _prior(new_length: int, known_length: int) -> NDArray[np.float64]:
    """Return the prior of each link in a pair, as [new length, 1 + known length]. Each row sums to 1."""
    new_positions = (np.arange(new_length) + 0.5) / new_length
    known_positions = (np.arange(known_length) + 0.5) / known_length
    nearness = np.exp(-TENSION * np.abs(np.subtract.outer(new_positions, known_positions)))
    aligned = (1 - UNALIGNED) * nearness / nearness.sum(axis=1, keepdims=True)
    return np.column_stack([np.full(new_length, UNALIGNED), aligned])
