"""Weighs the evidence that two texts translate each other, from their words and their lengths.

Evidence is a log-likelihood ratio: 0 says nothing, and 3 makes a translation 20 times as likely as unrelated text.
A word counts only as far as its translation could be foreseen, so a language that is hard to align gives little
evidence either way.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from regraft.base.alignment import align
from regraft.parallel.stems import Integers, Sentences, runs

Floats = NDArray[Any]

MAX_CELLS, MAX_CELLS_PER_PAIR = 4_000_000, 100**2
"""These bound the pairs that translations are learnt from. A pair has as many cells as the product of its lengths."""
DISCOUNT = 1.0
"""So much is taken off each count of links, so that no pair can vouch for itself."""
LEAST_PROBABILITY = 0.02
MOST_PER_WORD = 2.0
"""Neighbouring sentences, and the pages of one site, share rare words without being translations."""
FREQUENCY_BANDS = 2, 4, 16, 64, 256
USUAL_RELIABILITY, PRIOR_WORDS, MOST_RELIABILITY = 0.5, 10, 0.9
USUAL_SPREAD, UNRELATED_SPREAD, FREE_SHARE = 1.2, 0.8, 0.02
LENGTH_SLACK = 5


class Lexicon:
    """Foresees the stems of one side from those that are given on the other. Each stem may also be copied."""

    def __init__(self, given: Sentences, foreseen: Sentences, pairs: tuple[Sentences, Sentences], size: int) -> None:
        """`given` and `foreseen` are all the text, and `pairs` the translations among it. `size` counts the stems."""
        given_counts, counts = (np.bincount(side.stems, minlength=size) for side in (given, foreseen))
        is_shared = (given_counts > 0) & (counts > 0)
        shared = np.flatnonzero(is_shared)
        rows, columns, weights = _translations(*pairs, size)
        rows, columns = np.concatenate([rows, shared]), np.concatenate([columns, shared])
        # A stem that is far commoner on one side is seldom copied.
        copying = np.minimum(given_counts, counts)[shared] / np.maximum(given_counts, counts)[shared]
        weights, order = np.concatenate([weights, copying]), np.argsort(rows, kind="stable")
        by_chance = np.bincount(columns, weights * given_counts[rows] / max(1, len(given.stems)), size)
        self._columns, self._lifts = columns[order], (weights / by_chance[columns])[order].astype(np.float32)
        self._starts, self._size = np.searchsorted(rows[order], np.arange(size + 1)), size
        self._reliability = np.where(by_chance > 0, USUAL_RELIABILITY, 0).astype(np.float32)
        """For each stem, the share of its occurrences that the other side explains."""
        self._fit_reliability(*pairs, kinds=2 * np.searchsorted(FREQUENCY_BANDS, counts, "right") + is_shared)

    def of_pairs(self, given: Sentences, foreseen: Sentences, most_per_word: float) -> Floats:
        """Return the evidence of each foreseen sentence, from the given one in its row."""
        of_stems = self._evidence(self._lifts_in_pairs(given, foreseen), foreseen.stems).clip(max=most_per_word)
        return np.bincount(foreseen.row_of_stem, of_stems, len(foreseen))

    def of_blocks(self, given: Sentences, foreseen: Sentences, longest: int) -> Floats:
        """Return the evidence of each foreseen sentence from each run of up to `longest` given ones.

        It is [the run's length - 1, the sentences up to the run's end, the foreseen sentence].
        """
        stems, place_of_stem = np.unique(foreseen.stems, return_inverse=True)
        rows, columns, lifts = self._foreseen_by(given)
        places = _places(columns, stems)
        width = len(stems) + 1
        totals = np.bincount((rows + 1) * width + places, lifts, (len(given) + 1) * width).reshape(-1, width)
        totals, ends = totals[:, :-1].cumsum(axis=0), np.arange(len(given) + 1)
        evidence = np.empty((longest, len(ends), len(foreseen)))
        for length in range(1, longest + 1):
            starts = (ends - length).clip(0)
            lifts = (totals - totals[starts]).clip(0) / (given.offsets - given.offsets[starts]).clip(1)[:, None]
            of_stems = self._evidence(lifts.astype(np.float32), stems).clip(max=MOST_PER_WORD)[:, place_of_stem]
            running = np.pad(of_stems, ((0, 0), (1, 0))).cumsum(axis=1)
            evidence[length - 1] = np.diff(running[:, foreseen.offsets])
        return evidence

    def _evidence(self, lifts: Floats, stems: Integers) -> Floats:
        """A lift is how much likelier than by chance a stem is, given the other side."""
        return np.asarray(np.log1p(self._reliability[stems] * (lifts - 1)))

    def _foreseen_by(self, given: Sentences) -> tuple[Integers, Integers, Floats]:
        """List the row, the foreseen stem and the lift of each entry of each given stem."""
        counts = self._starts[given.stems + 1] - self._starts[given.stems]
        entries = runs(self._starts[given.stems], counts)
        return np.repeat(given.row_of_stem, counts), self._columns[entries], self._lifts[entries]

    def _lifts_in_pairs(self, given: Sentences, foreseen: Sentences) -> Floats:
        rows, columns, lifts = self._foreseen_by(given)
        cells, cell_of_stem = np.unique(foreseen.row_of_stem * self._size + foreseen.stems, return_inverse=True)
        totals = np.bincount(_places(rows * self._size + columns, cells), lifts, len(cells) + 1)
        return np.asarray(totals[cell_of_stem] / np.diff(given.offsets).clip(1)[foreseen.row_of_stem])

    def _fit_reliability(self, given: Sentences, foreseen: Sentences, kinds: Integers) -> None:
        """Estimate it by expectation maximization, for each band of frequency, apart for the copied stems."""
        is_foreseeable = self._reliability > 0
        counted = is_foreseeable[foreseen.stems]
        lifts, kind = self._lifts_in_pairs(given, foreseen)[counted], kinds[foreseen.stems[counted]]
        shares = np.full(2 * len(FREQUENCY_BANDS) + 2, USUAL_RELIABILITY)
        for _ in range(10):
            explained = shares[kind] * lifts / (1 + shares[kind] * (lifts - 1))
            shares = np.bincount(kind, explained, len(shares)) + PRIOR_WORDS * USUAL_RELIABILITY
            shares = np.minimum(shares / (np.bincount(kind, minlength=len(shares)) + PRIOR_WORDS), MOST_RELIABILITY)
        self._reliability = (shares[kinds] * is_foreseeable).astype(np.float32)


class Lengths(NamedTuple):
    """The logarithm of a translation's length, less that of its source's, has a Laplace distribution."""

    ratio: float
    spread: float
    """Divided by the root of the length, since the words of a long sentence even out."""

    @classmethod
    def of(cls, sources: Integers, targets: Integers) -> Self:
        differences = np.log((targets + LENGTH_SLACK) / (sources + LENGTH_SLACK))
        ratio = float(np.median(differences))
        spread = np.median(np.abs(differences - ratio) * _root(sources, targets)) / np.log(2)
        return cls(ratio, float(max(spread, USUAL_SPREAD / 2)))

    def evidence(self, sources: Integers, targets: Integers) -> Floats:
        gap = np.abs(np.log((targets + LENGTH_SLACK) / (sources + LENGTH_SLACK)) - self.ratio)
        spread = np.minimum(self.spread / _root(sources, targets), UNRELATED_SPREAD)
        lift = UNRELATED_SPREAD / spread * np.exp(gap / UNRELATED_SPREAD - gap / spread)
        return np.log(FREE_SHARE + (1 - FREE_SHARE) * lift)


class Evidence:
    """Learns from the `pairs` that are believed to be translations. `sources` and `targets` are all the text."""

    def __init__(self, sources: Sentences, targets: Sentences, pairs: tuple[Sentences, Sentences], size: int) -> None:
        self.forward, self.backward = (
            Lexicon(sources, targets, pairs, size),
            Lexicon(targets, sources, pairs[::-1], size),
        )
        if len(pairs[0]):
            self.lengths = Lengths.of(pairs[0].lengths, pairs[1].lengths)
        else:
            self.lengths = Lengths(float(np.log(targets.lengths.mean() / sources.lengths.mean())), 2 * USUAL_SPREAD)

    def of_pairs(self, sources: Sentences, targets: Sentences, most_per_word: float = MOST_PER_WORD) -> Floats:
        """Both directions see the same links, so each counts half."""
        forward = self.forward.of_pairs(sources, targets, most_per_word)
        backward = self.backward.of_pairs(targets, sources, most_per_word)
        return np.asarray((forward + backward) / 2 + self.lengths.evidence(sources.lengths, targets.lengths))


def _translations(given: Sentences, foreseen: Sentences, size: int) -> tuple[Integers, Integers, Floats]:
    """Return given stems, foreseen stems, and the probability of the second as a translation of the first."""
    cells = np.diff(given.offsets) * np.diff(foreseen.offsets)
    rows = np.flatnonzero((cells > 0) & (cells <= MAX_CELLS_PER_PAIR))
    rows = rows[np.random.default_rng(0).random(len(rows)) * cells[rows].sum() < MAX_CELLS]
    if not len(rows):
        return rows, rows, np.empty(0)
    links = align(list(zip(*(side.rows(rows).lists() for side in (foreseen, given)), strict=True)))
    probabilities = (links.weights - DISCOUNT) / np.bincount(links.known, links.weights, size)[links.known].clip(1)
    is_kept = probabilities >= LEAST_PROBABILITY
    return links.known[is_kept], links.new[is_kept], probabilities[is_kept]


def _places(values: Integers, ascending: Integers) -> Integers:
    """Return where each value stands among the `ascending` ones, or their count for one that is not there."""
    places = np.searchsorted(ascending, values)
    return np.where(np.append(ascending, -1)[places] == values, places, len(ascending))


def _root(sources: Integers, targets: Integers) -> Floats:
    return np.asarray(np.sqrt((sources + targets) / 2 + LENGTH_SLACK))
