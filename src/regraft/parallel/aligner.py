"""Aligns the sentences of translated documents, and learns their word translations on the way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regraft.parallel.evidence import Evidence, Floats
from regraft.parallel.search import find_links
from regraft.parallel.stems import Integers, Sentences, Stems

ROUNDS = 4
NEIGHBOURS, MOST_EVIDENCE = 15, 5.0
"""A link's support is the mean evidence of itself and so many on each side. None counts for more than the second."""
WEAK_SUPPORT, STRONG_SUPPORT = 0.3, 0.9
"""Links with less than the first are left out. Those that chance makes in unrelated texts seldom reach the second."""
FEWEST_STRONG = 0.25
"""Two documents with a lower share of strongly supported links are no translations of each other."""

Texts = tuple[Sequence[str], Sequence[str]]
Sides = tuple[Sentences, Sentences]


class Alignment(NamedTuple):
    links: Integers
    """As `find_links` gives them."""
    scores: Floats
    """For each link, the probability that its sides are translations, if that and chance were equally likely before."""


def align_documents(documents: Sequence[Texts], known: Texts = ((), ())) -> list[Alignment]:
    """Each document is its source sentences and its target sentences. `known` has pairs to learn from too."""
    stems = Stems()
    sides = [(stems.of(sources), stems.of(targets)) for sources, targets in documents]
    believed = given = stems.of(known[0]), stems.of(known[1])
    everything, size = _joined([*sides, given]), len(stems.numbers)
    for _ in range(ROUNDS):
        evidence = Evidence(*everything, believed, size)
        links = [find_links(*document, evidence) for document in sides]
        believed = _joined([*map(_linked, sides, links), given])

    # The links have shaped what was learnt from them, so each half is judged by what the other half teaches.
    weights, rows = np.zeros(sum(map(len, links))), np.arange(len(believed[0]))
    for half in 0, 1:
        evidence = Evidence(*everything, _rows(believed, rows[rows % 2 != half]), size)
        weights[half::2] = evidence.of_pairs(*_rows(believed, rows[half : len(weights) : 2]))
    return [*map(_trusted, links, np.split(weights, np.cumsum([*map(len, links)])[:-1]))]


def _trusted(links: Integers, evidence: Floats) -> Alignment:
    rows, totals = np.arange(len(links)), np.concatenate([[0], evidence.clip(-MOST_EVIDENCE, MOST_EVIDENCE).cumsum()])
    first, after = (rows - NEIGHBOURS).clip(0), (rows + NEIGHBOURS + 1).clip(max=len(links))
    support = (totals[after] - totals[first]) / (after - first)
    is_trusted = (support >= WEAK_SUPPORT) & ((support >= STRONG_SUPPORT).sum() >= FEWEST_STRONG * len(links))
    return Alignment(links[is_trusted], (1 + np.tanh(evidence[is_trusted] / 2)) / 2)


def _linked(document: Sides, links: Integers) -> Sides:
    return document[0].blocks(links[:, 0], links[:, 1]), document[1].blocks(links[:, 2], links[:, 3])


def _rows(pairs: Sides, rows: Integers) -> Sides:
    return pairs[0].rows(rows), pairs[1].rows(rows)


def _joined(parts: Sequence[Sides]) -> Sides:
    return Sentences.joined([part[0] for part in parts]), Sentences.joined([part[1] for part in parts])
